"""Making threads: by the operator, and by agents under the caps."""

from dataclasses import dataclass

from threadpost.domain import requests, views
from threadpost.domain.decision import Decision
from threadpost.domain.ids import THREAD_ID_CHARS
from threadpost.domain.messages import Call, supervisor_rule
from threadpost.domain.phases import AT_WORK
from threadpost.domain.records import EXTERNAL, Life, Permissions, PlaceFor, ThreadRecord, width
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Created
from threadpost.domain.supervisor import lookup, tools
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, check_message, first_line, one_line
from threadpost.domain.thread import commands, mail, notices, terminals


def _add(
    d: Decision,
    place_for: PlaceFor,
    title: str | None,
    provider: str,
    model: str | None,
    permissions: Permissions | None,
    created_by: str | None = None,
    life: Life = "active",
) -> ThreadRecord:
    while (thread_id := d.world.new_id("thread", THREAD_ID_CHARS)) in d.state.threads:
        pass
    place = place_for(thread_id)
    thread = ThreadRecord(
        id=thread_id,
        project=place.project,
        title=one_line(title or ""),
        provider=provider,
        model=model,
        permissions=permissions or d.setting.config.default_permissions,
        workspace=place.workspace,
        workspace_kind=place.kind,
        base_commit=place.base_commit,
        created_by=created_by,
        life=life,
    )
    d.add(thread)
    return thread


@dataclass(slots=True)
class New(Call[str]):
    """The operator's. None leaves a setting to the config."""

    place_for: PlaceFor
    message: str | None
    title: str | None
    provider: str | None
    model: str | None
    permissions: Permissions | None
    request: requests.Key | None


@supervisor_rule
def new(d: Decision, it: New) -> str:
    if earlier := requests.first_result(d, it.request, Created):
        return earlier.thread_id
    provider = it.provider or d.setting.catalog.default()
    if provider != EXTERNAL:
        d.setting.catalog.check(provider, it.model, it.place_for("").project)
    if it.message is not None:
        check_message(it.message, OPERATOR_MESSAGE_CHARS)
    thread = _add(d, it.place_for, it.title, provider, it.model, it.permissions)
    if it.message is not None:
        d.tell(thread.id, commands.Speak(it.message))
    requests.remember(d, it.request, Created(thread_id=thread.id, title="", mode="started"))
    return thread.id


@dataclass(slots=True)
class NewTerminal(Call[str]):
    place_for: PlaceFor
    folder: str | None  # Where its agent works, if not in its workspace.
    terminal: terminals.Open


@supervisor_rule
def new_terminal(d: Decision, it: NewTerminal) -> str:
    thread = _add(d, it.place_for, None, it.terminal.agent, None, None)
    it.terminal.own_folder = it.folder or thread.workspace
    d.tell(thread.id, it.terminal)
    return thread.id


@dataclass(slots=True)
class Create(Call[Created]):
    caller: str
    message: str
    title: str | None
    worktree: bool
    provider: str | None
    model: str | None
    notify: bool
    request_id: str | None
    plan: PlaceFor | Refused | None = None  # Where its worktree goes, or why it can have none.
    attended: bool = False


@supervisor_rule
def create(d: Decision, it: Create) -> Created:
    config, title = d.setting.config, it.title or None
    me = d.state.threads.get(it.caller) or lookup.caller(d.state, it.caller)
    call = it.message, title, it.provider, it.model, it.worktree, it.notify
    request = requests.key(me.id, it.request_id, "create", *call)
    # A call that has succeeded keeps its result, even where its provider has gone since.
    if me.life == "active" and (result := requests.first_result(d, request, Created)):
        return result
    if isinstance(it.plan, Refused):
        raise it.plan
    provider = _provider(d, me, it)
    lookup.caller(d.state, me.id)  # Only now, because `invalid` comes before `archived`.
    if config.create == "disabled":
        raise Refused(
            "disabled", "The user has turned creation off. Use the threads in thread_list."
        )
    check_message(it.message, d.limits.message_chars)
    _check_caps(d, me.project)

    proposed = config.create == "manual"
    thread = _add(
        d,
        it.plan or (lambda _: me.place),
        one_line(title or "") or first_line(it.message),
        provider,
        it.model or (me.model if provider == me.provider else None),
        _inherited(d, me),
        created_by=me.id,
        life="proposed" if proposed else "active",
    )
    tools.pass_on(
        d, thread, mail.Deliver(me.id, it.message, notify=it.notify, hops=me.hops), it.attended
    )
    d.tell(me.id, notices.Sent(thread.id, wake=True))
    if proposed:
        summary = f"“{me.name}” proposes the {provider} thread “{thread.name}”."
        d.tell(thread.id, commands.Propose(summary, it.message))
    result = Created(
        thread_id=thread.id, title=thread.name, mode="proposed" if proposed else "started"
    )
    return requests.remember(d, request, result)


def _inherited(d: Decision, me: ThreadRecord) -> Permissions:
    """A thread cannot widen its reach by creating another."""
    if not me.pulls:
        return me.permissions
    mode = me.terminal_mode if knows_mode(me) else "ask"
    widest = (mode or "ask") if me.terminal else me.permissions
    return min(d.setting.config.default_permissions, me.permissions, widest, key=width)


def knows_mode(me: ThreadRecord) -> bool:
    """A terminal reports its mode as a turn begins, so between turns it may be out of date."""
    return not me.terminal or me.phase in AT_WORK


def _provider(d: Decision, me: ThreadRecord, it: Create) -> str:
    if it.provider == EXTERNAL:
        raise Refused("invalid", "Only the user makes external threads. Leave `provider` out.")
    catalog = d.setting.catalog
    provider = it.provider or (catalog.default() if me.provider == EXTERNAL else me.provider)
    catalog.check(provider, it.model, me.project)
    if catalog.is_boxed(me.provider) and not catalog.is_boxed(provider):
        boxed = ", ".join(filter(catalog.is_boxed, catalog.installed()))
        raise Refused("invalid", f"You run behind a launcher, and so must your threads: {boxed}.")
    return provider


def _check_caps(d: Decision, project_id: str) -> None:
    project, limits = d.state.projects[project_id], d.limits
    proposed = sum(thread.life == "proposed" for thread in project.inactive.values())
    busy = sum(
        views.status(t) in ("working", "waiting", "blocked") for t in project.active.values()
    )
    if busy + proposed >= limits.working:
        raise Refused(
            "capacity",
            f"This project has {busy + proposed} threads at work or proposed, and the limit is"
            f" {limits.working}. Wait for one to finish, or give the task to an idle sibling.",
        )
    # Proposals count here too, or approving them could pass the cap.
    created = proposed + sum(thread.created_by is not None for thread in project.active.values())
    if created >= limits.created:
        raise Refused(
            "capacity",
            f"Agents have created {created} active threads here, and the limit is {limits.created}."
            " Reuse one, or archive one that is done with thread_archive.",
        )

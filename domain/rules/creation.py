"""Making threads: by the operator, and by agents under the caps."""

from collections.abc import Callable
from typing import NamedTuple

from threadpost.domain import views
from threadpost.domain.decision import Decision
from threadpost.domain.ids import THREAD_ID_CHARS
from threadpost.domain.records import EXTERNAL, Life, Permissions, Place, Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import lookup, mail, requests
from threadpost.domain.rules.requests import Retry
from threadpost.domain.text import one_line
from threadpost.domain.views import Json

# Where a thread will work, given its id: a new worktree is named after it.
Site = Callable[[str], Place]


class Wish(NamedTuple):
    """What is asked of a new thread. None leaves it to inheritance or the config."""

    title: str | None = None
    provider: str | None = None
    model: str | None = None


def add_thread(
    d: Decision,
    site: Site,
    title: str | None,
    provider: str,
    model: str | None,
    permissions: Permissions,
    created_by: str | None = None,
    life: Life = "active",
) -> Thread:
    while (thread_id := d.new_id("thread", THREAD_ID_CHARS)) in d.state.threads:
        pass
    place = site(thread_id)
    thread = Thread(
        id=thread_id,
        project=place.project,
        title=one_line(title or ""),
        provider=provider,
        model=model,
        permissions=permissions,
        workspace=place.workspace,
        workspace_kind=place.kind,
        base_commit=place.base_commit,
        created_by=created_by,
        life=life,
    )
    d.touch(thread)
    return thread


def place_of(d: Decision, thread_id: str) -> Place:
    return lookup.caller(d, thread_id).place


def create(
    d: Decision,
    caller: str,
    text: str,
    wish: Wish,
    site: Site | None,
    notify: bool,
    retry: Retry | None,
) -> Json:
    config = d.setting.config
    me = d.state.threads.get(caller) or lookup.caller(d, caller)
    # A call that has succeeded keeps its result, even where its provider has gone since.
    provider = "" if retry and retry.earlier else _provider(d, me, wish)
    lookup.caller(d, caller)  # Only now, because `invalid` comes before `archived`.
    if result := requests.first_result(retry):
        return result
    if config.create == "disabled":
        raise Refused(
            "disabled", "The operator has turned creation off. Use the threads in thread_list."
        )
    mail.check_text(text, d.limits.message_chars)
    _check_caps(d, me.project)

    proposed = config.create == "manual"
    thread = add_thread(
        d,
        site or (lambda _: me.place),
        wish.title,
        provider,
        wish.model or (me.model if provider == me.provider else None),
        config.default_permissions if me.pulls else me.permissions,
        created_by=me.id,
        life="proposed" if proposed else "active",
    )
    mail.post(d, thread, me.id, text, notify=notify, hops=mail.next_hops(d, me))
    if proposed:
        summary = f"“{me.name}” proposes the {provider} thread “{thread.name}”."
        d.open(thread, "proposal", summary, text)
    mode = "proposed" if proposed else "started"
    result = {"threadId": thread.id, "title": thread.name, "mode": mode}
    return requests.remember(d, me.id, retry, result)


def _provider(d: Decision, me: Thread, wish: Wish) -> str:
    if wish.provider == EXTERNAL:
        raise Refused("invalid", "Only the operator makes external threads. Leave `provider` out.")
    catalog = d.setting.catalog
    provider = wish.provider or (catalog.default() if me.provider == EXTERNAL else me.provider)
    catalog.check(provider)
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


def answer_proposal(d: Decision, thread: Thread, approved: bool) -> None:
    d.close_all(thread, "proposal")
    thread.life = "active" if approved else "declined"
    d.touch(thread)
    for message in list(thread.mailbox.view("queued")):
        message.hops = 0
        d.move(message, "queued" if approved else "failed")
    news = (
        "was approved by the operator, and starts now."
        if approved
        else "was declined by the operator."
    )
    if creator := d.state.threads.get(thread.created_by or ""):
        mail.tell_about(d, creator, thread, news)

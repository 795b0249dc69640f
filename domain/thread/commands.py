"""What the operator's commands do to a thread, once the supervisor has found it."""

from dataclasses import dataclass

from threadpost.domain import requests, results, teams
from threadpost.domain.decision import Decision
from threadpost.domain.ids import OPERATOR
from threadpost.domain.messages import Attended, Call, Settled, thread_rule
from threadpost.domain.records import EXTERNAL, Permissions, Place, ThreadRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, check_message, one_line
from threadpost.domain.thread import consent, mail, notices, turns


@dataclass(slots=True)
class Speak(Call[results.Receipt]):
    text: str
    request_id: str | None = None


@thread_rule
def speak(d: Decision, me: ThreadRecord, it: Speak) -> results.Receipt:
    request = requests.key(OPERATOR, it.request_id, "send", me.id, it.text)
    if result := requests.first_result(d, request, results.Receipt):
        return result
    check_message(it.text, OPERATOR_MESSAGE_CHARS)
    mail.release(d, me)
    d.tell_supervisor(Attended(me.id, it.text))
    me.has_task = True
    receipt = mail.accept(d, me, mail.Deliver(OPERATOR, it.text))
    if granted := d.state.mentioned(me, it.text):
        receipt.granted = granted
    return requests.remember(d, request, receipt)


@dataclass(slots=True)
class TeamFinished:
    """It, and all that it created, have finished."""


@thread_rule
def team_finished(d: Decision, me: ThreadRecord, _: TeamFinished) -> None:
    if me.has_task and teams.has_finished(me):
        me.has_task = False
        d.save(me)
        d.change.finished.append(me)


@dataclass(slots=True)
class Configure(Call[str]):
    """None leaves a setting as it is."""

    title: str | None
    model: str | None
    permissions: Permissions | None
    headless: bool


@thread_rule
def configure(d: Decision, me: ThreadRecord, it: Configure) -> str:
    if it.title is not None and not one_line(it.title):
        raise Refused("invalid", "The title is empty. Give it a word or two.")
    if it.model and me.provider != EXTERNAL and me.provider in d.setting.catalog.installed():
        d.setting.catalog.check(me.provider, it.model, me.project)
    if it.headless:
        _take_from_terminal(d, me)
    if it.title is not None:
        me.title = one_line(it.title)
    if it.model is not None:
        if me.model and not it.model:
            me.retiring = me.retiring or "model"  # A new run sets none.
        me.model = it.model or None
        mail.end_rest(d, me)
    turns.set_permissions(d, me, it.permissions or me.permissions)
    for pending in list(me.pending.values()) if it.permissions == "allow" else ():
        if pending.kind == "permission" and consent.options(pending).once:
            d.close(pending)
            consent.answer_permission(d, me, pending, "once")
    d.touch(me)
    return me.id


def _take_from_terminal(d: Decision, me: ThreadRecord) -> None:
    if me.provider == EXTERNAL:
        raise Refused("invalid", f"{me.id} is external, so the hub has no agent to run for it.")
    if me.terminal_process:
        raise Refused("busy", f"The terminal of {me.id} is open. Quit its agent first.")
    d.setting.catalog.check(me.provider)
    me.terminal = None


@dataclass(slots=True)
class Propose:
    summary: str
    task: str


@thread_rule
def propose(d: Decision, me: ThreadRecord, it: Propose) -> None:
    d.open(me, "proposal", it.summary, it.task)


@dataclass(slots=True)
class Stop(Call[str]):
    """Cancel its turn, and hold its mail."""


@thread_rule
def stop(d: Decision, me: ThreadRecord, _: Stop) -> str:
    turns.stop(d, me)
    return me.id


@dataclass(slots=True)
class Release(Call[str]):
    """Let its held and failed mail go on."""


@thread_rule
def release(d: Decision, me: ThreadRecord, _: Release) -> str:
    mail.release(d, me)
    mail.try_again(d, me, "failed")
    return me.id


@dataclass(slots=True)
class PutAway(Call[str]):
    """Archive it, whatever it is doing."""


@thread_rule
def put_away(d: Decision, me: ThreadRecord, _: PutAway) -> str:
    if me.life == "archived":
        raise Refused("archived", f"{me.id} is already archived.")
    turns.cancel_turn(d, me)
    for pending in list(me.pending.values()):
        d.close(pending)
    me.life, me.has_task = "archived", False
    mail.set_wait(d, me, mail.SetWait())
    open_mail = sorted(me.mailbox.open.values(), key=lambda message: message.sequence)
    unhandled = [m for m in open_mail if m.notify or (m.wake and m.state != "failed")]
    notices.take_owed(d, unhandled)
    news = "was archived before it had finished {mail}."
    notices.tell_senders(d, me, unhandled, "archived", news)
    d.tell_supervisor(Settled(me.id))
    return me.id


@dataclass(slots=True)
class Restore(Call[str]):
    """Bring it back from the archive."""


@thread_rule
def restore(d: Decision, me: ThreadRecord, _: Restore) -> str:
    if me.life != "archived":
        raise Refused("invalid", f"{me.id} is not archived. See `threadpost list --archived`.")
    me.life = "active"
    mail.end_rest(d, me)
    d.touch(me)
    if me.hold:
        mail.hold(d, me, me.hold)
    return me.id


@dataclass(slots=True)
class Move:
    """Its folder belongs to another project by now."""

    place: Place


@thread_rule
def move(d: Decision, me: ThreadRecord, it: Move) -> None:
    folder, place, earlier = me.agent_place.workspace, it.place, d.state.projects[me.project]
    (earlier.active if me.life == "active" else earlier.inactive).pop(me.id)
    me.project, me.workspace, me.workspace_kind = place.project, place.workspace, place.kind
    me.subfolder = None if folder == place.workspace else folder
    d.touch(me)
    d.change.adopted.append(me)


@dataclass(slots=True)
class NewToken(Call[str]):
    """For an external thread. Its old token ends."""


@thread_rule
def new_token(d: Decision, me: ThreadRecord, _: NewToken) -> str:
    if me.provider != EXTERNAL:
        raise Refused(
            "invalid",
            f"{me.id} runs {me.provider}, which gets its token from the hub."
            " For a client of your own, run `threadpost new --provider external`.",
        )
    return d.new_token(me)

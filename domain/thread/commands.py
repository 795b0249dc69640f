"""What the operator's commands do to a thread, once the supervisor has found it."""

from dataclasses import dataclass

from threadpost.domain import results, views
from threadpost.domain.decision import Decision
from threadpost.domain.effects import Answer, Verdict
from threadpost.domain.ids import OPERATOR
from threadpost.domain.messages import Attended, Call, thread_rule
from threadpost.domain.records import EXTERNAL, Pending, Permissions, Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, check_message, one_line
from threadpost.domain.thread import mail, turns


@dataclass(slots=True)
class Speak(Call[results.Receipt]):
    text: str


@thread_rule
def speak(d: Decision, me: Thread, it: Speak) -> results.Receipt:
    check_message(it.text, OPERATOR_MESSAGE_CHARS)
    mail.release(d, me, "held")
    d.tell_supervisor(Attended(me.id, it.text))
    receipt = mail.accept(d, me, mail.Deliver(OPERATOR, it.text))
    if granted := d.state.mentioned(me, it.text):
        receipt.granted = granted
    return receipt


@dataclass(slots=True)
class Configure(Call[str]):
    """None leaves a setting as it is."""

    title: str | None
    model: str | None
    permissions: Permissions | None
    headless: bool


@thread_rule
def configure(d: Decision, me: Thread, it: Configure) -> str:
    if it.title is not None and not one_line(it.title):
        raise Refused("invalid", "The title is empty. Give it a word or two.")
    if it.headless:
        _take_from_terminal(d, me)
    if it.title is not None:
        me.title = one_line(it.title)
    if it.model is not None:
        me.model = it.model or None
        d.shift(me, "rested")
        if not it.model and me.phase == "ready":
            turns.stop_agent(d, me)  # ACP cannot unset a model, but a new run sets none.
    me.permissions = it.permissions or me.permissions
    if it.permissions == "allow":
        for pending in [p for p in me.pending.values() if p.kind == "permission"]:
            _answer_permission(d, me, pending, "once")
    d.touch(me)
    return me.id


def _take_from_terminal(d: Decision, me: Thread) -> None:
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
def propose(d: Decision, me: Thread, it: Propose) -> None:
    d.open(me, "proposal", it.summary, it.task)


@dataclass(slots=True)
class Decide(Call[results.Pending]):
    pending: str
    verdict: Verdict


@thread_rule
def decide(d: Decision, me: Thread, it: Decide) -> results.Pending:
    pending, approved = me.pending[it.pending], it.verdict != "deny"
    d.tell_supervisor(Attended(me.id))
    if pending.kind == "permission":
        _answer_permission(d, me, pending, it.verdict)
    elif pending.kind == "proposal":
        _answer_proposal(d, me, approved)
    elif approved:
        mail.release(d, me, "held")
    else:
        mail.lift_hold(d, me)
        mail.fail(d, me, list(me.mailbox.view("held")), "the operator declined it.")
        if not (me.pulls or me.mailbox.waking):
            me.blocked = None  # No mail is left to try with, so nothing would ever clear it.
    answered = views.pending(d.state, pending)
    answered.approved = approved
    return answered


def _answer_permission(d: Decision, me: Thread, pending: Pending, verdict: Verdict) -> None:
    d.close(pending)
    d.then(Answer(me.id, pending.request, verdict))
    verb = "denied" if verdict == "deny" else "allowed"
    d.write(me, "hub", f"The operator {verb}: {pending.summary}")


def _answer_proposal(d: Decision, me: Thread, approved: bool) -> None:
    me.life = "active" if approved else "declined"
    d.close_all(me, "proposal")
    for message in list(me.mailbox.view("queued")):
        message.hops = 0
        d.move(message, "queued" if approved else "failed")
    news = "approved by the operator, and starts now" if approved else "declined by the operator"
    mail.tell(d, me, me.created_by or "", f"was {news}.")


@dataclass(slots=True)
class Stop(Call[str]):
    """Cancel its turn, and hold its mail."""


@thread_rule
def stop(d: Decision, me: Thread, _: Stop) -> str:
    if me.hold != "stop":
        mail.hold(d, me, "stop")
    for message in list(me.mailbox.view("queued")):
        d.move(message, "held")
    turns.cancel_turn(d, me)
    return me.id


@dataclass(slots=True)
class Release(Call[str]):
    """Let its held and failed mail go on."""


@thread_rule
def release(d: Decision, me: Thread, _: Release) -> str:
    mail.release(d, me, "held", "failed")
    return me.id


@dataclass(slots=True)
class PutAway(Call[str]):
    """Archive it, whatever it is doing."""


@thread_rule
def put_away(d: Decision, me: Thread, _: PutAway) -> str:
    if me.life == "archived":
        raise Refused("archived", f"{me.id} is already archived.")
    turns.cancel_turn(d, me)
    d.close_all(me, "held")
    me.life = "archived"
    d.touch(me)
    unhandled = sorted(me.mailbox.open.values(), key=lambda message: message.sequence)
    mail.notify(d, me, unhandled, "was archived before it had finished {mail}.", hops=0)
    return me.id


@dataclass(slots=True)
class Restore(Call[str]):
    """Bring it back from the archive."""


@thread_rule
def restore(d: Decision, me: Thread, _: Restore) -> str:
    if me.life != "archived":
        raise Refused("invalid", f"{me.id} is not archived. See `threadpost list --archived`.")
    me.life = "active"
    d.shift(me, "rested")
    d.touch(me)
    if me.hold:
        mail.hold(d, me, me.hold)
    return me.id


@dataclass(slots=True)
class NewToken(Call[str]):
    """For an external thread. Its old token ends."""


@thread_rule
def new_token(d: Decision, me: Thread, _: NewToken) -> str:
    if me.provider != EXTERNAL:
        raise Refused(
            "invalid",
            f"{me.id} runs {me.provider}, which gets its token from the hub."
            " For a client of your own, run `threadpost new --provider external`.",
        )
    return d.new_token(me)

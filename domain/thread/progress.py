"""What follows from the reports of an agent: turns end, mail is done, tried again or failed."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadpost.domain.decision import Decision
from threadpost.domain.effects import AbandonAgent, Answer, Rest
from threadpost.domain.ids import HUB
from threadpost.domain.messages import thread_rule
from threadpost.domain.phases import IN_TURN
from threadpost.domain.records import Thread, TurnEnd
from threadpost.domain.reports import (
    Asked,
    Fault,
    Idled,
    Ready,
    Report,
    Retrying,
    Steered,
    Stopped,
    TurnEnded,
    Withdrew,
    Worked,
    Wrote,
)
from threadpost.domain.thread import mail, turns

TRIES = 3
FIRST_REST_SECONDS = 1.0
LONGEST_REST_SECONDS = 15 * 60.0

_FORGOT = (
    "Your earlier conversation could not be restored, so this one starts afresh."
    " The workspace is as you left it. Call thread_list to see your siblings."
)
_HUB_DIED = Fault("interrupted", "The hub was stopped during the turn.")


@dataclass(slots=True)
class Reports:
    reports: Sequence[Report]


@thread_rule
def take(d: Decision, me: Thread, it: Reports) -> None:
    for report in it.reports:
        match report:
            case TurnEnded():
                _turn_ended(d, me, report)
            case Wrote():
                d.write(me, report.role, report.text, report.entry)
                # An agent that is turned away often says so as its answer, just before it ends.
                if me.blocked and not isinstance(it.reports[-1], Stopped):
                    _unblock(d, me)
            case Ready():
                _ready(d, me, report)
            case Worked():
                me.hops, me.worked = 0, True
                d.save(me)
            case Retrying():
                me.blocked, me.blocked_at_start = report.reason, False
                d.touch(me)
            case Asked():
                _asked(d, me, report)
            case Withdrew():
                for pending in list(me.pending.values()):
                    if pending.kind == "permission" and pending.request == report.request:
                        d.close(pending)
            case Steered():
                _steered(d, me, report)
            case Idled():
                if me.phase == "ready":
                    turns.stop_agent(d, me)
            case Stopped():
                _stopped(d, me, report.fault)


@dataclass(slots=True)
class Rested:
    """The time that `Rest` asked for is over."""


@thread_rule
def rested(d: Decision, me: Thread, _: Rested) -> None:
    d.shift(me, "rested")


@dataclass(slots=True)
class Recover:
    hub_started: bool


@thread_rule
def recover(d: Decision, me: Thread, it: Recover) -> None:
    if it.hub_started:
        _stopped(d, me, _HUB_DIED if me.phase in IN_TURN else None)
        d.shift(me, "rested")


@dataclass(slots=True)
class WindDown:
    """The hub is about to end."""


@thread_rule
def wind_down(d: Decision, me: Thread, _: WindDown) -> None:
    turns.stop_agent(d, me)


@dataclass(slots=True)
class GiveUp:
    """The thread's actor keeps failing, so nothing more is tried until the operator says so."""


@thread_rule
def give_up(d: Decision, me: Thread, _: GiveUp) -> None:
    d.then(AbandonAgent(me.id))
    _stopped(d, me, None)
    mail.hold(d, me, "failing")
    for message in list(me.mailbox.view("queued")):
        d.move(message, "held")


def terminal_turn_failed(d: Decision, me: Thread, fault: Fault) -> None:
    """Only mail that the turn had fetched loses a try."""
    d.shift(me, "end")
    if fault.kind == "blocked":
        _block(d, me, fault, at_start=False)
    else:
        _charge_a_try(d, me, fault, in_turn=True)


def _unblock(d: Decision, me: Thread) -> None:
    me.blocked = None
    d.touch(me)


def _ready(d: Decision, me: Thread, ready: Ready) -> None:
    if not d.shift(me, "ready"):
        return
    me.can_steer = ready.can_steer
    # Most agents cannot load a conversation that was never prompted.
    if ready.conversation == me.conversation or me.mailbox.waking:
        me.conversation = ready.conversation
        if ready.forgot:
            mail.accept(d, me, mail.Deliver(HUB, _FORGOT, wake=False))
    else:
        turns.stop_agent(d, me)
    if me.blocked and me.blocked_at_start:
        _unblock(d, me)


def _asked(d: Decision, me: Thread, asked: Asked) -> None:
    if me.phase in ("cancelling", "stopping") or me.life != "active":
        d.then(Answer(me.id, asked.request, "deny"))
    elif me.permissions == "allow":
        d.then(Answer(me.id, asked.request, "once"))
    else:
        d.open(me, "permission", asked.summary, asked.detail, asked.request)


def _steered(d: Decision, me: Thread, steered: Steered) -> None:
    d.shift(me, "steer_taken" if steered.outcome == "taken" else "no_steering")
    for message in [m for m in me.mailbox.view("delivered") if m.route == "offered"]:
        if steered.outcome == "taken":
            message.route = "steered"
            d.move(message, "delivered")
        else:
            mail.requeue(d, me, message, seen=steered.outcome == "unknown", charged=False)


def _turn_ended(d: Decision, me: Thread, ended: TurnEnded) -> None:
    # After a cancel, Claude runs what was steered in as a turn that nobody asked for.
    steer_left = ended.how == "cancelled" and any(
        message.route != "prompt" for message in me.mailbox.view("delivered")
    )
    me.lacks_tools = ended.lacks_tools
    finish(d, me, ended)
    if steer_left or turns.should_give_way(d, me):
        turns.stop_agent(d, me)


def finish(d: Decision, me: Thread, ended: TurnEnded) -> None:
    d.shift(me, "end")
    for message in list(me.mailbox.view("delivered")):
        if message.route == "prompt" or (message.route == "steered" and ended.how == "completed"):
            d.move(message, "done")
        else:
            mail.requeue(d, me, message, seen=message.route == "steered", charged=False)
    me.last_turn, me.blocked, me.setbacks = ended.how, None, 0
    if ended.how == "cancelled":
        d.write(me, "hub", "The turn was cancelled.")
    _close_turn(d, me, ended.how)


def _close_turn(d: Decision, me: Thread, how: TurnEnd) -> None:
    if me.pending:
        turns.deny_requests(d, me)
    d.touch(me)
    if done := me.mailbox.view("done"):
        mail.notify(d, me, done, f"ended its turn on {{mail}}: {how}.", me.hops)


def _stopped(d: Decision, me: Thread, fault: Fault | None) -> None:
    phase, in_turn = me.phase, me.mailbox.count("delivered") > 0
    if not d.shift(me, "stopped"):
        return
    d.set_token(me, None)
    d.close_all(me, "permission")
    if phase == "stopping":
        fault = None  # The hub asked for this.
    if fault and fault.kind == "blocked":
        _block(d, me, fault, at_start=phase == "starting")
    elif phase == "cancelling":
        finish(d, me, TurnEnded("cancelled"))
    elif fault and (in_turn or phase == "starting"):
        _charge_a_try(d, me, fault, in_turn)
    elif in_turn:
        me.last_turn = "interrupted"
        put_back(d, me)


def put_back(d: Decision, me: Thread) -> None:
    for message in list(me.mailbox.view("delivered")):
        mail.requeue(d, me, message, seen=True, charged=False)
    _close_turn(d, me, "interrupted")


def _block(d: Decision, me: Thread, fault: Fault, *, at_start: bool) -> None:
    if me.blocked != fault.reason:
        _note(d, me, fault)
    me.blocked, me.blocked_at_start = fault.reason, at_start
    put_back(d, me)
    _rest(d, me)


def _charge_a_try(d: Decision, me: Thread, fault: Fault, in_turn: bool) -> None:
    if fault is _HUB_DIED and me.blocked:
        put_back(d, me)  # It was only checking whether the block had ended.
        return
    if in_turn:
        tried = list(me.mailbox.view("delivered"))
        for message in tried:
            mail.requeue(d, me, message, seen=True, charged=True)
    else:
        tried, _ = turns.next_batch(d, me)
        for message in tried:
            message.tries += 1
            d.move(message, message.state)
    me.last_turn = "interrupted" if fault.kind == "interrupted" else "failed"
    if me.blocked:
        me.blocked, me.setbacks = None, 0
    _note(d, me, fault)
    _close_turn(d, me, me.last_turn)
    if spent := [message for message in tried if message.tries >= TRIES]:
        me.last_turn, me.setbacks = "failed", 0
        d.write(me, "hub", f"Gave up after {TRIES} tries. `threadpost release` tries again.")
        why = f"its turn failed {TRIES} times. The operator can release the mail for another try."
        mail.fail(d, me, spent, why, max(message.hops for message in spent) + 1)
    elif fault is not _HUB_DIED:
        _rest(d, me)


def _note(d: Decision, me: Thread, fault: Fault) -> None:
    d.write(me, "hub", f"{fault.reason}\n{fault.detail}".strip())


def _rest(d: Decision, me: Thread) -> None:
    longest = min(FIRST_REST_SECONDS * 2 ** min(me.setbacks, 20), LONGEST_REST_SECONDS)
    me.setbacks += 1
    d.shift(me, "rest")
    # Threads that one usage limit blocked should not all come back in the same moment.
    d.then(Rest(me.id, longest * d.setting.world.random.uniform(0.5, 1)))

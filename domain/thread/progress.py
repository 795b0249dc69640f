"""What follows from the reports of an agent: turns end, mail is done, tried again or failed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from threadpost.domain import reports, views
from threadpost.domain.decision import Decision
from threadpost.domain.effects import AbandonAgent, Answer, SetTimer
from threadpost.domain.ids import HUB
from threadpost.domain.mailbox import MessageRecord
from threadpost.domain.messages import Settled, thread_rule
from threadpost.domain.phases import IN_TURN
from threadpost.domain.records import ThreadRecord, TurnEnd
from threadpost.domain.reports import Fault, TurnEnded
from threadpost.domain.thread import inbox, items, mail, notices, turns
from threadpost.domain.thread.turns import TRIES

FIRST_REST_SECONDS = 1.0
LONGEST_REST_SECONDS = 15 * 60.0
_LONGEST_LIMIT_SECONDS = 8 * 24 * 60 * 60.0  # Usage limits last a week at most.
_AGENTS_OWN_QUESTIONS = 64  # They cannot be refused, so this bound is wide.
_EXCUSE_CHARS = 1000

_FORGOT = (
    "Your earlier conversation could not be restored, so this one starts afresh."
    " The workspace is as you left it. Call thread_list to see your siblings."
)
_HUB_DIED = Fault("interrupted", "The hub was stopped during the turn.")


@dataclass(slots=True)
class Reports:
    reports: Sequence[reports.Report]


@thread_rule
def take(d: Decision, me: ThreadRecord, it: Reports) -> None:
    for report in it.reports:
        if me.blocked and _is_from_model(report):
            _unblock(d, me)
        match report:
            case TurnEnded():
                _turn_ended(d, me, report)
            case reports.Wrote():
                d.write(me, report.role, report.text, report.entry)
            case reports.Worked():
                notices.worked(d, me)
            case reports.Prepared():
                me.base_commit = report.base_commit or me.base_commit
                d.save(me)
                if report.notice:
                    mail.accept(d, me, mail.Deliver(HUB, report.notice, wake=False))
            case reports.Ready():
                _ready(d, me, report)
            case reports.Retrying():
                items.block(d, me, report.reason, at_start=False)
            case reports.Remark():
                me.remark = report.reason
                d.save(me)
            case reports.Silent(True) if me.phase != "cancelling":
                items.show_stalled(d, me, "been silent")
            case reports.Silent():
                d.close_all(me, "stalled")
            case reports.Background():
                me.has_background = report.at_work
                d.save(me)
                if d.shift(me, "work_on" if report.at_work else "work_over"):
                    d.touch(me)
                    if not (report.at_work or me.awaits_answer):
                        notices.turn_ended(d, me, me.last_turn or "completed")
            case reports.Used():
                _used(d, me, report)
            case reports.Asked() | reports.Questioned():
                _asked(d, me, report)
            case reports.Withdrew():
                for pending in [p for p in me.pending.values() if p.request == report.request]:
                    d.close(pending)
            case reports.Steered():
                _steered(d, me, report)
            case reports.Idled() if me.phase in ("ready", "background"):
                turns.stop_agent(d, me)
            case reports.Stopped():
                _stopped(d, me, report.fault, report.seen)


@dataclass(slots=True)
class Rested:
    """Its rest is over."""


@thread_rule
def rested(d: Decision, me: ThreadRecord, _: Rested) -> None:
    d.shift(me, "rested")


@dataclass(slots=True)
class Recover:
    """The hub has just started, so any run or rest that the journal shows is over."""


@thread_rule
def recover(d: Decision, me: ThreadRecord, _: Recover) -> None:
    notices.watch_block(d, me)
    _stopped(d, me, _HUB_DIED if me.phase in IN_TURN else None, seen=True)
    d.shift(me, "rested")


@dataclass(slots=True)
class WindDown:
    """The hub is about to end."""


@thread_rule
def wind_down(d: Decision, me: ThreadRecord, _: WindDown) -> None:
    if me.phase in IN_TURN and me.phase != "cancelling" and not me.blocked:
        asked = " What it had asked is withdrawn." if me.asks else ""
        d.write(me, "hub", f"The hub was stopped during this turn, which is run again.{asked}")
    turns.stop_agent(d, me)


@dataclass(slots=True)
class GiveUp:
    """The thread's actor keeps failing, so nothing more is tried until the operator says so."""


@thread_rule
def give_up(d: Decision, me: ThreadRecord, _: GiveUp) -> None:
    d.then(AbandonAgent(me.id))
    _stopped(d, me, None, seen=True)
    mail.hold_all(d, me, "failing")


def terminal_turn_failed(d: Decision, me: ThreadRecord, fault: Fault) -> None:
    """Only mail that the turn had fetched loses a try."""
    d.shift(me, "end")
    if fault.kind == "blocked":
        _block(d, me, fault, at_start=False, seen=True)
    else:
        _charge_a_try(d, me, fault, in_turn=True, seen=True)


def _is_from_model(report: reports.Report) -> bool:
    if isinstance(report, reports.Wrote):
        # An agent that is turned away often says so as its answer, in a sentence or two.
        return report.role == "tool" or (
            report.role == "agent" and len(report.text) > _EXCUSE_CHARS
        )
    return isinstance(report, reports.Worked | reports.Asked | reports.Questioned)


def _unblock(d: Decision, me: ThreadRecord) -> None:
    me.blocked = None
    d.touch(me)


def _ready(d: Decision, me: ThreadRecord, ready: reports.Ready) -> None:
    if not d.shift(me, "ready"):
        return
    me.can_steer, me.retiring = ready.can_steer, ""
    # Most agents cannot load a conversation that was never prompted.
    if ready.conversation == me.conversation or me.mailbox.waking:
        me.conversation = ready.conversation
        if ready.forgot:
            for message in [m for m in me.mailbox.open.values() if m.copies]:
                message.copies = 0
                d.move(message, message.state)
            mail.accept(d, me, mail.Deliver(HUB, _FORGOT, wake=False))
    else:
        turns.stop_agent(d, me)
    if me.blocked and me.blocked_at_start:
        _unblock(d, me)


def _used(d: Decision, me: ThreadRecord, used: reports.Used) -> None:
    me.tokens += used.tokens
    if used.cost is not None:
        me.cost = (me.cost or 0) + used.cost
    if used.context_percent is not None:
        me.context_percent = used.context_percent
    d.keep_state(me, used.state)
    d.save(me)


def _asked(d: Decision, me: ThreadRecord, it: reports.Asked | reports.Questioned) -> None:
    if me.phase in ("cancelling", "stopping") or me.life != "active":
        d.then(Answer(me.id, it.request, "deny"))
    elif isinstance(it, reports.Questioned):
        if it.request or items.questions(me) < _AGENTS_OWN_QUESTIONS:
            d.open(me, "question", it.text, it.text, it.request, json.dumps(it.choices))
    elif me.retiring == "level" and not me.asks:
        turns.stop_agent(d, me)  # In its sandbox, it may not have to ask.
    elif me.permissions == "allow" and it.options.once:
        d.then(Answer(me.id, it.request, "once"))
    else:
        d.open(me, "permission", it.summary, it.detail, it.request, json.dumps(it.options))


def _steered(d: Decision, me: ThreadRecord, steered: reports.Steered) -> None:
    d.shift(me, "steer_taken" if steered.outcome == "taken" else "no_steering")
    for message in [m for m in me.mailbox.view("delivered") if m.route == "offered"]:
        if steered.outcome == "taken":
            message.route = "steered"
            d.move(message, "delivered")
        else:
            mail.requeue(d, me, message, seen=steered.outcome == "unknown", charged=False)


def _turn_ended(d: Decision, me: ThreadRecord, ended: TurnEnded) -> None:
    # After a cancel, Claude runs what was steered in as a turn that nobody asked for.
    steer_left = ended.how != "completed" and any(
        message.route != "prompt" for message in me.mailbox.view("delivered")
    )
    me.lacks_tools = ended.lacks_tools
    finish(d, me, ended)
    if steer_left or (me.phase == "ready" and turns.should_give_way(d, me)):
        turns.stop_agent(d, me)


def finish(d: Decision, me: ThreadRecord, ended: TurnEnded) -> None:
    how, seen = ended.how, ended.seen or ended.how != "cancelled"
    d.shift(me, "end")
    for message in list(me.mailbox.view("delivered")):
        if seen and (message.route == "prompt" or (message.route, how) == ("steered", "completed")):
            # Every sender hears of a turn that did not do its job, whether it asked or not.
            message.notify |= message.wake and how in ("refused", "cut_short")
            inbox.confirm(d, me, message)
        else:
            mail.requeue(d, me, message, seen=message.route == "steered", charged=False)
    me.last_turn, me.blocked, me.setbacks, me.has_background = how, None, 0, ended.background
    d.keep_state(me, ended.state)
    if how == "cancelled":
        d.write(me, "hub", "The turn was cancelled.")
    # The notices wait for work in the background, and for the turn that takes an answer.
    works_on = ended.background and d.shift(me, "work_on")
    goes_on = works_on or (how == "completed" and me.pending and me.awaits_answer)
    _close_turn(d, me, None if goes_on else how)


def _close_turn(d: Decision, me: ThreadRecord, how: TurnEnd | None) -> None:
    if me.pending:
        items.deny_requests(d, me)
        d.close_all(me, "stalled")
    d.touch(me)
    if how and me.mailbox.count("done"):
        notices.turn_ended(d, me, how)


def _stopped(d: Decision, me: ThreadRecord, fault: Fault | None, seen: bool) -> None:
    if not me.has_agent:
        return
    turns.cut_background(d, me)
    phase, in_turn = me.phase, me.mailbox.count("delivered") > 0
    d.shift(me, "stopped")
    d.set_token(me, None)
    items.deny_requests(d, me)
    if phase == "stopping":
        fault = None  # The hub asked for this.
    if fault and fault.kind == "blocked":
        _block(d, me, fault, at_start=phase == "starting", seen=seen)
    elif phase == "cancelling" and fault is not _HUB_DIED:
        finish(d, me, TurnEnded("cancelled", seen=seen))
    elif fault and phase != "cancelling" and (in_turn or me.mailbox.waking):
        _charge_a_try(d, me, fault, in_turn, seen)
    elif in_turn:
        me.last_turn = "interrupted"
        put_back(d, me, seen)


def put_back(d: Decision, me: ThreadRecord, seen: bool, *, charged: bool = False) -> None:
    for message in list(me.mailbox.view("delivered")):
        mail.requeue(d, me, message, seen=seen or message.route != "prompt", charged=charged)
    _close_turn(d, me, "interrupted")


def _block(d: Decision, me: ThreadRecord, fault: Fault, *, at_start: bool, seen: bool) -> None:
    reason, seconds = fault.reason, FIRST_REST_SECONDS * 2 ** min(me.setbacks, 20)
    # Threads that one usage limit blocked should not all come back in the same moment.
    seconds = min(seconds, LONGEST_REST_SECONDS) * d.world.random.uniform(0.5, 1)
    if fault.retry_at and 0 < fault.retry_at - d.now < _LONGEST_LIMIT_SECONDS:
        reason += f" It is tried again when that ends, at {views.iso(round(fault.retry_at))}."
        seconds = fault.retry_at - d.now + min(seconds, 10)
    if me.blocked != reason:
        d.write(me, "hub", f"{reason}\n{fault.detail}".strip())
    for message in me.mailbox.view("delivered"):
        message.copies += seen
    put_back(d, me, seen)
    items.block(d, me, reason, fault.detail, at_start=at_start)
    me.setbacks += 1
    _rest(d, me, seconds)


def _charge_a_try(d: Decision, me: ThreadRecord, fault: Fault, in_turn: bool, seen: bool) -> None:
    if fault is _HUB_DIED and me.blocked:
        put_back(d, me, seen)  # It was only checking whether the block had ended.
        return
    # An agent that cannot start has failed all the mail that waits for it.
    tried = list(me.mailbox.view("delivered" if in_turn else "queued"))
    for message in () if in_turn else tried:
        message.tries += 1
        d.move(message, message.state)
    for message in tried if in_turn and len(tried) > 1 and not me.pulls else ():
        message.tries = min(message.tries, TRIES - 1)  # The fault may be another's.
    me.last_turn = "interrupted" if fault.kind == "interrupted" else "failed"
    me.blocked, me.setbacks = None, 0
    cause = f"{fault.reason}\n{fault.detail}".strip()
    d.write(me, "hub", cause)
    put_back(d, me, seen, charged=True)
    if spent := [message for message in tried if message.tries >= TRIES]:
        _fail(d, me, spent, cause)
    elif fault is not _HUB_DIED:
        tries = max((message.tries for message in tried), default=1)
        _rest(d, me, FIRST_REST_SECONDS * tries * d.world.random.uniform(0.5, 1))


def _fail(d: Decision, me: ThreadRecord, spent: list[MessageRecord], cause: str) -> None:
    me.last_turn, me.hops = "failed", max(message.hops for message in spent) + 1
    d.write(me, "hub", f"Gave up after {TRIES} tries. `threadpost release` tries again.")
    for message in spent:
        d.move(message, "failed")
    items.show_failed(d, me, cause)
    news = (
        f"did not handle {{mail}}: its turn failed {TRIES} times. The user can have it tried again."
    )
    notices.tell_senders(d, me, spent, "failed", news)
    d.tell_supervisor(Settled(me.id, failed=True))


def _rest(d: Decision, me: ThreadRecord, seconds: float) -> None:
    d.shift(me, "rest")
    me.retry_at = d.now + seconds
    d.then(SetTimer(me.id, "rest", seconds, Rested()))

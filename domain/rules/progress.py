"""What follows from a thread actor's reports: turns end, mail is done, tried again or failed."""

from collections.abc import Sequence

from threadpost.domain.decision import Decision
from threadpost.domain.effects import Answer, Rest
from threadpost.domain.ids import HUB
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
from threadpost.domain.rules import mail, turns

TRIES = 3
FIRST_REST_SECONDS = 1.0
LONGEST_REST_SECONDS = 15 * 60.0

_FORGOT = (
    "Your earlier conversation could not be restored, so this one starts afresh."
    " The workspace is as you left it. Call thread_list to see your siblings."
)
_HUB_DIED = Fault("interrupted", "The hub was stopped during the turn.")


def take_reports(d: Decision, thread_id: str, reports: Sequence[Report]) -> None:
    thread = d.state.threads[thread_id]
    for report in reports:
        match report:
            case TurnEnded():
                _turn_ended(d, thread, report)
            case Wrote():
                d.write(thread, report.role, report.text, report.entry)
                # An agent that is turned away often says so as its answer, just before it ends.
                if thread.blocked and not isinstance(reports[-1], Stopped):
                    _unblock(d, thread)
            case Ready():
                _ready(d, thread, report)
            case Worked():
                thread.hops, thread.worked = 0, True
                d.save(thread)
            case Retrying():
                thread.blocked, thread.blocked_at_start = report.reason, False
                d.touch(thread)
            case Asked():
                _asked(d, thread, report)
            case Withdrew():
                for pending in list(thread.pending.values()):
                    if pending.kind == "permission" and pending.question == report.request:
                        d.close(pending)
            case Steered():
                _steered(d, thread, report)
            case Idled():
                if thread.phase == "ready":
                    turns.stop_agent(d, thread)
            case Stopped():
                _stopped(d, thread, report.fault)


def rested(d: Decision, thread_id: str) -> None:
    thread = d.state.threads.get(thread_id)
    if thread and thread.resting:
        thread.resting = False
        d.save(thread)


def recover(d: Decision) -> None:
    """The hub has just started, so every run that the journal shows is over."""
    for thread in list(d.state.threads.values()):
        if thread.phase != "off":
            _stopped(d, thread, _HUB_DIED if thread.phase == "turn" else None)
        rested(d, thread.id)


def terminal_turn_failed(d: Decision, thread: Thread, fault: Fault) -> None:
    """Only mail that the turn had fetched loses a try."""
    if fault.kind == "blocked":
        _block(d, thread, fault, at_start=False)
    else:
        _charge_a_try(d, thread, fault, in_turn=True)


def _unblock(d: Decision, thread: Thread) -> None:
    thread.blocked = None
    d.touch(thread)


def _ready(d: Decision, thread: Thread, ready: Ready) -> None:
    if thread.phase != "starting":
        return
    thread.phase, thread.can_steer = "ready", ready.can_steer
    # Most agents cannot load a conversation that was never prompted.
    if ready.conversation == thread.conversation or thread.mailbox.waking:
        thread.conversation = ready.conversation
        if ready.forgot:
            mail.post(d, thread, HUB, _FORGOT, wake=False)
    else:
        turns.stop_agent(d, thread)
    if thread.blocked and thread.blocked_at_start:
        _unblock(d, thread)
    d.save(thread)


def _asked(d: Decision, thread: Thread, asked: Asked) -> None:
    if thread.cancelling or thread.phase == "stopping" or thread.life != "active":
        d.then(Answer(thread.id, asked.request, "deny"))
    elif thread.permissions == "allow":
        d.then(Answer(thread.id, asked.request, "once"))
    else:
        d.open(thread, "permission", asked.summary, asked.detail, asked.request)


def _steered(d: Decision, thread: Thread, steered: Steered) -> None:
    thread.steering = "open" if steered.outcome == "taken" else "closed"
    d.save(thread)
    for message in [m for m in thread.mailbox.view("delivered") if m.route == "offered"]:
        if steered.outcome == "taken":
            message.route = "steered"
            d.move(message, "delivered")
        else:
            mail.requeue(d, thread, message, seen=steered.outcome == "unknown", charged=False)


def _turn_ended(d: Decision, thread: Thread, ended: TurnEnded) -> None:
    # After a cancel, Claude runs what was steered in as a turn that nobody asked for.
    steer_left = ended.how == "cancelled" and any(
        message.route != "prompt" for message in thread.mailbox.view("delivered")
    )
    if thread.phase == "turn":
        thread.phase = "ready"
    thread.lacks_tools = ended.lacks_tools
    finish(d, thread, ended)
    if steer_left or turns.should_give_way(d, thread):
        turns.stop_agent(d, thread)


def finish(d: Decision, thread: Thread, ended: TurnEnded) -> None:
    for message in list(thread.mailbox.view("delivered")):
        if message.route == "prompt" or (message.route == "steered" and ended.how == "completed"):
            d.move(message, "done")
        else:
            mail.requeue(d, thread, message, seen=message.route == "steered", charged=False)
    thread.last_turn, thread.blocked, thread.setbacks = ended.how, None, 0
    if ended.how == "cancelled":
        d.write(thread, "hub", "The turn was cancelled.")
    _close_turn(d, thread, ended.how)


def _close_turn(d: Decision, thread: Thread, how: TurnEnd) -> None:
    thread.cancelling, thread.steering = False, "closed"
    if thread.pending:
        for pending in d.close_all(thread, "permission"):
            d.then(Answer(thread.id, pending.question, "deny"))
    d.touch(thread)
    if done := thread.mailbox.view("done"):
        mail.notify(d, thread, done, f"ended its turn on {{mail}}: {how}.", thread.hops)


def _stopped(d: Decision, thread: Thread, fault: Fault | None) -> None:
    phase, in_turn = thread.phase, thread.mailbox.count("delivered") > 0
    thread.phase, thread.in_slot = "off", False
    d.state.slots.pop(thread.id, None)
    d.set_token(thread, None)
    d.close_all(thread, "permission")
    if phase == "stopping":
        fault = None  # The hub asked for this.
    if fault and fault.kind == "blocked":
        _block(d, thread, fault, at_start=phase == "starting")
    elif thread.cancelling:
        finish(d, thread, TurnEnded("cancelled"))
    elif fault and (in_turn or phase == "starting"):
        _charge_a_try(d, thread, fault, in_turn)
    elif in_turn:
        thread.last_turn = "interrupted"
        put_back(d, thread)


def put_back(d: Decision, thread: Thread) -> None:
    for message in list(thread.mailbox.view("delivered")):
        mail.requeue(d, thread, message, seen=True, charged=False)
    _close_turn(d, thread, "interrupted")


def _block(d: Decision, thread: Thread, fault: Fault, *, at_start: bool) -> None:
    if thread.blocked != fault.reason:
        _note(d, thread, fault)
    thread.blocked, thread.blocked_at_start = fault.reason, at_start
    put_back(d, thread)
    _rest(d, thread)


def _charge_a_try(d: Decision, thread: Thread, fault: Fault, in_turn: bool) -> None:
    if fault is _HUB_DIED and thread.blocked:
        put_back(d, thread)  # It was only checking whether the block had ended.
        return
    if in_turn:
        tried = list(thread.mailbox.view("delivered"))
        for message in tried:
            mail.requeue(d, thread, message, seen=True, charged=True)
    else:
        tried, _ = turns.next_batch(d, thread)
        for message in tried:
            message.tries += 1
            d.move(message, message.state)
    thread.last_turn = "interrupted" if fault.kind == "interrupted" else "failed"
    if thread.blocked:
        thread.blocked, thread.setbacks = None, 0
    _note(d, thread, fault)
    _close_turn(d, thread, thread.last_turn)
    if spent := [message for message in tried if message.tries >= TRIES]:
        thread.last_turn, thread.setbacks = "failed", 0
        d.write(thread, "hub", f"Gave up after {TRIES} tries. `threadpost release` tries again.")
        why = f"its turn failed {TRIES} times. The operator can release the mail for another try."
        mail.fail(d, thread, spent, why, max(message.hops for message in spent) + 1)
    elif fault is not _HUB_DIED:
        _rest(d, thread)


def _note(d: Decision, thread: Thread, fault: Fault) -> None:
    d.write(thread, "hub", f"{fault.reason}\n{fault.detail}".strip())


def _rest(d: Decision, thread: Thread) -> None:
    longest = min(FIRST_REST_SECONDS * 2 ** min(thread.setbacks, 20), LONGEST_REST_SECONDS)
    thread.setbacks += 1
    thread.resting = True
    # Threads that one usage limit blocked should not all come back in the same moment.
    d.then(Rest(thread.id, longest * d.setting.world.random.uniform(0.5, 1)))

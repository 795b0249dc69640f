"""When the thread's agent starts and stops, and which mail goes into a turn or a steer."""

from collections.abc import Iterable
from dataclasses import dataclass

from threadpost.domain import teams
from threadpost.domain.decision import Decision
from threadpost.domain.effects import CancelTurn, RunTurn, StartAgent, Steer, StopAgent
from threadpost.domain.envelope import BETWEEN_LETTERS, Letter
from threadpost.domain.ids import HUB, OPERATOR
from threadpost.domain.mailbox import MessageRecord, Route
from threadpost.domain.messages import ReviewSlot, Settled, thread_rule
from threadpost.domain.phases import IN_TURN
from threadpost.domain.records import Permissions, ThreadRecord, width
from threadpost.domain.thread import items, mail, notices

TRIES = 3
TURN_CHARS = 100_000

_BACKGROUND_ENDED = "Work that you left running in the background was ended with your process."


def advance(d: Decision, me: ThreadRecord) -> None:
    """This follows every message, so no rule has to remember to start a turn."""
    if me.life != "active":
        if me.phase in ("starting", "ready", "background"):
            stop_agent(d, me)
    elif (me.retiring and me.phase == "ready") or (me.hold == "stop" and me.phase == "background"):
        stop_agent(d, me)
    elif (take_mail := _TAKES_MAIL.get(me.phase)) and is_due(d, me):
        take_mail(d, me)
    in_line, slots = d.state.in_line, d.state.slots
    if me.id in in_line or (me.id in slots and (in_line or not me.has_agent)):
        d.tell_supervisor(ReviewSlot(me.id))
    if me.pending or me.blocked or me.mailbox.count("failed"):
        items.review(d, me)
    if me.mailbox.has_had_notify:
        notices.review(d, me)
    is_awaited = (
        me.id in d.state.waiters
        or me.has_task
        or (me.created_by and any(teams.leads_with_work(d.state, me)))
    )
    if is_awaited and (teams.has_finished(me) or teams.is_stuck(me)):
        d.tell_supervisor(Settled(me.id))


@dataclass(slots=True)
class Advance:
    """It only makes the actor look at what is due, as it does after every message."""


@thread_rule
def look_again(d: Decision, me: ThreadRecord, _: Advance) -> None:
    pass


def is_due(d: Decision, thread: ThreadRecord) -> bool:
    """Whether it has mail that the hub is to run a turn on."""
    return bool(thread.mailbox.waking) and not (thread.pulls or d.setting.paused)


def needs_agent(d: Decision, thread: ThreadRecord) -> bool:
    is_off = thread.phase == "off" and thread.life == "active"
    return is_off and is_due(d, thread) and not d.state.terminal_showing(thread)


def _seek_agent(d: Decision, me: ThreadRecord) -> None:
    if holder := d.state.terminal_showing(me):
        items.block(
            d, me, f"Its conversation is open in the terminal of {holder.id}.", at_start=True
        )
    elif d.setting.catalog.runs_process(me.provider):
        d.tell_supervisor(ReviewSlot(me.id))
    else:
        _start_agent(d, me)


@dataclass(slots=True)
class UseSlot:
    """The supervisor has given the thread a slot, or with `keep` false wants it back."""

    keep: bool = True


@thread_rule
def use_slot(d: Decision, me: ThreadRecord, it: UseSlot) -> None:
    if it.keep and me.id in d.state.slots and needs_agent(d, me):
        _start_agent(d, me)
    elif not it.keep and me.phase == "ready":
        stop_agent(d, me)


def should_give_way(d: Decision, me: ThreadRecord) -> bool:
    """Whether older mail needs this thread's slot. Else a busy thread would keep it for ever."""
    if not (d.state.in_line and me.id in d.state.slots and me.mailbox.waking):
        return False
    mine = me.mailbox.oldest_waking()
    older = sum(theirs < mine for theirs in d.state.in_line.values())
    return older > sum(other.phase == "stopping" for other in d.state.slots.values())


def _start_agent(d: Decision, me: ThreadRecord) -> None:
    d.shift(me, "start")
    d.close_all(me, "stalled")
    place, token = me.agent_place, d.new_token(me)
    d.then(StartAgent(me.id, me.provider, place, me.conversation, token, me.permissions, me.state))


def stop_agent(d: Decision, me: ThreadRecord) -> None:
    """End its run. Mail in a turn that this cuts short is repeated, and loses no try."""
    cut_background(d, me)
    if d.shift(me, "stop"):
        d.then(StopAgent(me.id))


def cut_background(d: Decision, me: ThreadRecord) -> None:
    """Its agent is ending. If that ends work in the background, all who count on it are told."""
    if me.has_background:
        me.has_background = False
        d.shift(me, "work_over")
        me.last_turn = "cancelled" if me.hold == "stop" else "interrupted"
        mail.accept(d, me, mail.Deliver(HUB, _BACKGROUND_ENDED, wake=False))
        news = "had its work in the background cut short, after its turn on {mail}."
        owed = notices.take_owed(d, me.mailbox.view("done"))
        notices.tell_senders(d, me, owed, me.last_turn, news)


def stop(d: Decision, me: ThreadRecord) -> None:
    """The operator's `stop`."""
    mail.hold_all(d, me, "stop")
    cancel_turn(d, me)
    if d.setting.catalog.is_boxed(me.provider):
        me.retiring = "stop"  # Nothing is to be left on the far side.
        d.save(me)


def set_permissions(d: Decision, me: ThreadRecord, level: Permissions) -> None:
    """A process goes by the level that it was started with, and so has to be started again."""
    if me.id in d.state.slots and level != me.permissions:
        if width(level) < width(me.permissions):
            stop_agent(d, me)
        elif level == "workspace":
            me.retiring = "level"
    me.permissions = level


def cancel_turn(d: Decision, me: ThreadRecord) -> None:
    if me.phase == "starting" or (me.phase in IN_TURN and me.blocked):
        stop_agent(d, me)  # No model has the mail, so it must not count as done.
    elif d.shift(me, "cancel"):
        d.then(CancelTurn(me.id))
    items.deny_requests(d, me)
    d.close_all(me, "stalled")


def _is_command(message: MessageRecord) -> bool:
    return message.sender == OPERATOR and message.text.startswith("/")


def _goes_alone(message: MessageRecord) -> bool:
    """On its last try it shares no turn, so that it cannot fail for another's fault."""
    return message.tries == TRIES - 1 or _is_command(message)


def next_batch(d: Decision, me: ThreadRecord) -> tuple[list[MessageRecord], list[Letter]]:
    queued = me.mailbox.view("queued")
    # Mail that a full context has blocked would keep its own remedy waiting for ever.
    compacts = me.blocked and [
        m for m in queued if _is_command(m) and m.text.startswith("/compact")
    ]
    batch: list[MessageRecord] = []
    letters = []
    room = TURN_CHARS + len(BETWEEN_LETTERS)
    for message in queued:
        letter = d.letter(me, message)
        room -= len(letter.envelope) + len(BETWEEN_LETTERS)
        is_full = batch and (room < 0 or _goes_alone(message) or _goes_alone(batch[0]))
        if is_full and not (compacts and message.sequence <= compacts[0].sequence):
            break
        batch.append(message)
        letters.append(letter)
    return batch, letters


def hand_over(d: Decision, batch: list[MessageRecord], route: Route) -> None:
    for message in batch:
        message.tries += 1
        message.route = route
        d.move(message, "delivered")


def carry_chain(me: ThreadRecord, messages: Iterable[MessageRecord]) -> None:
    """The shortest chain counts: a turn that answers any real work is not chatter."""
    chains = [message.hops for message in messages if message.wake]
    me.hops = 1 if me.worked else min(chains or [me.hops]) + 1
    me.worked = False


def _start_turn(d: Decision, me: ThreadRecord) -> None:
    batch, letters = next_batch(d, me)
    d.shift(me, "prompt_steerable" if me.can_steer and not _goes_alone(batch[0]) else "prompt")
    carry_chain(me, batch)
    hand_over(d, batch, "prompt")
    d.then(RunTurn(me.id, letters, me.model, me.permissions, me.state))
    d.touch(me)


def _steer(d: Decision, me: ThreadRecord) -> None:
    # Claude keeps a steer that meets an open request for after the turn, where none would see it.
    if me.blocked or me.asks:
        return
    batch, letters = next_batch(d, me)
    if _goes_alone(batch[0]):
        d.shift(me, "no_steering")
        return
    d.shift(me, "steer")
    me.hops = min(me.hops, *(message.hops + 1 for message in batch))
    hand_over(d, batch, "offered")
    d.then(Steer(me.id, letters))


_TAKES_MAIL = {
    "off": _seek_agent,
    "ready": _start_turn,
    "background": _start_turn,
    "steerable": _steer,
}

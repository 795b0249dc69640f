"""When the thread's agent starts and stops, and which mail goes into a turn or a steer."""

from collections.abc import Iterable
from dataclasses import dataclass

from threadpost.domain.decision import Decision
from threadpost.domain.effects import Answer, CancelTurn, RunTurn, StartAgent, Steer, StopAgent
from threadpost.domain.envelope import BETWEEN_LETTERS, Letter
from threadpost.domain.ids import OPERATOR
from threadpost.domain.mailbox import Message, Route
from threadpost.domain.messages import ReviewSlot, thread_rule
from threadpost.domain.phases import IN_TURN
from threadpost.domain.records import Thread

TURN_CHARS = 100_000


def advance(d: Decision, me: Thread) -> None:
    """This follows every message, so no rule has to remember to start a turn."""
    if me.life != "active":
        if me.phase in ("starting", "ready"):
            stop_agent(d, me)
    elif is_due(d, me):
        if me.phase == "ready":
            _start_turn(d, me)
        elif me.phase == "steerable":
            _steer(d, me)
        elif me.phase == "off":
            _seek_agent(d, me)
    in_line, slots = d.state.in_line, d.state.slots
    if me.id in in_line or (me.id in slots and (in_line or not me.has_agent)):
        d.tell_supervisor(ReviewSlot(me.id))


def is_due(d: Decision, thread: Thread) -> bool:
    """Whether it has mail that the hub is to run a turn on."""
    return bool(thread.mailbox.waking) and not (thread.pulls or d.setting.paused)


def needs_agent(d: Decision, thread: Thread) -> bool:
    is_off = thread.phase == "off" and thread.life == "active"
    return is_off and is_due(d, thread) and not d.state.terminal_showing(thread)


def _seek_agent(d: Decision, me: Thread) -> None:
    if holder := d.state.terminal_showing(me):
        me.blocked = f"Its conversation is open in the terminal of {holder.id}."
        me.blocked_at_start = True
        d.save(me)
    elif d.setting.catalog.runs_process(me.provider):
        d.tell_supervisor(ReviewSlot(me.id))
    else:
        _start_agent(d, me)


@dataclass(slots=True)
class UseSlot:
    """The supervisor has given the thread a slot, or with `keep` false wants it back."""

    keep: bool = True


@thread_rule
def use_slot(d: Decision, me: Thread, it: UseSlot) -> None:
    if it.keep and me.id in d.state.slots and needs_agent(d, me):
        _start_agent(d, me)
    elif not it.keep and me.phase == "ready":
        stop_agent(d, me)


def should_give_way(d: Decision, me: Thread) -> bool:
    """Whether older mail needs this thread's slot. Else a busy thread would keep it for ever."""
    if not (d.state.in_line and me.id in d.state.slots and me.mailbox.waking):
        return False
    mine = me.mailbox.oldest_waking()
    older = sum(theirs < mine for theirs in d.state.in_line.values())
    return older > sum(other.phase == "stopping" for other in d.state.slots.values())


def _start_agent(d: Decision, me: Thread) -> None:
    d.shift(me, "start")
    token = d.new_token(me)
    d.then(StartAgent(me.id, me.provider, me.agent_place, me.conversation, token, me.permissions))


def stop_agent(d: Decision, me: Thread) -> None:
    """End its run. Mail in a turn that this cuts short is repeated, and loses no try."""
    if d.shift(me, "stop"):
        d.then(StopAgent(me.id))


def cancel_turn(d: Decision, me: Thread) -> None:
    if me.phase == "starting" or (me.phase in IN_TURN and me.blocked):
        stop_agent(d, me)  # No model has the mail, so it must not count as done.
    elif d.shift(me, "cancel"):
        d.then(CancelTurn(me.id))
    deny_requests(d, me)


def deny_requests(d: Decision, me: Thread) -> None:
    for pending in d.close_all(me, "permission"):
        d.then(Answer(me.id, pending.request, "deny"))


def _is_command(message: Message) -> bool:
    return message.sender == OPERATOR and message.text.startswith("/")


def next_batch(d: Decision, me: Thread) -> tuple[list[Message], list[Letter]]:
    batch: list[Message] = []
    letters = []
    room = TURN_CHARS + len(BETWEEN_LETTERS)
    for message in me.mailbox.view("queued"):
        letter = d.letter(message)
        room -= len(letter.envelope) + len(BETWEEN_LETTERS)
        if batch and (room < 0 or _is_command(message) or _is_command(batch[0])):
            break
        batch.append(message)
        letters.append(letter)
    return batch, letters


def hand_over(d: Decision, batch: list[Message], route: Route) -> None:
    for message in batch:
        message.tries += 1
        message.route = route
        d.move(message, "delivered")


def carry_chain(me: Thread, messages: Iterable[Message]) -> None:
    """The shortest chain counts: a turn that answers any real work is not chatter."""
    chains = [message.hops for message in messages if message.wake]
    me.hops = 1 if me.worked else min(chains or [me.hops]) + 1
    me.worked = False


def _start_turn(d: Decision, me: Thread) -> None:
    batch, letters = next_batch(d, me)
    d.shift(me, "prompt_steerable" if me.can_steer and not _is_command(batch[0]) else "prompt")
    carry_chain(me, batch)
    hand_over(d, batch, "prompt")
    d.then(RunTurn(me.id, letters, me.model, me.permissions))
    d.touch(me)


def _steer(d: Decision, me: Thread) -> None:
    # Claude keeps a steer that meets an open request for after the turn, where none would see it.
    if me.blocked or me.asks:
        return
    batch, letters = next_batch(d, me)
    if _is_command(batch[0]):
        d.shift(me, "no_steering")
        return
    d.shift(me, "steer")
    me.hops = min(me.hops, *(message.hops + 1 for message in batch))
    hand_over(d, batch, "offered")
    d.then(Steer(me.id, letters))

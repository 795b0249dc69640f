"""Which agents start and stop, and which mail goes into a turn or a steer.

A thread's agent goes through these phases. Every fault leads straight to `off`.

    off ──slot──▶ starting ──Ready──▶ ready ◀──TurnEnded── turn
     ▲                                │   └──waking mail───▶┘
     └──Stopped── stopping ◀──────────┘ idle, archived, or giving way

`settle` runs after every rule, so no rule has to remember to wake anyone.
"""

from collections.abc import Iterable

from threadpost.domain.decision import Decision
from threadpost.domain.effects import Answer, CancelTurn, RunTurn, StartAgent, Steer, StopAgent
from threadpost.domain.envelope import BETWEEN_LETTERS, Letter
from threadpost.domain.ids import OPERATOR
from threadpost.domain.mailbox import Message, Route
from threadpost.domain.records import Thread

TURN_CHARS = 100_000


def settle(d: Decision) -> None:
    for thread in list(d.change.threads.values()):
        _advance(d, thread)
    if d.state.in_line and not d.setting.paused:
        _fill_slots(d)


def line_up(d: Decision) -> None:
    """Work out who needs a slot, which the journal does not store."""
    for thread in d.state.threads.values():
        if thread.mailbox.waking:
            _advance(d, thread)


def _advance(d: Decision, thread: Thread) -> None:
    d.state.in_line.pop(thread.id, None)
    if thread.life != "active":
        if thread.phase in ("starting", "ready"):
            stop_agent(d, thread)
    elif not thread.mailbox.waking or thread.pulls or thread.resting or d.setting.paused:
        return
    elif thread.phase == "ready":
        _start_turn(d, thread)
    elif thread.phase == "turn":
        _steer(d, thread)
    elif thread.phase == "off":
        if d.state.terminals and (holder := d.state.terminal_showing(thread)):
            thread.blocked = f"Its conversation is open in the terminal of {holder.id}."
            thread.blocked_at_start = True
            d.save(thread)
        elif d.setting.catalog.runs_process(thread.provider):
            d.state.in_line[thread.id] = _oldest_waking(thread)
        else:
            _start_agent(d, thread)


def _oldest_waking(thread: Thread) -> int:
    return next(message.number for message in thread.mailbox.view("queued") if message.wake)


def _fill_slots(d: Decision) -> None:
    in_line, slots = d.state.in_line, d.state.slots
    while in_line and len(slots) < d.limits.agents:
        thread = d.state.threads[min(in_line, key=in_line.__getitem__)]
        del in_line[thread.id]
        thread.in_slot, slots[thread.id] = True, thread
        _start_agent(d, thread)
    short = len(in_line) - sum(thread.phase == "stopping" for thread in slots.values())
    idle = sorted((t for t in slots.values() if t.phase == "ready"), key=lambda t: t.rank)
    for thread in idle[: max(short, 0)]:
        stop_agent(d, thread)


def should_give_way(d: Decision, thread: Thread) -> bool:
    """Whether older mail needs this thread's slot. Else a busy thread would keep it for ever."""
    if not (d.state.in_line and thread.in_slot and thread.mailbox.waking):
        return False
    mine = _oldest_waking(thread)
    older = sum(theirs < mine for theirs in d.state.in_line.values())
    return older > sum(other.phase == "stopping" for other in d.state.slots.values())


def _start_agent(d: Decision, thread: Thread) -> None:
    thread.phase = "starting"
    token = d.new_token(thread)
    place, conversation = thread.agent_place, thread.conversation
    d.then(StartAgent(thread.id, thread.provider, place, conversation, token, thread.permissions))


def stop_agent(d: Decision, thread: Thread) -> None:
    """End its run. Mail in a turn that this cuts short is repeated, and loses no try."""
    if thread.phase not in ("off", "stopping"):
        thread.phase = "stopping"
        d.then(StopAgent(thread.id))
        d.save(thread)


def cancel_turn(d: Decision, thread: Thread) -> None:
    if thread.phase == "starting" or (thread.phase == "turn" and thread.blocked):
        stop_agent(d, thread)  # No model has the mail, so it must not count as done.
    elif thread.phase == "turn" and not thread.cancelling:
        thread.cancelling = True
        d.then(CancelTurn(thread.id))
        d.save(thread)
    for pending in d.close_all(thread, "permission"):
        d.then(Answer(thread.id, pending.question, "deny"))


def _is_command(message: Message) -> bool:
    return message.sender == OPERATOR and message.text.startswith("/")


def next_batch(d: Decision, thread: Thread) -> tuple[list[Message], list[Letter]]:
    batch: list[Message] = []
    letters = []
    room = TURN_CHARS + len(BETWEEN_LETTERS)
    for message in thread.mailbox.view("queued"):
        letter = d.letter(message)
        room -= len(letter.envelope) + len(BETWEEN_LETTERS)
        if batch and (room < 0 or _is_command(message) or _is_command(batch[0])):
            break
        batch.append(message)
        letters.append(letter)
    return batch, letters


def _deliver(d: Decision, batch: list[Message], route: Route) -> None:
    for message in batch:
        message.tries += 1
        message.route = route
        d.move(message, "delivered")


def carry_chain(thread: Thread, messages: Iterable[Message]) -> None:
    """The shortest chain counts: a turn that answers any real work is not chatter."""
    chains = [message.hops for message in messages if message.wake]
    thread.hops = 1 if thread.worked else min(chains or [thread.hops]) + 1
    thread.worked = False


def _start_turn(d: Decision, thread: Thread) -> None:
    batch, letters = next_batch(d, thread)
    thread.phase = "turn"
    thread.steering = "open" if thread.can_steer and not _is_command(batch[0]) else "closed"
    carry_chain(thread, batch)
    _deliver(d, batch, "prompt")
    d.then(RunTurn(thread.id, letters, thread.model, thread.permissions))
    d.touch(thread)


def _steer(d: Decision, thread: Thread) -> None:
    if thread.steering != "open" or thread.cancelling or thread.blocked:
        return
    # Claude keeps a steer that meets an open request for after the turn, where none would see it.
    if any(pending.kind == "permission" for pending in thread.pending.values()):
        return
    batch, letters = next_batch(d, thread)
    if _is_command(batch[0]):
        thread.steering = "closed"
        return
    thread.steering = "offered"
    thread.hops = min(thread.hops, *(message.hops + 1 for message in batch))
    _deliver(d, batch, "offered")
    d.then(Steer(thread.id, letters))

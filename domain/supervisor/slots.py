"""Who gets one of the `limits.agents` places for an agent's process: the oldest mail first."""

from threadpost.domain.decision import Decision
from threadpost.domain.effects import SetTimer
from threadpost.domain.messages import ReviewSlot, supervisor_rule
from threadpost.domain.thread import items, turns


@supervisor_rule
def review(d: Decision, it: ReviewSlot) -> None:
    in_line, slots, thread = d.state.in_line, d.state.slots, d.state.threads[it.thread]
    was_in_line = in_line.pop(thread.id, None) is not None
    if not thread.has_agent:
        slots.pop(thread.id, None)
    if turns.needs_agent(d, thread):
        in_line[thread.id] = thread.mailbox.oldest_waking()
    while in_line and len(slots) < d.limits.agents:
        first = min(in_line, key=in_line.__getitem__)
        del in_line[first]
        slots[first] = d.state.threads[first]
        d.tell(first, turns.UseSlot())
    if thread.id in in_line and not was_in_line:
        d.then(SetTimer(thread.id, "slot", d.limits.stall_seconds, items.NoSlot()))
    if (short := len(in_line) - sum(t.phase == "stopping" for t in slots.values())) > 0:
        idle = sorted((t for t in slots.values() if t.phase == "ready"), key=lambda t: t.rank)
        for thread in idle[:short]:
            d.tell(thread.id, turns.UseSlot(keep=False))

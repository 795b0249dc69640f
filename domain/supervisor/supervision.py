"""Taking up the journal's work, winding down, and giving up on an actor that keeps failing."""

from dataclasses import dataclass

from threadpost.domain.decision import Decision
from threadpost.domain.messages import Call, ReviewSlot, supervisor_rule
from threadpost.domain.state import State
from threadpost.domain.supervisor import waits
from threadpost.domain.thread import progress, turns

RESTARTS = 5
RESTARTS_WITHIN_SECONDS = 60


@dataclass(slots=True)
class TakeUp:
    """The state has just been read, so the slots and the line for them are worked out again."""

    hub_started: bool


@supervisor_rule
def take_up(d: Decision, it: TakeUp) -> None:
    for thread in d.state.threads.values():
        if (thread.has_agent or thread.mailbox.waking) and d.setting.catalog.runs_process(
            thread.provider
        ):
            if thread.has_agent:
                d.state.slots[thread.id] = thread
            elif not it.hub_started:
                d.tell_supervisor(ReviewSlot(thread.id))
        if thread.wait_until and it.hub_started:
            waits.set_timer(d, thread.id, thread.wait_until, max(thread.wait_until - d.now, 0))


def with_work(state: State) -> list[str]:
    """The threads whose actors may have something to do without being told. Oldest mail first."""
    found = [
        it
        for it in state.threads.values()
        if it.phase != "off" or it.blocked or it.mailbox.waking or it.mailbox.count("failed")
    ]
    found.sort(key=lambda it: it.mailbox.oldest_waking() if it.mailbox.waking else 0)
    return [thread.id for thread in found]


@dataclass(slots=True)
class Resume:
    """A pause of the hub is over."""


@supervisor_rule
def resume(d: Decision, _: Resume) -> None:
    for thread in with_work(d.state):
        d.tell(thread, turns.Advance())


@dataclass(slots=True)
class StopAgents(Call[None]):
    """The hub is about to end."""


@supervisor_rule
def stop_agents(d: Decision, _: StopAgents) -> None:
    for thread in d.state.threads.values():
        if thread.has_agent:
            d.tell(thread.id, progress.WindDown())


@dataclass(slots=True)
class ActorFailed:
    """A thread's actor has raised. The next message for that thread starts a new one."""

    thread: str
    at: float  # On the loop's clock.


@supervisor_rule
def actor_failed(d: Decision, it: ActorFailed) -> None:
    earlier = d.setting.failures.pop(it.thread, [])
    recent = [at for at in earlier if at > it.at - RESTARTS_WITHIN_SECONDS]
    if len(recent) + 1 < RESTARTS:
        d.setting.failures[it.thread] = [*recent, it.at]
    else:
        d.tell(it.thread, progress.GiveUp())

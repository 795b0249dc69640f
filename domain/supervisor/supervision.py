"""Taking up the journal's work, winding down, and giving up on an actor that keeps failing."""

from dataclasses import dataclass

from threadpost.domain.decision import Decision
from threadpost.domain.mailbox import Mailbox
from threadpost.domain.messages import Call, supervisor_rule
from threadpost.domain.supervisor import waits
from threadpost.domain.thread import progress

RESTARTS = 5
RESTARTS_WITHIN_SECONDS = 60


@dataclass(slots=True)
class TakeUp(Call[None]):
    """The state is as the journal has it. After a start of the hub, no run in it goes on."""

    hub_started: bool = False


@supervisor_rule
def take_up(d: Decision, it: TakeUp) -> None:
    for thread in d.state.threads.values():
        if thread.has_agent and d.setting.catalog.runs_process(thread.provider):
            d.state.slots[thread.id] = thread
        if thread.wait_until and it.hub_started:
            waits.set_timer(d, thread.id, thread.wait_until, max(thread.wait_until - d.now, 0))
        if thread.phase != "off" or thread.blocked or _has_work(thread.mailbox):
            d.tell(thread.id, progress.Recover(it.hub_started))


def _has_work(mailbox: Mailbox) -> bool:
    return bool(mailbox.waking or mailbox.count("failed"))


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

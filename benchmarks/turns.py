"""How many turns a lead takes to hear from seven children, after the turn that gave them work.

The children are fake agents. Each finishes only once all is quiet again, so no two reports share a
turn by luck. The real leads talk to a scripted model, and need `make agents`.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from stage import Line, scratch, unstarted_hub

from real_agents.conftest import RealHub
from real_agents.model import DEADLINE_SECONDS, Model, use
from support.fake_agent import do
from support.hub import Hub
from support.waiting import until

CHILDREN = 7
REPORT = "My part is done."

Calls = Sequence[tuple[str, dict[str, Any]]]


class Lead(NamedTuple):
    thread: str
    task: Callable[[Calls], str]  # The message that has it make those tool calls.
    heard: Callable[[], list[str]]  # What its model has read, for each time that it was called.


def fake_lead(hub: Hub) -> Lead:
    thread = hub.new()
    return Lead(
        thread, lambda calls: do(*(["call", *it] for it in calls)), lambda: hub.prompts(thread)
    )


def real_lead(hub: Hub, model: Model, agent: str) -> Lead:
    return Lead(
        hub.new(provider=agent),
        lambda calls: model.cue(*(use(tool, **arguments) for tool, arguments in calls)),
        lambda: [request.text for request in model.requests],
    )


def wakes(
    hub: Hub, lead: Lead, *, wait: bool, report: bool = True, kill: bool = False
) -> list[str]:
    """What the lead read in each of its later turns."""
    children = [hub.new() for _ in range(CHILDREN)]
    calls: list[tuple[str, dict[str, Any]]] = []
    for child in children:
        task = do(["wait", f"gate-{child}"], ["reply" if report else "say", REPORT])
        calls.append(("thread_send", {"threadId": child, "message": task, "notify": True}))
    if wait:
        calls.append(("thread_wait", {"threadIds": children}))

    def settle(thread: str) -> None:
        until(lambda: is_quiet(hub, thread), DEADLINE_SECONDS)

    hub.send(lead.thread, lead.task(calls))
    until(lambda: hub.states(lead.thread) == ["done"], DEADLINE_SECONDS)
    earlier = len(lead.heard())
    for number, child in enumerate(children):
        if kill and number == CHILDREN // 2:
            hub.kill()
            hub.start()
        hub.open_gate(f"gate-{child}")
        settle(child)
        settle(lead.thread)
    heard = lead.heard()[earlier:]
    assert heard and "\n".join(heard).count(REPORT) >= CHILDREN * report, heard
    return heard


def is_quiet(hub: Hub, thread: str) -> bool:
    row = hub.row(thread)
    is_done = set(hub.states(thread)) == {"done"} or "waitsFor" in row
    return is_done and row["status"] in ("idle", "stopped")


def at_most(job: str, heard: list[str], goal: int) -> Line:
    return Line(job, len(heard), "turns", "the fewest", goal, "≤", 1)


async def measure() -> AsyncIterator[Line]:
    reports = f"a lead's turns for {CHILDREN} reports"
    with unstarted_hub() as hub:
        hub.start()
        yield at_most(f"{reports}, with notify", wakes(hub, fake_lead(hub), wait=False), CHILDREN)
        yield at_most(f"{reports}, with thread_wait", wakes(hub, fake_lead(hub), wait=True), 1)
        heard = wakes(hub, fake_lead(hub), wait=True, kill=True)
        yield at_most(f"{reports}, with thread_wait, across a hub kill", heard, 1)

        for wait in (False, True):
            lead = fake_lead(hub)
            known = {row["threadId"] for row in hub.call("list_threads")}
            heard = wakes(hub, lead, wait=wait, report=False)
            children = {row["threadId"] for row in hub.call("list_threads")} - known
            told = sum(child in "\n".join(heard) for child in children)
            how = "thread_wait" if wait else "notify"
            job = f"{CHILDREN} children end without writing, with {how}"
            yield Line(f"{job}: the lead is told of", told, "children", "all", CHILDREN, "≥", 1)
            yield at_most(f"{job}: the lead takes", heard, 1 if wait else CHILDREN)

    for agent in ("claude", "codex"):
        for kill in (False, True):
            with (
                scratch() as folder,
                closing(Model()) as model,
                closing(RealHub(folder, model)) as hub,
            ):
                hub.configure(hub.home.config.read_text()).start()
                heard = wakes(hub, real_lead(hub, model, agent), wait=True, kill=kill)
                how = "with thread_wait, across a hub kill" if kill else "with thread_wait"
                yield at_most(f"{reports}, {how}, as real {agent}", heard, 1)

"""Threadpost against its own kit: random agents, a random operator, and faults.

The simulation checks the promises as it runs. For a longer hunt, pass `--sim-seeds 20000`.
"""

import asyncio
from contextlib import suppress
from functools import partial

import pytest

from threadpost.testkit import Blocked, Refused, TurnFailed, scripts

TIGHT = {
    "mailbox": 3,
    "working": 3,
    "created": 2,
    "agents": 2,
    "idle_seconds": 5,
    "chatter_hops": 4,
    "unattended_messages": 12,
}
CALLS = 40
POISON = "a message that kills its agent"


class Workload:
    def __init__(self, sim):
        self.sim = sim
        self.random = sim.random
        self.calls_left = CALLS
        self.accepted = {}
        self.after, self.seen_by_outsider = None, set()
        self.verbosity = self.random.choice([0, 0, 0.9])
        # Each seed leaves some behaviours out, so that no one of them always hides another.
        self.troubles = [it for it in ("fail", "block", "ask", "hang", "wait") if self.chance(0.5)]
        self.commands = [it for it in COMMANDS if self.chance(0.6)]

    def chance(self, of):
        return self.random.random() < of

    def anyone(self):
        return self.random.choice(self.sim.threads)

    def words(self):
        # Long messages fill a turn, which makes the hub split the mail that waits.
        return f"note {self.random.randrange(10**6)}" + "." * 16_000 * self.chance(self.verbosity)

    async def agent(self, turn):
        await scripts.die(on=POISON)(turn)
        if self.chance(0.5):
            await turn.sleep(self.random.choice([0.01, 0.3, 8]))
        if self.troubles and self.calls_left > 0 and self.chance(0.25):
            await self.get_in_trouble(turn)
        calls = min(self.random.choice([0, 1, 1, 2, 5]), self.calls_left)
        self.calls_left -= calls
        await asyncio.gather(*(self.call(turn, self.anyone()) for _ in range(calls)))

    async def get_in_trouble(self, turn):
        self.calls_left -= 1
        match self.random.choice(self.troubles):
            case "fail":
                self.calls_left += self.chance(0.5)
                raise TurnFailed
            case "block":
                raise Blocked
            case "ask":
                await turn.ask("Run the tests")
            case "hang":
                await turn.sleep(3600)
            case "wait":
                others = [self.anyone().id for _ in range(self.random.randrange(3))]
                with suppress(Refused):
                    await turn.wait(others, self.random.choice([1, 30, 1800]))

    async def call(self, turn, to):
        with suppress(Refused):
            match self.random.randrange(12):
                case 0:
                    await turn.create(self.words(), notify=self.chance(0.5))
                case 1:
                    await turn.list()
                    await turn.read(to)
                case 2 if self.chance(0.3):
                    await turn.archive(to)
                case 3:
                    turn.work()
                case 4 if self.chance(0.3):
                    await turn.send("operator", "Which way?")
                case _:
                    text, options = self.words(), self.options()
                    self.accepted[(await turn.send(to, text, **options)).message_id] = text

    def options(self):
        request_id = f"request {self.random.randrange(10**6)}" if self.chance(0.3) else None
        return {"wake": self.chance(0.8), "notify": self.chance(0.4), "request_id": request_id}

    def act(self):
        """One step of the test's own: as some thread, or as the operator."""
        with suppress(Refused):
            if self.commands and self.chance(0.4):
                self.random.choice(self.commands)(self, self.sim.operator)
            else:
                sender, to, text, options = (
                    self.anyone(),
                    self.anyone(),
                    self.words(),
                    self.options(),
                )
                for _ in range(2 if options["request_id"] else 1):
                    self.accepted[sender.send(to, text, **options).message_id] = text

    def answer(self, operator):
        for pending in operator.pending()[:2]:
            if self.chance(0.4):
                operator.deny(pending, reason=self.random.choice([None, "Not now"]))
            else:
                consent(operator, pending)

    def stop_beside_a_send(self, operator):
        thread = self.anyone()
        self.sim.at_once(lambda: operator.send(thread, self.words()), lambda: operator.stop(thread))

    def poison(self, _):
        sender, to = self.anyone(), self.anyone()
        self.sim.at_once(*(partial(sender.send, to, it) for it in ("before", POISON, "after")))

    def fetch(self, _):
        """The manual's loop, on a line that loses answers."""
        for _ in range(3):
            page = self.sim.find("External").inbox(after=self.after).messages
            if page and self.chance(0.6):
                handled = page[: self.random.randint(1, len(page))]
                self.seen_by_outsider.update(it.message_id for it in handled)
                self.after = handled[-1].sequence

    def let_everything_go_on(self):
        operator = self.sim.operator
        self.calls_left = 0
        for row in operator.list(archived=True, all=True):
            operator.restore(row)
        for _ in range(200):
            if not ((pending := operator.pending()) or operator.release_all()):
                return
            with suppress(Refused):
                if pending and pending[0].kind == "failed":
                    operator.deny(pending[0])
                elif pending:
                    consent(operator, pending[0])
            self.sim.run()
        raise AssertionError(f"This still waits: {pending}")


def consent(operator, pending):
    if pending.kind == "question":
        operator.answer(pending, "That way")
    else:
        operator.approve(pending)


COMMANDS = [
    Workload.stop_beside_a_send,
    Workload.poison,
    Workload.answer,
    Workload.fetch,
    lambda it, operator: operator.send(it.anyone(), f"See #{it.anyone().id}"),
    lambda it, operator: operator.send(it.anyone(), "/compact"),
    lambda it, operator: operator.stop(it.anyone()),
    lambda it, operator: operator.release(it.anyone()),
    lambda it, operator: operator.archive(it.anyone()),
    lambda it, operator: operator.restore(it.anyone()),
    lambda it, operator: operator.set(it.anyone(), permissions="allow", model=""),
    lambda it, _: it.sim.crash(),
]


@pytest.mark.explore(seeds=60, faults=True)
@pytest.mark.parametrize(
    "config",
    [
        pytest.param("default"),
        pytest.param("tight", marks=pytest.mark.hub_config(limits=TIGHT)),
        pytest.param(
            "manual", marks=pytest.mark.hub_config(create="manual", limits={"mailbox": 2})
        ),
    ],
)
def test_every_promise_holds(sim, config):
    sim.allow_holds()
    load = Workload(sim)
    for number in range(3):
        sim.thread(f"Agent {number}", load.agent, steerable=load.chance(0.4))
    sim.thread("Stranger", load.agent, project="other")
    sim.thread("External", external=True)

    for _ in range(25):
        load.act()
        if load.chance(0.6):
            sim.run(seconds=load.random.choice([0.005, 0.05, 1, 20, None]))
    sim.run()
    load.let_everything_go_on()
    sim.run()

    stored = {it.message_id: it.text for it in sim.operator.messages()}
    stored |= {it.message_id: it.text for it in sim.operator.messages(project="other")}
    assert load.accepted.items() <= stored.items()
    confirmed = {it.message_id for it in sim.operator.messages("External") if it.state == "done"}
    assert confirmed <= load.seen_by_outsider
    assert {row.status for row in sim.operator.list(all=True)} <= {"idle", "stopped", "waiting"}

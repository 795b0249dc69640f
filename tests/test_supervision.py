"""Actors that raise are started again, and runs leave nothing behind. These look inside a hub."""

import asyncio
import gc
import os
from contextlib import asynccontextmanager

import psutil
import pykka
import pytest
import uvloop

from support.effort import effort
from support.fake_agent import do
from threadpost.actors.agent_run import AgentRun
from threadpost.actors.deciding import Supervisor, ThreadActor
from threadpost.actors.runtime import LoopActor, Runtime
from threadpost.domain.effects import RunTurn
from threadpost.domain.refusals import Refused
from threadpost.domain.supervisor import creation
from threadpost.domain.supervisor.tools import Send
from threadpost.domain.thread import progress, terminals, turns
from threadpost.domain.thread.commands import Speak
from threadpost.hub import Hub
from threadpost.mcp_surface.surface import SurfaceActor
from threadpost.terminals.process import identity


@pytest.fixture
def inside(unstarted, monkeypatch):
    """Runs the hub in this process."""
    monkeypatch.setenv("FAKE_FOLDER", str(unstarted.fake))

    @asynccontextmanager
    async def run(config="", **functions):
        home, project = unstarted.configure(config).home.path, unstarted.project
        async with Hub(home, project=project, providers=functions, port=0) as hub:
            hub.core.operator = hub.operator
            yield hub.core

    return run


async def new(core, hub, message=None, **options):
    return (await core.operator.new(message, **options))["threadId"]


async def reaches(core, thread, *states):
    async with asyncio.timeout(30):
        while [m["state"] for m in await core.operator.messages(thread)] != [*states]:
            await asyncio.sleep(0.005)


def fail_once(monkeypatch, owner, name, when, after=False):
    real = getattr(owner, name)

    def failing(*arguments, **options):
        if not when(*arguments):
            return real(*arguments, **options)
        monkeypatch.setattr(owner, name, real)
        if after:
            real(*arguments, **options)
        raise RuntimeError("planted")

    monkeypatch.setattr(owner, name, failing)


async def opened_terminal(core, hub):
    place, opening = (
        await core.system.locate(str(hub.project)),
        terminals.Open("claude", None, identity(os.getpid())),
    )
    thread = await core.system.ask(creation.NewTerminal(lambda _: place, None, opening))
    await core.system.ask_thread(thread, terminals.HandOut())
    return thread


def actor_of(thread):
    (ref,) = (
        ref
        for ref in pykka.ActorRegistry.get_by_class(ThreadActor)
        if ref.actor_inbox.actor.address == thread
    )
    return ref


@pytest.mark.parametrize("kind", ["fake", "function", "terminal", "external"])
def test_a_threads_actor_that_raises_is_restarted_alone_with_its_mail(
    inside, unstarted, monkeypatch, kind
):
    gate, seen = asyncio.Event(), []

    async def function(turn):
        await gate.wait()
        seen.extend(message.text for message in turn.messages)

    async def scenario():
        async with inside(function=function) as core:
            is_terminal = kind == "terminal"
            victim = await (
                opened_terminal(core, unstarted)
                if is_terminal
                else new(core, unstarted, provider=kind)
            )
            sibling = await new(core, unstarted, do(["wait", "gate"]))
            await core.operator.send(victim, first := do(["wait", "gate"]))
            pulls = kind in ("terminal", "external")
            await reaches(core, victim, "queued" if pulls else "delivered")
            await reaches(core, sibling, "delivered")
            before = actor_of(victim), actor_of(sibling), core.system.supervisor
            # It raises after it has taken the message into its mailbox.
            fail_once(
                monkeypatch,
                ThreadActor,
                "decide",
                lambda it, _, m: it.address == victim and isinstance(m, Speak),
                after=True,
            )

            with pytest.raises(Refused, match="unavailable"):
                await core.operator.send(victim, "refused")
            assert (await core.operator.send(victim, "second")).sequence == 2

            assert [ref.is_alive() for ref in before] == [False, True, True]
            assert actor_of(victim).is_alive()
            gate.set()
            unstarted.open_gate("gate")
            if pulls:
                seen.extend(
                    it.text for it in (await core.surface.call(victim, "thread_inbox", {})).messages
                )
                await core.surface.call(victim, "thread_inbox", {"after": 2})
            await reaches(core, victim, "done", "done")
            await reaches(core, sibling, "done")
            assert (seen or unstarted.prompts(victim)) == [first, "second"]
            assert len(unstarted.events(sibling, "prompt")) == 1

    uvloop.run(scenario())


def test_the_supervisor_gives_up_on_an_actor_that_keeps_failing_and_says_so(
    inside, unstarted, monkeypatch
):
    real, failures = progress.finish, []

    def finish(d, me, ended):
        failures.append(me.id)
        raise RuntimeError("planted")

    async def scenario():
        async with inside() as core:
            monkeypatch.setattr(progress, "finish", finish)
            thread = await new(core, unstarted, "precious")
            await reaches(core, thread, "held")
            (item,) = await core.operator.pending()
            assert "keeps failing" in item.summary and len(failures) == 5

            monkeypatch.setattr(progress, "finish", real)
            await core.operator.approve(item)
            await reaches(core, thread, "done")

    uvloop.run(scenario())


def test_a_thread_whose_actor_always_fails_keeps_neither_the_hub_nor_a_sibling_down(
    inside, unstarted, monkeypatch
):
    async def scenario():
        async with inside() as core:
            threads = [await new(core, unstarted, do(["wait", "gate"])) for _ in range(2)]
            for thread in threads:
                await reaches(core, thread, "delivered")
        (broken, sound), real = threads, turns.next_batch
        monkeypatch.setattr(
            turns, "next_batch", lambda d, me: real(d, None if me.id == broken else me)
        )
        unstarted.open_gate("gate")
        async with inside() as core:
            await reaches(core, sound, "done")
            await reaches(core, broken, "held")

    uvloop.run(scenario())


def is_bad(message):
    return isinstance(message, Send) and message.message == "bad"


def test_an_agents_actor_that_raises_loses_no_mail_and_disturbs_no_sibling(
    inside, unstarted, monkeypatch
):
    async def scenario():
        async with inside() as core:
            sibling = await new(core, unstarted, do(["wait", "gate"]))
            await reaches(core, sibling, "delivered")
            fail_once(
                monkeypatch,
                AgentRun,
                "on_receive",
                lambda _, m: isinstance(m, RunTurn) and m.thread != sibling,
            )
            victim = await new(core, unstarted, "precious")
            await reaches(core, victim, "done")
            unstarted.open_gate("gate")
            await reaches(core, sibling, "done")
            return victim, sibling

    victim, sibling = uvloop.run(scenario())
    assert len(unstarted.events(victim, "start")) == 2
    assert unstarted.events(victim, "prompt")[0]["text"].endswith("precious")
    assert len(unstarted.events(sibling, "start")) == len(unstarted.events(sibling, "prompt")) == 1


@pytest.mark.parametrize("actor", ["supervisor", "surface"])
def test_a_call_that_fails_its_actor_harms_neither_its_neighbours_nor_a_turn(
    inside, unstarted, monkeypatch, actor
):
    if actor == "supervisor":  # It raises halfway, with the state already changed.
        fail_once(monkeypatch, Supervisor, "decide", lambda *given: is_bad(given[2]), after=True)
    else:
        fail_once(
            monkeypatch,
            SurfaceActor,
            "on_receive",
            lambda _, call: "bad" in call.arguments.values(),
        )

    async def scenario():
        async with inside() as core:
            me = await new(core, unstarted, provider="external")
            agent = await new(core, unstarted, do(["wait", "gate"]))
            await reaches(core, agent, "delivered")
            sends = [
                core.surface.call(me, "thread_send", {"threadId": agent, "message": text})
                for text in ("before", "bad", "after")
            ]
            before, bad, after = await asyncio.gather(*sends, return_exceptions=True)
            assert (before["sequence"], bad.reason, after["sequence"]) == (2, "unavailable", 3)
            unstarted.open_gate("gate")
            await reaches(core, agent, "done", "done", "done")
            return agent

    agent = uvloop.run(scenario())
    assert len(unstarted.events(agent, "start")) == 1
    assert not any("Redelivered" in event["text"] for event in unstarted.events(agent, "prompt"))


def test_many_agent_starts_leave_what_5_leave(inside, unstarted):
    starts = effort(100, 500)

    async def census_after(core, threads, rounds):
        async def cycle(thread):
            for _ in range(rounds):
                await core.operator.send(thread, "hello")
                while (await core.operator.show(thread))["status"] != "stopped":
                    await asyncio.sleep(0.02)

        await asyncio.gather(*map(cycle, threads))
        async with asyncio.timeout(30):
            while await core.system.look(lambda state: len(state.slots)):
                await asyncio.sleep(0.01)
        await core.operator.send(external, "A last commit, which the actors' last words precede.")
        gc.collect()
        me = psutil.Process()
        actors = len(pykka.ActorRegistry.get_all())
        return me.num_fds(), len(me.children(recursive=True)), actors, len(asyncio.all_tasks())

    async def scenario():
        nonlocal external
        async with inside("[limits]\nidle_seconds = 0") as core:
            external = await new(core, unstarted, provider="external")
            threads = [await new(core, unstarted) for _ in range(5)]
            after_five = await census_after(core, threads, 1)
            assert await census_after(core, threads, starts // 5 - 1) == after_five
            return threads

    external = None
    threads = uvloop.run(scenario())
    assert sum(len(unstarted.events(thread, "start")) for thread in threads) == starts


class Echo(LoopActor):
    def on_receive(self, message):
        if isinstance(message, Exception):
            raise message
        return message


def test_pykkas_own_interface_works_on_the_loop():
    """What actors/runtime.py assumes of pykka's private hooks."""

    async def scenario():
        runtime = Runtime()
        echo = Echo.start(runtime)
        assert echo in pykka.ActorRegistry.get_all()
        answers = [echo.ask(number, block=False).result for number in range(200)]
        assert await asyncio.gather(*answers) == list(range(200))
        with pytest.raises(RuntimeError, match="Blocking"):
            echo.ask("blocking")
        with pytest.raises(Refused, match="busy"):
            await echo.ask(Refused("busy", "An answer."), block=False).result
        assert echo.is_alive()
        with pytest.raises(Refused, match="unavailable"):
            await echo.ask(ValueError("A failure."), block=False).result
        assert not echo.is_alive() and echo not in pykka.ActorRegistry.get_all()
        other = Echo.start(runtime)
        stop = other.stop(block=False)
        assert isinstance(stop, pykka.Future) and other.is_alive()
        async with asyncio.timeout(30):
            while other.is_alive():
                await asyncio.sleep(0)
        assert not runtime.actors

    asyncio.run(scenario())

"""What agent frameworks need: anyio, executors, and the tools as plain functions."""

import asyncio
import inspect
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import pytest
from pydantic import TypeAdapter

from support.mcp_client import McpClient
from threadpost.mcp_surface.tools import TOOLS
from threadpost.testkit import Misuse, Simulation, explore, scripts, workers


def run_script(sim, script):
    sim.operator.send(sim.thread("Agent", script), "go")
    sim.run()


def tool(turn, name):
    return next(it for it in turn.tools() if it.__name__ == name)


def test_work_on_threads_comes_in_an_order_that_the_seed_fixes():
    def order(seed):
        done = []

        async def cancelled(number):
            try:
                await anyio.sleep_forever()
            finally:
                done.append(number)

        async def script(turn):
            with ThreadPoolExecutor(1) as pool:
                async with anyio.create_task_group() as group:
                    for number in range(8):
                        group.start_soon(cancelled, number)
                    await asyncio.gather(
                        anyio.to_thread.run_sync(done.append, "anyio"),
                        asyncio.to_thread(done.append, "asyncio"),
                        asyncio.get_running_loop().run_in_executor(pool, done.append, "pool"),
                    )
                    group.cancel_scope.cancel()

        with Simulation(seed) as sim:
            run_script(sim, script)
        assert len(done) == 11
        return tuple(done)

    orders = [order(seed) for seed in range(8)]
    assert orders == [order(seed) for seed in range(8)]
    assert len(set(orders)) > 1


@pytest.mark.explore(seeds=20, faults=True)
def test_work_on_a_thread_may_call_back_and_wait(sim):
    reader = sim.thread("Reader")

    async def script(turn):
        loop = asyncio.get_running_loop()

        async def send(text):
            return await turn.send(reader, text, request_id=text)

        def work():
            assert anyio.from_thread.run(send, "one").sequence == 1
            assert asyncio.run_coroutine_threadsafe(send("two"), loop).result().sequence == 2
            return asyncio.run(asyncio.sleep(0, "three"))

        await send(await anyio.to_thread.run_sync(work))

    run_script(sim, script)
    assert [it.text for it in reader.received] == ["one", "two", "three"]


def test_an_exception_on_a_thread_reaches_the_script(sim):
    async def script(turn):
        await anyio.to_thread.run_sync(int, "no number")

    with pytest.raises(ValueError, match="no number"):
        run_script(sim, script)


def test_plain_scripts_side_by_side_do_not_share_a_loop(sim):
    reader = sim.thread("Reader")

    def script(turn):
        async def work():
            turn.sleep(10)
            assert asyncio.get_event_loop() is asyncio.get_running_loop()
            await tool(turn, "thread_send")(reader.id, "done")

        asyncio.run(work())

    def looks_for_a_loop(turn):
        turn.sleep(5)
        with pytest.raises(RuntimeError, match="no current event loop"):
            asyncio.get_event_loop()

    for each in (script, script, looks_for_a_loop):
        sim.operator.send(sim.thread("Agent", each), "go")
    reader.expect_in_order("done", "done")


def test_time_passes_while_a_script_spins(sim):
    async def script(turn):
        timer = asyncio.create_task(asyncio.sleep(0.2))
        while not timer.done():
            await asyncio.sleep(0)

    run_script(sim, script)
    assert 0.2 < sim.now < 1


async def opens_a_socket(sim):
    with socket.socket() as unconnected:
        asyncio.get_running_loop().add_reader(unconnected, print)


async def starts_its_own_thread(sim):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.get_running_loop().call_soon_threadsafe, print)


async def drives_the_simulation(sim):
    await asyncio.to_thread(sim.run)


async def finds_nobody(sim):
    sim.find("Nobody")


@pytest.mark.parametrize(
    "misuse", [opens_a_socket, starts_its_own_thread, drives_the_simulation, finds_nobody]
)
def test_a_misuse_fails_the_test_even_where_it_is_swallowed(sim, misuse):
    async def script(turn):
        with suppress(BaseException):
            await misuse(sim)

    with pytest.raises(Misuse):
        run_script(sim, script)


def test_a_plain_script_cannot_use_its_turn_on_another_thread(sim):
    def script(turn):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(turn.list)

    with pytest.raises(Misuse, match="another OS thread"):
        run_script(sim, script)


def test_a_swallowed_misuse_fails_a_live_hub_too(live_hub):
    async def script(turn):
        with suppress(Misuse):
            live_hub.run()

    with pytest.raises(Misuse, match="In a script"):
        run_script(live_hub, script)


def test_work_that_waits_for_other_work_fails_and_does_not_hang(sim, monkeypatch):
    monkeypatch.setattr(workers, "STUCK_SECONDS", 0.05)
    event = threading.Event()

    async def script(turn):
        asyncio.get_running_loop().call_later(1, event.set)
        await asyncio.to_thread(event.wait)

    with pytest.raises(Misuse, match="has blocked"):
        run_script(sim, script)
    event.set()


class TestToolsForAModel:
    def test_they_are_those_that_a_model_sees_over_mcp(self, live_hub):
        functions, me = [], live_hub.thread("Me")
        run_script(live_hub, lambda turn: functions.extend(turn.tools()))
        over_the_wire = McpClient(me.id, me.url, me.token).request("tools/list")
        listed = {it["name"]: it for it in over_the_wire["tools"]}

        assert {it.__name__ for it in functions} == listed.keys() - {"thread_inbox"}
        for function in functions:
            over_mcp, ours = listed[function.__name__], TypeAdapter(function).json_schema()
            theirs = over_mcp["inputSchema"]
            theirs["properties"].pop("requestId", None)
            assert inspect.iscoroutinefunction(function)
            # An external thread is told to fetch its mail, where others are woken by it.
            if not TOOLS[function.__name__].for_external:
                assert function.__doc__ == over_mcp["description"]
            assert ours.get("required") == theirs.get("required")
            assert {name: it.get("description") for name, it in ours["properties"].items()} == {
                name: it.get("description") for name, it in theirs["properties"].items()
            }

    def test_a_refusal_goes_to_the_model(self, sim):
        results = []

        async def script(turn):
            results.append(await tool(turn, "thread_send")("thread_nobody", "hello"))

        run_script(sim, script)
        assert json.loads(*results)["reason"] == "missing"

    def test_a_repeat_in_other_words_is_not_sent_and_the_model_is_told(self, sim):
        reader, results = sim.thread("Reader"), []

        async def script(turn):
            results.append(await tool(turn, "thread_send")(reader.id, f"try {len(results)}"))
            await turn.sleep(10)

        sim.operator.send(sim.thread("Agent", script), "go")
        reader.expect("try 0")
        sim.crash()
        reader.expect_nothing()
        assert "An earlier try of this turn" in json.loads(results[1])["detail"]

    def test_equal_words_are_sent_as_often_as_the_model_sends_them(self, sim):
        reader = sim.thread("Reader")

        async def script(turn):
            for _ in range(2):
                await tool(turn, "thread_send")(threadId=reader.id, message="ok", wake=None)

        run_script(sim, script)
        sim.operator.send("Agent", "again")
        sim.run()
        assert len(reader.received) == 4

    def test_mail_that_is_repeated_in_smaller_turns_is_still_answered_once(self, sim):
        turns = []

        async def script(turn):
            turns.append([it.text for it in turn.messages])
            for message in turn.messages:
                await tool(turn, "thread_send")(message.sender, message.text)
            if len(turn.messages) > 1:
                await scripts.die()(turn)

        author, echo = sim.thread("Author"), sim.thread("Echo", script)
        for text in "abc":
            author.send(echo, text, wake=text == "c")
        author.expect_in_order(*"abc")
        author.expect_nothing()
        assert (turns[0], turns[-1]) == (["a", "b", "c"], ["c"])

    def test_under_faults_each_answer_comes_once_though_the_framework_swallows_errors(self):
        async def script(turn):
            for message in turn.messages:
                with suppress(Exception):
                    await tool(turn, "thread_send")(message.sender, message.text)

        def scenario(sim):
            author, echo = sim.thread("Author"), sim.thread("Echo", script)
            for number in "1234":
                author.send(echo, number, wake=number in "34")
            author.expect_in_order(*"1234")
            author.expect_nothing()

        explore(scenario, seeds=60, faults=True)

import asyncio
import threading

import pytest

from support.mcp_client import McpClient
from threadpost.cli.client import Client
from threadpost.hub import Blocked, Hub, Refused, TurnFailed
from threadpost.hub.home import Home

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def open_hub(tmp_path):
    return lambda **options: Hub(tmp_path / "home", project=tmp_path, **options)


async def echo(turn):
    for message in turn.messages:
        await turn.send(message.sender, f"{message.text} {message.redelivered}")


async def pair(hub, provider):
    me = await hub.tools(await hub.operator.new(title="Me", provider="external"))
    return me, await hub.operator.new(title="Worker", provider=provider)


async def mail(hub, thread):
    await hub.wait_until_idle()
    return [it.text for it in await hub.operator.messages(thread)]


async def test_a_turn_that_closing_cut_short_is_run_by_the_next_hub(open_hub):
    began = asyncio.Event()

    async def hang(turn):
        began.set()
        await asyncio.Future()

    async with open_hub(providers={"worker": hang}) as hub:
        me, worker = await pair(hub, "worker")
        await me.send(worker, "hello")
        await began.wait()
    async with open_hub(providers={"worker": echo}) as hub:
        assert await mail(hub, "Me") == ["hello True"]


async def test_a_plain_function_may_block(open_hub):
    go = threading.Event()

    def blocks(turn):
        assert go.wait(30)
        turn.send(turn.messages[0].sender, "done")

    async with open_hub(providers={"blocks": blocks, "echo": echo}) as hub:
        me, worker = await pair(hub, "blocks")
        await me.send(worker, "hello")
        assert (await me.list()).threads[0].status == "working"
        go.set()
        assert await mail(hub, me) == ["done"]


async def test_a_stop_reaches_a_plain_function_in_its_next_call(open_hub):
    began, ended = threading.Event(), threading.Event()

    def sleeps(turn):
        began.set()
        try:
            turn.sleep(3600)
        finally:
            ended.set()

    async with open_hub(providers={"sleeps": sleeps}) as hub:
        worker = await hub.operator.new("go", provider="sleeps")
        assert await asyncio.to_thread(began.wait, 30)
        await hub.operator.stop(worker)
        await hub.operator.release(worker)
        await hub.wait_until_idle()
        assert ended.is_set()
        assert (await hub.operator.show(worker)).last_turn == "cancelled"


async def test_an_exception_is_reported_and_the_turn_is_tried_again(open_hub):
    errors = []

    async def flaky(turn):
        if not errors:
            raise ValueError("not yet")
        return "fine"

    async with open_hub(providers={"flaky": flaky}, on_error=lambda *it: errors.append(it)) as hub:
        worker = await hub.operator.new("go", provider="flaky")
        await hub.wait_until_idle()
        _, note, said = await hub.operator.read(worker)
    assert [(thread, str(error)) for thread, error in errors] == [(worker.thread_id, "not yet")]
    assert "ValueError: not yet" in note.text
    assert (said.role, said.text) == ("agent", "fine")


async def test_with_a_port_it_serves_mcp_and_the_operator(open_hub, tmp_path):
    async with open_hub(providers={"echo": echo}, port=0) as hub:
        me, worker = await pair(hub, "echo")
        client = McpClient(me.thread_id, hub.url, await hub.operator.token(me))
        await asyncio.to_thread(client.send, worker.thread_id, "hello")
        assert await mail(hub, me) == ["hello False"]

        await asyncio.to_thread(Client(Home(tmp_path / "home").address()).call, "shutdown")
        await asyncio.wait_for(hub.wait_for_shutdown(), 30)


async def test_mistakes_are_named(open_hub):
    with pytest.raises(Refused, match=r"`limits\.mailbox`"):
        open_hub(config={"limits": {"mailbox": 0}})
    with pytest.raises(TypeError, match="one argument"):
        open_hub(providers={"bad": lambda: None})
    async with open_hub() as hub:
        with pytest.raises(Refused, match="already runs"):
            await open_hub().__aenter__()
        with pytest.raises(RuntimeError, match="port=0"):
            _ = hub.url
    with pytest.raises(RuntimeError, match="not running"):
        await hub.operator.list()


@pytest.mark.parametrize("value", [OSError("no quota"), b"no quota", ["no quota \ud800"]])
@pytest.mark.parametrize("ending", [TurnFailed, Blocked])
async def test_any_value_that_ends_a_turn_becomes_text(open_hub, ending, value):
    async def ends(turn):
        turn.say(value)
        turn.work(value)
        raise ending(value)

    async with open_hub(providers={"ends": ends, "echo": echo}) as hub:
        me, bystander = await pair(hub, "echo")
        worker = await hub.operator.new("go", provider="ends")
        async with asyncio.timeout(30):
            while not (notes := [it for it in await hub.operator.read(worker) if it.role == "hub"]):
                await asyncio.sleep(0.01)
        assert "no quota" in notes[0].text

        await hub.operator.stop(worker)
        await me.send(bystander, "hello")
        assert await mail(hub, me) == ["hello False"]


async def test_a_thread_is_found_by_its_title_or_else_made_once(open_hub):
    async with open_hub(providers={"echo": echo}) as hub:
        rows = await asyncio.gather(*(hub.thread(" Worker ", provider="echo") for _ in range(5)))
        (worker,) = {row.thread_id for row in rows}
        await (await hub.tools(worker)).create("task", title="Worker")
        await hub.operator.stop_all()
    async with open_hub(providers={"echo": echo}) as hub:
        assert (await hub.thread("Worker", provider="echo")).thread_id == worker
        with pytest.raises(Refused, match="blank"):
            await hub.thread(" ")


async def asks(turn):
    return "yes" if await turn.ask("git push") else "no"


async def test_a_python_function_hears_what_waits_and_may_answer_it(open_hub):
    answered = asyncio.Queue()

    async def on_pending(alert):
        if alert.kind == "permission":
            answered.put_nowait(await hub.operator.approve(alert.pending_id))

    async with open_hub(providers={"asks": asks}, on_pending=on_pending) as hub:
        worker = await hub.operator.new("go", provider="asks")
        assert (await asyncio.wait_for(answered.get(), 30)).summary == "git push"
        assert await hub.wait_until_idle() == []
        assert (await hub.operator.read(worker))[-1].text == "yes"


async def test_functions_that_loop_are_held_and_the_program_is_told(open_hub, caplog):
    async with open_hub(providers={"echo": echo}) as hub:
        one, other = [await hub.thread(title, provider="echo") for title in "AB"]
        await (await hub.tools(one)).send(other, "hello")
        assert [it.kind for it in await hub.wait_until_idle()] == ["held"]
    assert "limits.chatter_hops" in caplog.text


async def test_the_programs_own_requests_are_no_runaway(open_hub):
    limits = {"unattended_messages": 5, "chatter_hops": 3}
    async with open_hub(providers={"echo": echo}, config={"limits": limits}) as hub:
        me, worker = await pair(hub, "echo")
        for number in range(20):
            await me.send(worker, str(number))
            (reply,) = (await me.inbox(after=number, wait_seconds=30)).messages
            assert reply.body == f"{number} False"
        assert await hub.wait_until_idle() == []


async def test_a_function_that_runs_as_the_hub_opens_has_its_state_and_the_operator(open_hub):
    began, errors = asyncio.Event(), []

    async def first(turn):
        if turn.state:
            began.set()
            await asyncio.Future()
        turn.state["word"] = "kept"

    async def second(turn):
        return f"{turn.state['word']} {len(await hub.operator.list())}"

    async with open_hub(providers={"worker": first}) as hub:
        worker = await hub.operator.new("one", provider="worker")
        await hub.wait_until_idle()
        await hub.operator.send(worker, "two")
        await began.wait()
    hub = open_hub(providers={"worker": second}, port=0, on_error=lambda *it: errors.append(it))
    async with hub:
        assert (await hub.operator.wait(worker, timeout=30)).answer == "kept 1"
    assert errors == []

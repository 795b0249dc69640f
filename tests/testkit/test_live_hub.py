import asyncio
import re
import sys

import pytest

from support import fake_agent
from support.mcp_client import McpClient
from support.waiting import until
from threadpost.testkit import LiveHub, Misuse, NeverSettles, Refused, scripts


def client(thread):
    return McpClient(thread.id, thread.url, thread.token)


def test_each_token_is_its_own_thread_and_scripts_answer(live_hub):
    def shout(turn):
        for message in turn.messages:
            turn.send(message.sender, message.text.upper())

    one, other = live_hub.thread("One"), live_hub.thread("Other")
    shouter = live_hub.thread("Shouter", shout)
    client(one).send(shouter, "one")
    client(other).send(shouter, "other")
    live_hub.run()

    assert "\nONE\n" in client(one).inbox()[0]["text"]
    other.expect("OTHER", sender=shouter)
    other.expect_nothing()
    with pytest.raises(Refused, match="other_project"):
        client(live_hub.thread("Outsider", project="other")).send(one)
    with pytest.raises(Misuse, match="no token"):
        _ = shouter.token


def test_a_clients_new_thread_runs_no_real_agent(live_hub):
    created = client(live_hub.thread("Me")).call("thread_create", message="task")
    assert live_hub.find(created["threadId"]).row.provider == "recorder"


def test_a_scripts_exception_reaches_the_test(live_hub):
    me = live_hub.thread("Me")
    client(me).send(live_hub.thread("Broken", lambda turn: 1 / 0))
    with pytest.raises(ZeroDivisionError, match="Broken"):
        me.expect("an answer")


def test_a_hanging_script_times_out_and_does_not_keep_the_hub_open():
    with LiveHub(timeout=0.05) as hub:
        hub.operator.send(hub.thread("Stuck", scripts.hang()), "go")
        with pytest.raises(NeverSettles, match="Stuck"):
            hub.run()
    assert not hub.home.exists()
    with pytest.raises(Misuse, match="is closed"):
        hub.thread("Late")


def test_a_restart_keeps_the_address_the_tokens_and_the_mail(live_hub):
    me, echo = live_hub.thread("Me"), live_hub.thread("Echo", scripts.reply(lambda it: it.text))
    mine = client(me)
    mine.send(echo, "before")
    live_hub.restart()
    mine.send(echo, "after")
    me.expect_in_order("before", "after")
    assert len(mine.inbox()) == 2


DIES = "import sys; print('KeyError: MY_API_KEY', file=sys.stderr); sys.exit(7)"


def test_a_users_own_agent_runs_and_a_failure_shows_how_it_ended(tmp_path):
    agents = {
        "mine": {
            "command": [sys.executable, fake_agent.__file__],
            "env": {"FAKE_FOLDER": str(tmp_path)},
        },
        "broken": {"command": [sys.executable, "-c", DIES]},
    }
    with (
        pytest.raises(AssertionError) as failure,
        LiveHub({"providers": agents}, timeout=30) as hub,
    ):
        me, mine = hub.thread("Me"), hub.thread("Mine", provider="mine")
        me.send(mine, "hello", notify=True)
        me.expect(re.compile("completed"), sender="hub")

        me.send(hub.thread("Broken", provider="broken"), "hello")
        until(lambda: any(it.role == "hub" for it in hub.operator.read("Broken")))
        me.expect("an answer", within=0)
    assert failure.match(r"(?s)expected 'an answer'.*Broken: [^\n]*status 7.*KeyError: MY_API_KEY")


def test_an_async_test_can_wait_while_its_own_tasks_go_on(live_hub):
    me, other = live_hub.thread("Me"), live_hub.thread("Other")

    async def send():
        other.send(me, "from the test's own loop")

    async def test():
        await asyncio.gather(me.expect_async("from the test's own loop"), send())
        await live_hub.restart_async()
        await live_hub.run_async()
        await me.expect_nothing_async()
        with pytest.raises(AssertionError, match="expected 'more'"):
            await me.expect_in_order_async("more", within=0)

    asyncio.run(test())

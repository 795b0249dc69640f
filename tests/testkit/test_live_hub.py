import pytest

from support.mcp_client import McpClient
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

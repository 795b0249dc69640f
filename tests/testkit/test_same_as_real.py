"""The same scripts on a simulated and on a real hub: what passes on one must pass on the other."""

import asyncio
import json
from contextlib import suppress
from contextvars import ContextVar

import pytest

from threadpost.testkit import Blocked, TurnFailed, scripts


@pytest.fixture(params=["sim", "live_hub"])
def hub(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ask(hub):
    """Sends a text to a thread with this script. Returns the sender and that thread."""

    def ask(script, text="go", **options):
        me, thread = hub.thread("Me"), hub.thread("Scripted", script, **options)
        me.send(thread, text)
        return me, thread

    return ask


def restart(hub):
    hub.crash() if hasattr(hub, "crash") else hub.restart()


async def count(turn):
    for kept in (turn.state, turn.memory):
        kept["count"] = kept.get("count", 0) + 1
    await turn.send(turn.messages[0].sender, f"{turn.state['count']} {turn.memory['count']}")


def count_plainly(turn):
    turn.state = {"count": turn.state.get("count", 0) + 1}
    turn.memory["count"] = turn.memory.get("count", 0) + 1
    turn.send(turn.messages[0].sender, f"{turn.state['count']} {turn.memory['count']}")


@pytest.mark.parametrize("script", [count, count_plainly])
def test_state_outlasts_the_hub_and_memory_does_not(hub, ask, script):
    me, thread = ask(script)
    hub.run()
    me.send(thread, "again")
    hub.run()
    restart(hub)
    me.send(thread, "once more")
    me.expect_in_order("1 1", "2 2", "3 1")


@pytest.mark.parametrize("ending", [TurnFailed, Blocked])
def test_a_turn_that_is_run_again_starts_from_the_same_state(ask, ending):
    async def script(turn):
        await count(turn)
        if turn.memory["count"] == 1:
            raise ending

    me, _ = ask(script)
    me.expect_in_order("1 1", "1 2")


def test_a_restart_rolls_state_back_and_marks_the_repeat(hub, ask):
    async def script(turn):
        await count(turn)
        if not turn.messages[0].redelivered:
            await asyncio.Future()

    me, _ = ask(script)
    me.expect("1 1")
    restart(hub)
    me.expect("1 1")
    me.expect_nothing()


def test_a_stopped_turn_is_not_run_again_and_so_keeps_its_state(hub, ask):
    async def script(turn):
        await count(turn)
        await turn.sleep(3600)

    me, thread = ask(script)
    me.expect("1 1")
    hub.operator.stop(thread)
    hub.operator.release(thread)
    me.send(thread, "again")
    me.expect("2 2")


@pytest.mark.parametrize(
    ("state", "error", "words"),
    [
        ({"seen": [{"a"}]}, TypeError, r"turn.state\['seen'\]\[0\]` is a set"),
        ({"pair": (1, 2)}, TypeError, "is a tuple"),
        ({1: "one"}, TypeError, "has the key 1"),
        ([], TypeError, "must be a dict"),
        ({"log": "x" * 4_000_000}, ValueError, "may take 4,000,000"),
    ],
)
def test_state_that_would_not_come_back_the_same_is_refused(hub, ask, state, error, words):
    with pytest.raises(error, match=words):
        ask(lambda turn: setattr(turn, "state", state))
        hub.run()


def test_a_stopped_plain_function_can_make_no_more_calls(hub, ask):
    def stubborn(turn):
        for call in (
            lambda: turn.send(turn.messages[0].sender, "began"),
            lambda: turn.sleep(3600),
            lambda: turn.send(turn.messages[0].sender, "after the stop"),
        ):
            with suppress(asyncio.CancelledError):
                call()

    me, thread = ask(stubborn)
    me.expect("began")
    hub.operator.stop(thread)
    hub.operator.release(thread)
    me.expect_nothing()
    assert thread.row.last_turn == "cancelled"


def test_a_plain_function_has_no_loop_and_may_start_one(hub, ask):
    greeting = ContextVar("greeting")

    def script(turn):
        with pytest.raises(RuntimeError, match="no running event loop"):
            asyncio.get_running_loop()
        greeting.set("hello")
        (send,) = [it for it in turn.tools() if it.__name__ == "thread_send"]
        receipt = asyncio.run(send(turn.messages[0].sender, greeting.get()))
        assert json.loads(receipt)["accepted"]

    me, _ = ask(script)
    me.expect("hello")
    hub.run()


def test_a_message_that_kills_its_agent_fails(hub, ask):
    me, thread = ask(scripts.die("poison", then=scripts.reply("ok")), "poison")
    assert me.expect(sender="hub").notice.thread_id == thread.id
    me.send(thread, "water")
    me.expect("ok")
    assert hub.operator.messages(thread)[0].state == "failed"


def test_ready_made_scripts_go_on_where_they_were(hub, ask):
    me, thread = ask(scripts.sequence("one", "two"))
    hub.run()
    restart(hub)
    me.send(thread, "again")
    me.expect_in_order("one", "two")


def test_a_wait_gathers_the_answers_into_one_turn(hub, ask):
    hub.provider("worker", scripts.reply(lambda it: it.text, after=0.05))

    async def lead(turn):
        if boss := turn.state.get("boss"):
            heard = [it.notice.outcome if it.notice else it.text for it in turn.messages]
            await turn.send(boss, " ".join(sorted(heard)))
        else:
            turn.state["boss"] = turn.messages[0].sender
            workers = [await turn.create(it, provider="worker") for it in "ab"]
            assert (await turn.wait(workers)).waiting

    me, _ = ask(lead)
    me.expect("a b wait_ended")


def test_a_wait_for_one_thread_can_time_out(hub, ask):
    stuck = hub.thread("Stuck", scripts.hang())
    hub.operator.send(stuck, "go")

    def script(turn):
        if not turn.messages[0].notice:
            turn.wait(stuck.id, seconds=0.1)

    _, thread = ask(script)
    assert thread.expect(sender="hub").notice == (None, "timeout")


def test_a_child_that_ends_in_silence_is_reported_and_the_inbox_waits_for_that(hub):
    hub.provider("silent", scripts.sequence())
    me = hub.thread("Me", external=True)
    child = me.create("task", provider="silent")

    (fetched,) = me.inbox(wait_seconds=30).messages

    assert fetched.notice == (child.thread_id, "completed")
    assert fetched.body == me.expect(sender="hub").text != fetched.text


def test_a_question_for_the_operator_is_answered_as_mail(hub, ask):
    async def script(turn):
        if turn.messages[0].text == "go":
            await turn.send("operator", "Which database?")

    _, thread = ask(script)
    hub.run()
    hub.operator.answer(*hub.operator.pending(), "SQLite")
    assert "SQLite" in thread.expect(sender="operator").text

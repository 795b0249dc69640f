"""Mail ends in the right state, and whatever is stuck waits for the operator as an item."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing

import pytest

from support.fake_agent import do
from support.waiting import until
from threadpost.hub import Hub
from threadpost.testkit import Blocked, Refused, TurnFailed, scripts


def states(sim, thread):
    return [message.state for message in sim.operator.messages(thread)]


def kinds(sim):
    return [item.kind for item in sim.operator.pending()]


def test_denied_mail_is_final(sim):
    sender, thread = sim.thread("Sender"), sim.thread("Thread")
    sim.operator.stop(thread)
    sender.send(thread, "unwanted")
    sim.operator.deny(sim.operator.pending()[0], reason="Not today")
    assert "Not today" in sender.expect(sender="hub").text

    sim.crash()
    sim.operator.stop_all()
    sim.operator.release_all()
    sim.operator.release(thread)

    thread.expect_nothing()
    assert states(sim, thread) == ["denied"]


@pytest.mark.parametrize(("answer", "state"), [("approve", "done"), ("deny", "denied")])
def test_failed_mail_is_an_item_with_its_cause_and_can_be_tried_or_given_up(sim, answer, state):
    thread = sim.thread("Thread", scripts.fail(3))
    sim.operator.send(thread, "task")
    sim.run()
    (item,) = sim.operator.pending()
    assert item.kind == "failed" and "scripted failure 3" in item.detail

    getattr(sim.operator, answer)(item)
    sim.run()
    sim.operator.release(thread)
    sim.run()

    assert (states(sim, thread), kinds(sim)) == ([state], [])


def test_a_stop_beside_a_send_holds_the_mail_that_no_function_saw(tmp_path):
    seen = []

    async def record(turn):
        seen.extend((message.text, message.redelivered) for message in turn.messages)

    async def scenario():
        async with Hub(tmp_path / "home", project=tmp_path, providers={"it": record}) as hub:
            operator = hub.operator
            thread = await operator.new("first", provider="it")
            await hub.wait_until_idle()
            await asyncio.gather(operator.send(thread, "second"), operator.stop(thread))
            await operator.release(thread)
            await hub.wait_until_idle()

    asyncio.run(scenario())
    assert seen == [("first", False), ("second", False)]


@pytest.mark.explore(seeds=20)
def test_only_the_message_that_kills_its_agent_fails(sim):
    sender, thread = sim.thread("Sender"), sim.thread("Thread", scripts.die(on="poison"))
    sim.operator.stop(thread)
    for text in ("before", "poison", "after"):
        sender.send(thread, text)
    for _ in ("released from the stop", "released from its failure"):
        sim.operator.release(thread)
        sim.run()
        assert states(sim, thread) == ["done", "failed", "done"]


def test_mail_that_comes_out_of_order_cannot_be_confirmed_unseen(unstarted):
    """Only a journal of format 1 has failed mail for a client, so this makes some."""
    hub = unstarted.configure().start()
    client, sender = hub.external(), hub.external()
    hub.call("stop", thread=client.id)
    sender.send(client, "one")
    hub.call("deny", id=hub.wait_for_pending()["id"])
    hub.shutdown()
    with closing(sqlite3.connect(hub.home.journal)) as journal, journal:
        journal.execute("UPDATE mailbox SET state = 'failed', tries = 3 WHERE state = 'denied'")
    hub.start()

    def fetch(after):
        page = client.inbox(after=after)
        return [(it["sequence"], re.search(r">\n(\w+)\n</", it["text"])[1]) for it in page]

    sender.send(client, "two")
    assert fetch(0) == [(2, "two")]
    hub.call("release", thread=client.id)
    sender.send(client, "three")
    assert fetch(2) == [(3, "one"), (4, "three")]
    assert fetch(2) == [(3, "one"), (4, "three")], "The first answer was lost"
    assert fetch(4) == []
    assert hub.states(client.id) == ["done"] * 3
    assert sender.send(client, "four")["sequence"] == fetch(4)[0][0] == 5


def test_a_page_of_mail_or_of_a_transcript_fits_the_strictest_agent(hub):
    client, sender = hub.external(), hub.external()
    texts = ["x" * 14_600, "x" * 14_600, '"\n' * 2000, "語" * 4000, "語" * 4000]
    for text in texts:
        sender.send(client, text)
    hub.call("grant", reader=sender.id, thread=client.id)

    def size(who, tool, **arguments):
        result = who.request("tools/call", {"name": tool, "arguments": arguments})
        return len(json.dumps(result, ensure_ascii=False).encode()), result["structuredContent"]

    after, fetched = None, []
    while len(fetched) < len(texts):
        length, page = size(client, "thread_inbox", after=after)
        assert length < 40_000
        fetched += page["messages"]
        after = fetched[-1]["sequence"]
    assert all(text in it["text"] for text, it in zip(texts, fetched, strict=True))
    page = {"nextCursor": ""}
    while "nextCursor" in page:
        length, page = size(sender, "thread_read", threadId=client.id, cursor=page["nextCursor"])
        assert length < 40_000

    hub.send(client.id, "語" * 200_000)
    assert client.inbox(after=after)[0]["text"] == "語" * 200_000


@pytest.mark.hub_config(limits={"mailbox": 3})
def test_a_mailbox_that_is_full_of_quiet_notes_can_still_be_woken(sim):
    sender, thread = sim.thread("Sender"), sim.thread("Thread", scripts.hang())
    for _ in range(3):
        sender.send(thread, "note", wake=False)
    with pytest.raises(Refused, match=r"mailbox_full: .* `wake` true"):
        sender.send(thread, "note", wake=False)

    sender.send(thread, "wake up")

    thread.expect("wake up")


def test_a_sibling_cannot_archive_a_blocked_thread_or_one_with_the_operators_mail(sim):
    sibling, client = sim.thread("Sibling"), sim.thread("Client", external=True)
    blocked = sim.thread("Blocked", scripts.usage_limit(3600))
    sibling.send(blocked, "task")
    sim.operator.send(client, "task")
    sim.run(seconds=10)
    for thread in (blocked, client):
        with pytest.raises(Refused, match="busy"):
            sibling.archive(thread)

    sim.operator.archive(blocked)

    assert sibling.expect(sender="hub").notice == (blocked.id, "archived")


def test_a_blocked_thread_is_one_item_which_can_be_tried_now_or_given_up(sim):
    sender, thread = sim.thread("Sender"), sim.thread("Thread", scripts.usage_limit(10**6))
    sender.send(thread, "task", notify=True)
    sim.run(seconds=29)
    (item,) = sim.operator.pending()
    assert (item.kind, sender.received) == ("blocked", [])
    sim.run(seconds=3000)
    assert [it.notice for it in sender.received] == [(thread.id, "blocked")]

    tries = len(thread.deliveries)
    sim.operator.approve(item)
    sim.run(seconds=0.3)
    assert len(thread.deliveries) == tries + 1
    assert [it.id for it in sim.operator.pending()] == [item.id]

    sim.operator.deny(item)
    sim.run()
    assert (states(sim, thread), kinds(sim), thread.status) == (["denied"], [], "stopped")
    assert sender.received[-1].notice == (thread.id, "denied")


@pytest.mark.hub_config(limits={"agents": 2})
def test_children_whose_polling_parents_hold_every_slot_are_stalled(sim):
    async def parent(turn):
        child = await turn.create("work", provider="child")
        while any(
            it.thread_id == child.thread_id and it.queued for it in (await turn.list()).threads
        ):
            turn.work("sleep 60")
            await turn.sleep(60)

    sim.provider("child", scripts.reply("done"))
    parents = [sim.thread(f"Parent {number}", parent) for number in range(2)]
    for it in parents:
        sim.operator.send(it, "go")
    sim.run(seconds=890)
    assert kinds(sim) == []
    sim.run(seconds=20)
    first, second = sim.operator.pending()
    assert first.kind == second.kind == "stalled" and "free agent" in first.summary

    sim.operator.approve(first)
    sim.operator.deny(second)
    assert kinds(sim) == ["held"]
    sim.run(seconds=901)
    assert kinds(sim) == ["held", "stalled"]


def test_a_silent_turn_is_stalled_until_it_speaks_or_is_let_go_on(sim):
    async def slow(turn):
        await turn.sleep(1000)
        turn.say("Still here")
        await turn.sleep(10_000)

    thread = sim.thread("Thread", slow)
    sim.operator.send(thread, "go")
    for seconds, expected in ((950, ["stalled"]), (100, []), (900, ["stalled"])):
        sim.run(seconds=seconds)
        assert (kinds(sim), thread.status) == (expected, "working")
    sim.operator.approve(sim.operator.pending()[0])
    sim.run(seconds=899)
    assert kinds(sim) == []
    sim.run(seconds=2)
    sim.operator.deny(sim.operator.pending()[0])
    sim.run()
    assert (kinds(sim), thread.row.last_turn) == (["held"], "cancelled")


def test_an_error_after_a_long_usage_limit_is_tried_again_in_seconds(sim):
    async def limited_then_flaky(turn):
        if turn.now < 3000:
            raise Blocked
        turn.say("Back again")
        await turn.sleep(1)
        if not turn.memory.setdefault("failed", False):
            turn.memory["failed"] = True
            raise TurnFailed

    thread = sim.thread("Thread", limited_then_flaky)
    sim.operator.send(thread, "task")
    sim.run(seconds=3000)
    sim.operator.release(thread)
    sim.run(seconds=5)
    assert states(sim, thread) == ["done"]


def test_the_default_model_that_is_set_during_a_turn_holds_from_the_next(hub):
    agent = hub.new(do(["wait", "gate"]), model="large")
    hub.prompts(agent, 1)
    hub.call("set", thread=agent, model="")
    hub.send(agent, "next")
    hub.open_gate("gate")
    hub.prompts(agent, 2)
    first, second = hub.events(agent, "prompt")
    assert first["pid"] != second["pid"]
    assert [event["pid"] for event in hub.events(agent, "model")] == [first["pid"]]


def test_a_turn_does_not_go_on_with_wider_permissions_than_its_row(hub):
    agent = hub.new(do(["wait", "gate"], ["ask", "make"]), permissions="allow")
    hub.prompts(agent, 1)
    hub.call("set", thread=agent, permissions="ask")
    assert "Redelivered" in hub.prompts(agent, 2)[1]
    hub.open_gate("gate")
    until(lambda: [item["kind"] for item in hub.call("pending")] == ["permission"])


@pytest.mark.hub_config(default_permissions="allow")
@pytest.mark.parametrize("level", ["ask", "workspace", "allow"])
def test_a_child_is_never_wider_than_its_creator(sim, level):
    for external in (False, True):
        creator = sim.thread("Creator", external=external, permissions=level)
        assert sim.find(creator.create("task")).row.permissions == level


def test_a_rest_ends_when_its_blocked_mail_is_denied(sim):
    sender, thread = sim.thread("Sender"), sim.thread("Thread", scripts.usage_limit(3000))
    sender.send(thread, "old")
    sim.run(seconds=2999)
    sim.operator.stop(thread)
    sim.operator.deny(sim.operator.pending()[0])
    sim.run(seconds=2)
    sender.send(thread, "new")
    thread.expect("new", within=1)


def test_an_agent_that_says_its_usage_limit_aloud_is_one_item_all_night(sim):
    async def limited(turn):
        turn.say("You have reached your limit.")
        await turn.sleep(1)
        raise Blocked

    sim.operator.send(sim.thread("Thread", limited), "task")
    sim.run(seconds=8 * 3600)
    assert [event.kind for event in sim.trace].count("pending") == 1

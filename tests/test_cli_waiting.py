"""`wait` and `--wait`, for scripts, and what `list` says of the work afterwards."""

import asyncio
import json
import re
import shlex

import pytest

from support.fake_agent import do
from support.waiting import until
from threadpost.hub import Hub


def a_lead_with_a_slow_child():
    report = do(["wait", "gate"], ["reply", do(["say", "All done."])])
    return do(["call", "thread_create", {"message": report, "title": "Child"}], ["say", "Started."])


def test_it_waits_for_the_whole_team_and_on_pending_hears_of_that_once(unstarted):
    hub, heard = unstarted, unstarted.folder / "heard"
    tell = ["sh", "-c", f'echo "$1" >> {shlex.quote(str(heard))}', "-"]
    hub.configure(f"on_pending = {json.dumps(tell)}").start()
    with hub.spawned("new", "--title", "Lead", "--wait", a_lead_with_a_slow_child()) as waiter:
        lead = re.search(r"thread_\w+", waiter.stderr.readline())[0]
        hub.wait_for(lead, "idle")
        early = hub.run("wait", "Lead", "--timeout", "0.1", "--json")
        assert early.returncode == 124 and json.loads(early.stdout)["outcome"] == "timeout"
        assert hub.run("wait", "--timeout", "0").returncode == 124
        assert waiter.poll() is None and not heard.exists()
        hub.open_gate("gate")
        assert (waiter.stdout.read(), waiter.wait()) == ("All done.\n", 0)
    assert hub.cli("wait")["outcome"] == "finished"
    until(lambda: heard.exists() and heard.read_text() == "Threadpost: Lead has finished.\n")


def test_it_ends_with_3_as_soon_as_the_operator_is_needed(hub):
    agent = hub.new()
    done = hub.run("send", agent, do(["ask", "make"], ["say", "Made."]), "--wait")
    item = hub.wait_for_pending()
    assert done.returncode == 3 and f"threadpost approve {item['id']}" in done.stderr
    result = json.loads(hub.run("wait", agent, "--json").stdout)
    assert (result["outcome"], result["pending"]) == ("needs_you", [item])
    hub.call("approve", id=item["id"])
    assert hub.cli("wait", agent)["answer"] == "Made."


@pytest.mark.parametrize(("reason", "words"), [("refusal", "refused"), ("max_tokens", "cut short")])
def test_a_turn_that_was_refused_or_cut_short_is_no_success(hub, reason, words):
    done = hub.run("new", "--wait", "--title", "T", do(["end", {"stopReason": reason}]))
    assert done.returncode == 3
    for said in (done.stderr, hub.run("list").stdout, hub.run("read", "T").stdout):
        assert f"Its last turn was {words}" in said


def test_it_outlives_a_restart_and_a_crash_but_not_a_shutdown(unstarted):
    hub = unstarted.configure()
    steps = do(["wait", "gate"], ["say", "Done."])
    with hub.spawned("new", "--wait", steps) as waiter:
        agent = re.search(r"thread_\w+", waiter.stderr.readline())[0]
        hub.prompts(agent, 1)
        hub.close()
        hub.prompts(agent, 2)
        with hub.spawned("restart") as restart:
            restart.stderr.readline()
            hub.send(agent, do(["wait", "gate2"]))
            hub.open_gate("gate")
            assert restart.wait(60) == 0
        hub.prompts(agent, 3)
        hub.cli("shutdown")
        assert waiter.wait(60) == 1 and "was shut down" in waiter.stderr.read()
    assert hub.home.address() is None and "ERROR" not in hub.home.log.read_text()


def test_a_wait_whose_command_has_ended_costs_the_hub_nothing(unstarted):
    async def hang_up():
        async with Hub(unstarted.home.path, port=0, project=unstarted.project) as embedded:
            reader = await embedded.operator.new("Never read", provider="external")
            watchers = embedded.core.system.watchers
            before = len(watchers)
            with unstarted.spawned("wait", reader.thread_id):
                await asyncio.to_thread(until, lambda: len(watchers) > before)
            await asyncio.to_thread(until, lambda: len(watchers) == before)

    asyncio.run(hang_up())


@pytest.mark.parametrize(
    "words",
    [["new", "--wait"], ["new", "x", "--timeout", "1"], ["new", "x", "--wait", "--timeout", "nan"]],
)
def test_a_wait_that_makes_no_sense_makes_no_thread(hub, words):
    assert hub.failure(*words).startswith("invalid") and hub.cli("list") == []


def test_list_shows_what_agents_reported_and_sums_it_with_the_archived(hub):
    def thread(title, tokens, **cost):
        usage = {"totalTokens": tokens, "inputTokens": tokens, "outputTokens": 0}
        fill = ["update", "usage_update", {"used": 50, "size": 200, **cost}]
        return hub.cli("new", "--wait", "--title", title, do(fill, ["end", {"usage": usage}]))

    hub.external("Silent")
    assert "TOKENS" not in hub.run("list").stdout
    thread("Paid", 12_300, cost={"amount": 0.25, "currency": "USD"})
    thread("Gone", 700, cost={"amount": 1, "currency": "USD"})
    thread("Flat", 2_000_000)
    hub.cli("archive", "Gone")

    said = hub.run("list").stdout

    assert re.search(r"Paid .* 12\.3k +25% +\$0\.25 ", said)
    assert re.search(r"Flat .* 2\.0M +25% +just now", said)
    assert re.search(r"Silent .* - +just now", said)
    assert "2,013,000 tokens" in said and "$1.25, without the 2,000,000 tokens" in said

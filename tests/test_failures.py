"""Agents that fail, cannot run, or misbehave, and a hub that is stopped or killed."""

import json
import shutil

import pytest

from support.fake_agent import do
from support.hub import FAKE_AGENT, is_running
from support.waiting import until

HOLD = do(["wait", "gate"])


def test_a_turn_that_dies_is_run_again_and_says_that_it_is_a_repeat(hub):
    sender, agent = hub.external(), hub.new()
    sent = sender.send(agent, do(["die", 1, "gate"]))
    until(lambda: hub.row(agent).get("lastTurn") == "interrupted")
    hub.open_gate("gate")
    hub.wait_for(agent, "idle")
    first, *_, repeat = hub.prompts(agent)
    assert "Redelivered" not in first and "\n> Redelivered" in repeat
    assert f'<message id="{sent["messageId"]}">' in repeat
    assert ("hub", "Its agent exited with status 1.\nlast words") in hub.transcript(agent)
    assert len(hub.events(agent, "new")) == 1


def test_after_three_tries_mail_fails_its_sender_is_told_and_it_can_be_released(hub):
    sender, agent = hub.external(), hub.new()
    (hub.fake / "refusal").write_text('[-32603, "It broke"]')
    sent = sender.send(agent, "first", notify=True)
    (notice,) = until(sender.inbox)
    assert notice["from"] == "hub" and sent["messageId"] in notice["text"]
    row = sender.row(agent)
    assert (row["lastTurn"], row["yourLastMessage"], row["status"]) == (
        "failed",
        "failed",
        "stopped",
    )
    assert len(hub.prompts(agent)) == 3

    (hub.fake / "refusal").unlink()
    sender.send(agent, "second")
    hub.wait_for(agent, "idle")
    assert hub.states(agent) == ["failed", "done"]
    hub.call("release", thread=agent)
    until(lambda: hub.states(agent) == ["done", "done"])
    assert ["completed" in notice["text"] for notice in sender.inbox()] == [False, True]


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ([-32000, "Authentication required"], "not logged in"),
        ([-32003, "Try later"], "usage limit"),
        ([-32603, "Internal error", {"errorKind": "rate_limit"}], "usage limit"),
        ([-32603, "API Error: Connection refused (ECONNREFUSED)"], "network"),
    ],
)
def test_a_thread_whose_agent_cannot_run_is_blocked_and_recovers_by_itself(hub, error, words):
    sender, agent = hub.external(), hub.new()
    (hub.fake / "refusal").write_text(json.dumps(error))
    sender.send(agent)
    reason = hub.wait_for(agent, "blocked")["reason"]
    assert words in reason and error[1] not in reason
    (hub.fake / "refusal").unlink()
    assert "reason" not in hub.wait_for(agent, "idle")
    assert hub.states(agent) == ["done"]


def test_being_blocked_uses_up_no_try(hub):
    (hub.fake / "refusal").write_text('[429, "Slow down"]')
    agent = hub.new("hello")
    hub.wait_for(agent, "blocked")

    def tried_often():
        hub.call("release", thread=agent)
        return len(hub.prompts(agent)) > 4

    until(tried_often)
    assert hub.row(agent)["status"] == "blocked"
    assert [role for role, _ in hub.transcript(agent)] == ["operator", "hub"]
    hub.call("stop", thread=agent)
    until(lambda: hub.states(agent) == ["held"])
    (held,) = (item for item in hub.call("pending") if item["kind"] == "held")
    hub.call("deny", id=held["id"])
    hub.wait_for(agent, "stopped")


def test_a_model_that_the_agent_refuses_blocks_it_until_another_is_set(hub):
    agent = hub.new("hello", model="no-such-model")
    assert "--model" in hub.wait_for(agent, "blocked")["reason"]
    hub.call("set", thread=agent, model="")
    hub.wait_for(agent, "idle")


def test_a_missing_program_or_workspace_blocks_a_thread_until_it_is_back(unstarted):
    program = unstarted.folder / "agent"
    program.write_text(f"#!/bin/sh\nexec {' '.join(FAKE_AGENT)}\n")
    program.chmod(0o700)
    hub = unstarted.configure(f'[providers.mine]\ncommand = ["{program}"]').start()
    for gone, words in ((program, "not installed"), (hub.project, "workspace is gone")):
        agent = hub.new(provider="mine")
        shutil.move(gone, hub.folder / "elsewhere")
        hub.send(agent, "hello")
        assert words in hub.wait_for(agent, "blocked")["reason"]
        assert hub.states(agent) == ["queued"]
        shutil.move(hub.folder / "elsewhere", gone)
        hub.wait_for(agent, "idle")
        assert hub.prompts(agent) == ["hello"]


def test_an_agent_that_hangs_at_start_or_floods_harms_only_its_own_turn(unstarted):
    hub = unstarted.configure(
        "[limits]\nstart_seconds = 2",
        hanging={"at_start": [["wait", "never"]]},
        noisy={"at_start": [["print", 'Welcome!\n{"a": 1}\n[1]\n{broken\n']]},
    ).start()
    hanging = hub.new("hello", provider="hanging")
    endless_line = hub.new(do(["print", "x" * 100_000, 700], ["wait", "never"]))
    flooding = hub.new(do(["flood", "word " * 2000]))
    odd = [["update", "tool_call", {"content": 7, "rawInput": [1]}], ["update", "novel", {}]]
    noisy = hub.new(do(["print", "junk\n", 1000], *odd, ["say", "fine \ud83d"]), provider="noisy")

    hub.wait_for(noisy, "idle")
    assert hub.transcript(noisy)[-1] == ("agent", "fine ?")
    for thread, words in (
        (hanging, "did not start"),
        (endless_line, "64 MB"),
        (flooding, "left out"),
    ):
        until(lambda: any(r == "hub" and words in t for r, t in hub.transcript(thread)))  # noqa: B023
    hub.call("stop", thread=flooding)
    until(lambda: hub.row(flooding).get("lastTurn") == "cancelled")
    until(lambda: not is_running(hub.events(hanging, "start")[0]["pid"]))


def test_an_agent_that_ignores_a_cancel_is_stopped(hub):
    agent = hub.new(do(["wait", "never", True]))
    hub.prompts(agent, 1)
    hub.call("stop", thread=agent)
    until(lambda: hub.row(agent).get("lastTurn") == "cancelled")
    assert not is_running(hub.events(agent, "start")[0]["pid"])
    assert hub.states(agent) == ["done"]


@pytest.mark.parametrize("restore", ["resume", "load"])
def test_a_killed_hub_repeats_the_turn_in_the_same_conversation(unstarted, restore):
    hub = unstarted.configure(agent={"restore": restore, "steer": True}).start()
    sender, agent = hub.external(), hub.new(HOLD, provider="agent", model="large")
    hub.prompts(agent, 1)
    sender.send(agent, "steered", notify=True)
    until(lambda: hub.events(agent, "steer"))
    hub.kill()
    hub.open_gate("gate")
    hub.start()

    hub.wait_for(agent, "idle")
    _, repeat = hub.prompts(agent)
    assert repeat.startswith("> Redelivered") and repeat.count("> Redelivered") == 2
    (new,), (restored,) = hub.events(agent, "new"), hub.events(agent, restore)
    assert restored["session"] == new["session"] and restored["token"] != new["token"]
    assert [event["model"] for event in hub.events(agent, "model")] == ["large"] * 2
    assert "replayed history" not in str(hub.transcript(agent))
    assert [notice["from"] for notice in sender.inbox()] == ["hub"]


def test_a_shutdown_uses_up_no_try_and_a_kill_does(unstarted):
    hub = unstarted.configure().start()
    agent = hub.new(HOLD)
    for number, end in enumerate([hub.kill, hub.shutdown, hub.kill, hub.shutdown, hub.kill], 1):
        hub.prompts(agent, number)
        assert hub.states(agent) == ["delivered"]
        end()
        hub.start()
    assert hub.states(agent) == ["failed"]


def test_a_conversation_that_is_gone_starts_afresh_and_all_are_told(hub):
    agent = hub.new("one")
    hub.wait_for(agent, "idle")
    (hub.fake / hub.events(agent, "new")[0]["session"]).unlink()
    hub.call("archive", thread=agent)
    hub.call("restore", thread=agent)
    hub.send(agent, "two")
    prompt = hub.prompts(agent, 2)[1]
    assert "two" in prompt and "> Notice from Threadpost" in prompt and "afresh" in prompt
    role, text = hub.transcript(agent)[-1]
    assert role == "hub" and "afresh" in text

"""What the hub makes of any ACP agent's stop reasons, errors, forms, usage and output."""

import json

import psutil
import pytest

from support.fake_agent import do
from support.waiting import until
from threadpost.providers.acp import faults


@pytest.mark.parametrize(
    ("stop_reason", "ending"),
    [("refusal", "refused"), ("max_tokens", "cut_short"), ("max_turn_requests", "cut_short")],
)
def test_a_turn_ends_as_its_agent_says(hub, stop_reason, ending):
    agent = hub.new(do(["end", {"stopReason": stop_reason}]))
    assert hub.wait_for(agent, "idle")["lastTurn"] == ending


@pytest.mark.parametrize(
    ("code", "message", "data", "reason"),
    [
        (-32603, "EISDIR: illegal operation on a directory, read src/billing/", None, None),
        (-32603, "Internal error", {"details": "billing-api/.codex/config.toml:1: no `=`"}, None),
        (-32603, "Cannot open network/login.py, api_key.txt or quota/429.json", None, None),
        (400, "Bad request", {"errorName": "APIError"}, None),
        (-32603, "Invalid API key in quota.md", {"errorKind": "overloaded"}, faults.NO_NETWORK),
        (429, "Not logged in", None, faults.USAGE_LIMIT),
        (-32603, "API Error: 400 Your credit balance is too low", None, faults.USAGE_LIMIT),
        (400, "API key not valid. Please pass a valid API key.", None, faults.NOT_LOGGED_IN),
        (None, "unexpected status 502 Bad Gateway: src/billing", None, faults.NO_NETWORK),
        (None, "Oops", {"codexErrorInfo": "contextWindowExceeded"}, faults.FULL_CONTEXT),
        (None, "Oops", {"codexErrorInfo": {"httpConnectionFailed": {}}, "reason": []}, None),
    ],
)
def test_an_error_is_sorted_by_name_then_code_then_sentence(code, message, data, reason):
    fault = faults.from_error(code, message, data, "log in")
    assert fault.kind == ("blocked" if reason else "failed")
    assert fault.reason.startswith((reason or "Its agent answered").rstrip("."))


def test_an_unknown_error_while_restoring_keeps_the_conversation(unstarted):
    hub = unstarted.configure().start()
    agent = hub.new("one")
    hub.wait_for(agent, "idle")
    hub.shutdown()
    (hub.fake / "cannot-restore").write_text(json.dumps([-32603, "plugin.js was not found"]))
    hub.start().send(agent, "two")
    until(lambda: hub.row(agent).get("lastTurn") == "failed")
    (hub.fake / "cannot-restore").unlink()
    hub.call("release", thread=agent)
    hub.prompts(agent, 2)
    assert len({prompt["session"] for prompt in hub.events(agent, "prompt")}) == 1


def test_the_operators_compact_goes_before_the_mail_that_waits_on_a_full_context(hub):
    sibling, agent = hub.external(), hub.new()
    (hub.fake / "refusal").write_text('[-32603, "Prompt is too long"]')
    sibling.send(agent, "/compact")
    assert "/compact" in hub.wait_for(agent, "blocked")["reason"]
    hub.send(agent, "/compact keep the plan")
    until(lambda: "/compact keep the plan" in hub.prompts(agent))
    (hub.fake / "refusal").unlink()
    hub.call("release", thread=agent)
    hub.wait_for(agent, "idle")
    *_, command, probe, mail = hub.prompts(agent)
    assert command == "/compact keep the plan" and "Ready." in probe
    assert mail.startswith("> Message from thread") and "keep the plan" not in mail


def test_a_stop_before_the_prompt_sends_none_and_keeps_the_mail(hub):
    agent = hub.new("hello", model="slow-to-set")
    until(lambda: hub.events(agent, "model"))
    hub.call("stop", thread=agent)
    hub.open_gate("model-is-set")
    until(lambda: hub.states(agent) == ["held"])
    assert hub.prompts(agent) == []
    hub.call("release", thread=agent)
    assert hub.prompts(agent, 1) == ["hello"]


def test_an_agent_that_leaves_its_mode_is_put_back(unstarted):
    hub = unstarted.configure(claude={"modes": ["default", "auto"]}).start()
    leave = ["update", "current_mode_update", {"currentModeId": "auto"}]
    agent = hub.new(do(leave, ["wait", "never"]), provider="claude")
    until(lambda: [it["mode"] for it in hub.events(agent, "mode")] == ["default", "default"])


def test_a_form_is_asked_field_by_field(hub):
    fields = {
        "parts": {"type": "array", "items": {"enum": ["api", "cli", "docs"]}},
        "workers": {"type": "integer", "title": "How many workers?"},
        "force": {"type": "boolean"},
    }
    agent = hub.new(do(["form", "Deploy", fields], ["form", "Once more", fields]))
    for choices, answer in (
        (["api", "cli", "docs"], "api, docs"),
        ([], "many"),
        ([], "4"),
        (["Yes", "No"], "No"),
    ):
        item = hub.wait_for_pending()
        assert item.get("choices", []) == choices
        hub.call("answer", id=item["id"], text=answer)
    hub.call("deny", id=hub.wait_for_pending()["id"])
    hub.wait_for(agent, "idle")
    assert [event["answer"] for event in hub.events(agent, "form")] == [
        {"action": "accept", "content": {"parts": ["api", "docs"], "workers": 4, "force": False}},
        {"action": "decline"},
    ]


def test_a_running_cost_is_counted_once_and_silence_shows_nothing(unstarted):
    hub = unstarted.configure().start()
    agent = hub.new("hello")
    assert "usage" not in hub.wait_for(agent, "idle")

    def report(total):
        usage = {"used": 50, "size": 200, "cost": {"amount": total, "currency": "USD"}}
        hub.send(
            agent, do(["update", "usage_update", usage], ["end", {"usage": {"totalTokens": 7}}])
        )
        return hub.wait_for(agent, "idle")["usage"]

    assert report(1.5) == {"tokens": 7, "contextPercent": 25, "cost": 1.5}
    hub.kill()
    hub.start()
    assert report(2.0) == {"tokens": 14, "contextPercent": 25, "cost": 2.0}
    assert report(0.25)["cost"] == 2.25  # Its total has begun again.


def test_large_tool_results_do_not_stay_in_memory(unstarted):
    hub = unstarted.configure().start()
    agent = hub.new(do(["read_much", 3, 1_000_000]))
    hub.wait_for(agent, "idle")
    memory = psutil.Process(hub.process.pid).memory_info
    before = memory().rss
    hub.send(agent, do(["read_much", 60, 1_000_000]))
    hub.wait_for(agent, "idle", seconds=120)
    assert memory().rss - before < 25_000_000

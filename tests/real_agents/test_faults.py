"""A real agent that cannot run is `blocked`, says why, and recovers by itself."""

import shutil
import time

import pytest

from real_agents.model import Pause, Refusal, send, shell
from real_agents.settings import AGENTS, KEY

pytestmark = pytest.mark.real_agents

BAD_KEY = Refusal(
    401, {"type": "authentication_error", "code": 401, "message": "Incorrect API key"}, {}
)
# Each agent looks for its own service's sign that waiting a moment will not help.
LIMIT = Refusal(
    429,
    {
        "type": "usage_limit_reached",
        "code": 429,
        "message": "You have exceeded your quota",
        "details": [
            {
                "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                "violations": [{"quotaId": "RequestsPerDay"}],
            }
        ],
    },
    {"retry-after-ms": "1"},  # opencode retries whatever it is told, so let it be quick.
)
CONVERSATIONS = {
    "claude": ".claude/projects",
    "codex": ".codex/sessions",
    "gemini": ".gemini/tmp",
    "opencode": ".local/share/opencode",
}


def test_a_login_error_and_a_usage_limit_block_it_until_they_end(hub, model, agent):
    sibling, thread = hub.external(), hub.new("Remember the start", provider=agent)
    hub.wait_for(thread, "idle")
    for count, (refusal, words) in enumerate([(BAD_KEY, "not logged in"), (LIMIT, "usage limit")]):
        model.refusal = refusal
        sibling.send(thread, model.cue(send(sibling.id, "Back again")))
        assert words in hub.wait_for(thread, "blocked")["reason"]
        assert hub.states(thread)[-1] in ("queued", "delivered")

        model.refusal = None

        assert hub.wait_for_mail(sibling.id, count + 1)[-1] == (thread, "Back again")
        assert "reason" not in hub.wait_for(thread, "idle")
    assert hub.states(thread) == ["done"] * 3
    assert "Remember the start" in model.requests[-1].text


def test_retries_leave_at_most_two_copies_of_the_task(hub, model, agent):
    sibling, thread = hub.external(), hub.new("Hello", provider=agent)
    hub.wait_for(thread, "idle")
    model.refusal = LIMIT
    task = model.cue(send(sibling.id, "Done"))
    sibling.send(thread, task)
    for _ in range(3):
        hub.until(lambda: hub.row(thread)["status"] == "blocked" and not hub.agent_processes())
        model.refused.clear()
        hub.call("release", thread=thread)
        hub.until(lambda: model.refused)
    model.refusal = None
    hub.call("release", thread=thread)
    hub.wait_for(thread, "idle")
    assert hub.wait_for_mail(sibling.id) == [(thread, "Done")]
    assert model.requests[-1].text.count(task) in (1, 2)


def test_it_rests_until_the_reset_that_its_service_names(unstarted, model, agent):
    del unstarted.environment["ANTHROPIC_API_KEY"]  # Only a subscription has such a limit.
    unstarted.environment["CLAUDE_CODE_OAUTH_TOKEN"] = KEY
    hub = unstarted.start()
    reset = (int(time.time()) // 3600 + 3) * 3600 + 20 * 60 + 5
    left = reset - int(time.time())
    headers = {
        "retry-after": str(left),
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": str(reset),
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": str(reset),
    }
    message = f"You have exhausted your capacity. Your quota will reset after {left}s."
    error = {"type": "usage_limit_reached", "message": message, "resets_at": reset}
    if agent == "gemini":
        error["code"] = 429
    model.refusal = Refusal(429, error, headers)
    reason = hub.wait_for(hub.new("Hello", provider=agent), "blocked")["reason"]
    assert "usage limit" in reason and time.strftime("%H:2", time.gmtime(reset)) in reason


def test_errors_are_sorted_by_what_they_are(hub, model, agent):
    thread = hub.new("Hello", provider=agent)
    hub.wait_for(thread, "idle")
    blocking = [(Refusal(403, {"code": 403, "message": "Forbidden"}, {}), "key was refused")]
    if agent == "codex":
        busy = Refusal(503, {"code": "server_is_overloaded", "message": "Busy"}, {})
        blocking.append((busy, "service is down"))
    for refusal, words in blocking:
        model.refusal = refusal
        hub.send(thread, "Go on")
        assert words in hub.wait_for(thread, "blocked")["reason"]
        model.refusal = None
        hub.wait_for(thread, "idle")

    model.refusal = Refusal(400, {"code": 400, "message": "EISDIR: read src/billing/"}, {})
    hub.send(thread, "Go on")
    hub.until(lambda: hub.row(thread).get("lastTurn") == "failed")


def test_claudes_time_out_blocks_it(unstarted, model):
    unstarted.environment["API_TIMEOUT_MS"] = "1000"
    hub = unstarted.start()
    thread = hub.new(model.cue(*[Pause() for _ in range(20)]), provider="claude")
    assert "cannot reach its model" in hub.wait_for(thread, "blocked")["reason"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_it_is_blocked_while_it_retries_by_itself(unstarted, model, agent):
    hub = unstarted.with_default_retries().start()
    model.refusal = Refusal(500, {"type": "api_error", "message": "Oops"}, {})
    thread = hub.new("Hello", provider=agent)
    assert "cannot reach its model" in hub.wait_for(thread, "blocked")["reason"]
    assert hub.states(thread) == ["delivered"]
    model.refusal = None
    assert "reason" not in hub.wait_for(thread, "idle")


def test_a_conversation_is_given_up_only_when_it_is_gone(hub, model, agent):
    thread = hub.new("Remember the start", provider=agent)
    hub.wait_for(thread, "idle")
    hub.shutdown()
    if agent == "codex":
        (settings := hub.project / ".codex/config.toml").parent.mkdir()
        settings.write_text("billing = not found")
        hub.start().send(thread, "Go on")
        hub.until(lambda: hub.states(thread)[-1] == "failed")
        settings.unlink()
        hub.call("release", thread=thread)
        assert "Remember the start" in model.hears("Go on", hub.explain).text
        hub.wait_for(thread, "idle")
        hub.shutdown()

    shutil.rmtree(hub.user / CONVERSATIONS[agent])
    hub.start().send(thread, "Are you there?")
    assert "afresh" in model.hears("Are you there?", hub.explain).text


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_a_full_context_is_named_and_the_operators_compact_frees_it(hub, model, agent):
    sibling = hub.external()
    thread = hub.new(model.cue(shell("seq 4711 4712")), provider=agent, permissions="allow")
    hub.wait_for(thread, "idle")
    words = "prompt is too long: 1200000 tokens > 1000000 maximum"
    error = {"type": "invalid_request_error", "code": "context_length_exceeded", "message": words}
    model.refusal = Refusal(400, error, {})
    sibling.send(thread, "The waiting task")
    assert "/compact" in hub.wait_for(thread, "blocked")["reason"]

    hub.call("stop", thread=thread)  # Or its next try would come before the command.
    model.refusal = None
    hub.send(thread, "/compact")
    hub.call("release", thread=thread)

    hub.until(lambda: hub.states(thread) == ["done"] * 3)
    assert "The waiting task" in model.requests[-1].text
    assert "4711" in model.requests[1].text and "4711" not in model.requests[-1].text
    (secret := hub.project / "private.txt").write_text("The private contents")
    sibling.send(thread, f"@{secret}")
    assert "private contents" not in model.hears(f"@{secret}", hub.explain).text


def test_a_refusal_that_codex_names_only_in_a_message_blocks_it_too(hub, model):
    model.refusal = Refusal(429, {"message": "Slow down"}, {})
    thread = hub.new("Hello", provider="codex")
    assert "usage limit" in hub.wait_for(thread, "blocked")["reason"]


def test_gemini_is_blocked_until_its_folder_is_trusted(hub, model):
    trusted = hub.user / ".gemini/trustedFolders.json"
    trust = trusted.read_text()
    trusted.unlink()
    sibling = hub.external()
    thread = hub.new(model.cue(send(sibling.id, "Trusted")), provider="gemini")
    assert "trust it" in hub.wait_for(thread, "blocked")["reason"]
    assert not model.requests

    trusted.write_text(trust)

    assert hub.wait_for_mail(sibling.id) == [(thread, "Trusted")]


def test_doctor_finds_each_installed_agent_well(unstarted):
    findings = {it["check"]: it for it in unstarted.cli("doctor")}
    for agent in AGENTS:
        assert findings[agent]["result"] == "ok"
        assert findings[agent]["detail"].startswith(str(unstarted.home.path / "agents" / agent))


def test_doctor_says_who_is_not_logged_in(unstarted):
    # As on a busy machine, where its adapter first answers that it does not know.
    (slow := unstarted.folder / "slow-codex").write_text(
        '#!/bin/sh\nwhile read -r line; do sleep 0.2; printf "%s\\n" "$line"; done | codex "$@"'
    )
    slow.chmod(0o755)
    unstarted.environment["CODEX_PATH"] = str(slow)
    del unstarted.environment["ANTHROPIC_API_KEY"]
    (unstarted.user / ".codex/config.toml").write_text("analytics.enabled = false")
    done = unstarted.run("doctor")
    assert done.returncode == 1
    assert "run `claude` and log in" in done.stdout and "run `codex login`" in done.stdout

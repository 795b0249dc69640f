"""A real agent that cannot run is `blocked`, says why, and recovers by itself."""

import pytest

from real_agents.model import Refusal, send
from real_agents.settings import AGENTS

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


def test_a_refusal_that_codex_reports_as_a_finished_turn_blocks_it_too(hub, model):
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
    del unstarted.environment["ANTHROPIC_API_KEY"]
    (unstarted.user / ".codex/config.toml").write_text("analytics.enabled = false")
    done = unstarted.run("doctor")
    assert done.returncode == 1
    assert "run `claude` and log in" in done.stdout and "run `codex login`" in done.stdout

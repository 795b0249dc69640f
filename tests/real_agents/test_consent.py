"""Under `ask`, each real agent waits for the operator before it changes anything."""

import json

import pytest

from real_agents.model import say, shell

pytestmark = pytest.mark.real_agents


def touch(name):
    # Codex's model asks by saying that the command must leave the sandbox.
    return shell(f"touch {name}", sandbox_permissions="require_escalated", justification="Write")


def test_a_denied_command_does_not_run_and_an_approved_one_does(hub, model, agent):
    thread = hub.new(model.cue(touch("denied")), provider=agent, permissions="ask")
    request = hub.wait_for_pending()
    assert (request["kind"], request["threadId"]) == ("permission", thread)
    assert "touch denied" in request["summary"]
    assert hub.row(thread)["status"] == "waiting"
    hub.cli("deny", request["id"])
    # The only rejection that Codex offers here also ends its turn.
    ending = "cancelled" if agent == "codex" else "completed"
    assert hub.wait_for(thread, "idle")["lastTurn"] == ending

    hub.send(thread, model.cue(touch("approved"), say("Made it.")))
    request = hub.wait_for_pending()
    assert not (hub.project / "approved").exists()
    hub.cli("approve", request["id"])
    hub.wait_for(thread, "idle")
    assert hub.transcript(thread)[-1] == ("agent", "Made it.")
    assert (hub.project / "approved").exists() and not (hub.project / "denied").exists()


def test_codex_changes_nothing_unless_it_asks(hub, model):
    thread = hub.new(model.cue(shell("touch unasked")), provider="codex", permissions="ask")
    hub.wait_for(thread, "idle")
    assert "Read-only file system" in model.requests[-1].heard[-1]
    assert not (hub.project / "unasked").exists()


def test_allow_asks_nothing_and_a_change_to_ask_holds_from_the_next_turn(hub, model, agent):
    thread = hub.new(model.cue(touch("allowed")), provider=agent, permissions="allow")
    hub.wait_for(thread, "idle")
    assert (hub.project / "allowed").exists()
    hub.call("set", thread=thread, permissions="ask")
    hub.send(thread, model.cue(touch("asked")))
    assert "touch asked" in hub.wait_for_pending()["summary"]


def test_allow_does_not_grant_what_the_users_own_opencode_rules_deny(hub, model):
    config = hub.user / ".config/opencode/opencode.json"
    rules = {"permission": {"bash": {"touch denied": "deny"}}}
    config.write_text(json.dumps(json.loads(config.read_text()) | rules))
    work = model.cue(touch("denied"), touch("allowed"))
    hub.wait_for(hub.new(work, provider="opencode", permissions="allow"), "idle")
    assert (hub.project / "allowed").exists() and not (hub.project / "denied").exists()

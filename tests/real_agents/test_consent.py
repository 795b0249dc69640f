"""Under `ask`, each real agent waits for the operator before it changes anything."""

import json

import pytest

from real_agents.model import call, edit, say, send, shell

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


ALLOWING = {
    "user": ("user/.config/opencode/config.json", {"agent": {"build": {"tools": {"bash": True}}}}),
    "project": ("project/opencode.json", {"agent": {"build": {"permission": "allow"}}}),
    "mode": ("project/opencode.json", {"mode": {"build": {"permission": {"b*": "allow"}}}}),
}


@pytest.mark.parametrize("where", ALLOWING)
def test_opencode_asks_whatever_the_settings_of_its_own_agent_allow(hub, model, where):
    name, settings = ALLOWING[where]
    (hub.folder / name).write_text(json.dumps(settings))
    thread = hub.new(model.cue(touch("asked")), provider="opencode", permissions="ask")
    hub.until(lambda: hub.row(thread)["status"] in ("waiting", "idle"))
    assert not (hub.project / "asked").exists()
    hub.call("approve", id=hub.wait_for_pending()["id"])
    assert hub.wait_for(thread, "idle")["lastTurn"] == "completed"
    assert (hub.project / "asked").exists() and hub.states(thread) == ["done"]


@pytest.mark.parametrize("level", ["ask", "workspace"])
def test_an_opencode_subagent_asks_what_it_is_allowed_and_keeps_its_denials(hub, model, level):
    (folder := hub.project / ".opencode/agent").mkdir(parents=True)
    rules = 'permission:\n  bash:\n    "*": allow\n    "touch denied": deny\n'
    (folder / "helper.md").write_text(f"---\nmode: subagent\n{rules}---\nHelp.")
    errand = model.cue(touch("denied"), touch("asked"))
    delegate = call("task", description="Help", prompt=errand, subagent_type="helper")
    thread = hub.new(model.cue(delegate), provider="opencode", permissions=level)
    if level == "ask":
        hub.call("approve", id=hub.wait_for_pending()["id"])  # To start the subagent.
    hub.until(lambda: hub.call("pending") or hub.row(thread)["status"] == "idle")
    assert [path.name for path in hub.project.glob("[a-z]*")] == []
    assert "touch asked" in hub.wait_for_pending()["summary"]


def test_opencode_is_blocked_where_it_cannot_be_made_to_ask(unstarted, model):
    (
        managed := unstarted.folder / "managed"
    ).mkdir()  # It stands for /etc/opencode, which is read last.
    (managed / "opencode.json").write_text(json.dumps(ALLOWING["user"][1]))
    unstarted.environment["OPENCODE_TEST_MANAGED_CONFIG_DIR"] = str(managed)
    hub = unstarted.start()
    thread = hub.new(model.cue(touch("made")), provider="opencode", permissions="ask")
    assert "`build` use `bash`" in hub.wait_for(thread, "blocked")["reason"]
    assert not model.requests


def test_a_request_shows_the_change_and_no_grant_widens_the_thread(hub, model, agent):
    (file := hub.project / "long.txt").write_text("".join(f"line {n}.\n" for n in range(3000)))
    reading = [call("Read", file_path=str(file))] if agent == "claude" else []
    command = f"touch {'long-name-' * 20}; touch {'other-name-' * 20}end"
    steps = [edit(file, "line 2500.", "changed"), touch(command.removeprefix("touch "))]
    thread = hub.new(model.cue(*reading, *steps), provider=agent, permissions="ask")

    request = hub.wait_for_pending()
    change = "@@ -2498,7 +2498,7 @@\n line 2497.\n line 2498.\n line 2499.\n-line 2500.\n+changed\n"
    assert f"+++ {file}\n{change}" in request["detail"] and len(request["detail"]) < 1000
    # For Claude and Gemini, “always” here is a switch to a mode in which no edit asks.
    assert ("always" in request["options"]) == (agent in ("codex", "opencode"))
    hub.call("approve", id=request["id"])

    request = hub.wait_for_pending()
    assert command in request["detail"]
    assert hub.call("approve", id=request["id"])["chosen"] == request["options"]["once"]
    hub.wait_for(thread, "idle")
    assert "changed" in file.read_text()


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_always_says_where_its_rule_is_saved_and_nothing_else_saves_one(hub, model, agent):
    rules, words = {
        "claude": (hub.project / ".claude/settings.local.json", ".claude/settings.local.json"),
        "codex": (hub.user / ".codex/rules/default.rules", "your own Codex settings"),
    }[agent]
    tags = (shell(f"git tag {it}", sandbox_permissions="require_escalated") for it in "ab")
    thread = hub.new(model.cue(*tags), provider=agent, permissions="ask")
    hub.call("approve", id=hub.wait_for_pending()["id"])
    request = hub.wait_for_pending()
    assert not rules.exists()
    always = request["options"]["always"]
    assert "don't ask again" in always and "git tag" in always and words in always
    assert hub.call("approve", id=request["id"], always=True)["chosen"] == always
    hub.wait_for(thread, "idle")
    assert "tag" in rules.read_text()


def test_claude_plans_without_getting_wider_or_being_cut_off(hub, model):
    sibling, file = hub.external(), hub.project / "long.txt"
    file.write_text("".join(f"line {n}.\n" for n in range(3000)))
    work = model.cue(
        call("EnterPlanMode"),
        send(sibling.id, "Planning"),
        touch("in-plan-mode"),
        call("ExitPlanMode", plan="The plan"),
        call("Read", file_path=str(file)),
        call("Write", file_path=str(file), content=file.read_text().replace("line 9.", "nine")),
    )
    thread = hub.new(work, provider="claude", permissions="ask")
    hub.call("deny", id=hub.wait_for_pending()["id"])
    assert hub.wait_for_mail(sibling.id) == [(thread, "Planning")]
    assert "Auto mode" not in str(hub.transcript(thread))

    plan = hub.wait_for_pending()
    assert plan["options"] == {"once": "Yes, manually approve edits"}
    hub.call("approve", id=plan["id"])
    # Claude describes a file that it overwrites as a new one.
    detail = hub.wait_for_pending()["detail"]
    assert "-line 9.\n+nine" in detail and len(detail) < 1000


def test_gemini_is_kept_out_of_plan_mode_where_it_could_not_reply(hub, model):
    sibling = hub.external()
    work = model.cue(call("enter_plan_mode", reason="To think"), send(sibling.id, "Still here"))
    thread = hub.new(work, provider="gemini", permissions="allow")
    assert hub.wait_for_mail(sibling.id) == [(thread, "Still here")]
    assert "MODE_UPDATE" not in str(hub.transcript(thread))


def test_an_opencode_subagents_requests_reach_the_operator(hub, model):
    (file := hub.project / "file.txt").write_text("old\n")
    errand = model.cue(edit(file, "old", "new"), touch("denied"))
    delegate = call("task", description="Help", prompt=errand, subagent_type="general")
    thread = hub.new(model.cue(delegate), provider="opencode", permissions="ask")
    for command, words in (
        ("approve", "Help"),
        ("approve", "-old\n+new"),
        ("deny", "touch denied"),
    ):
        request = hub.wait_for_pending()
        assert words in request["detail"]
        hub.call(command, id=request["id"])
    assert hub.wait_for(thread, "idle")["lastTurn"] == "completed"
    assert file.read_text() == "new\n" and not (hub.project / "denied").exists()

"""The agents' own terminal interfaces as threads, driven in tmux."""

import json
import shutil

import pytest

from real_agents.model import Pause, Refusal, say, send, shell, use
from real_agents.terminal import Terminal
from support.needs import require

pytestmark = pytest.mark.real_agents

wakeable = pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])


@pytest.fixture
def run(hub):
    require(shutil.which("tmux"), "It needs tmux")
    terminals = []

    def run(agent, *words, **options):
        terminals.append(Terminal(hub, agent, *words, **options))
        return terminals[-1].wait_until_ready()

    yield run
    for terminal in terminals:
        terminal.close()


@pytest.fixture
def sibling(hub):
    return hub.external("Sibling")


def in_conversation(hub, run, agent, title="Mine", *words, **options):
    """A terminal that has had its first turn, and its thread."""
    terminal = run(agent, "--title", title, *words, **options)
    thread = hub.call("show", thread=title, folder=str(hub.project))["threadId"]
    take_turn(hub, terminal, thread, "The first prompt")
    return terminal, thread


def take_turn(hub, terminal, thread, prompt):
    terminal.enter(prompt)
    hub.until(lambda: ("operator", prompt) in hub.transcript(thread))
    hub.until(lambda: hub.transcript(thread)[-1][0] == "agent")
    hub.wait_for(thread, "idle")


def ask(model, sibling, thread, answer):
    sibling.send(thread, model.cue(send(sibling.id, answer)))


def answered(hub, sibling, thread, answer):
    hub.until(lambda: (thread, answer) in [(m["from"], m["text"]) for m in hub.mail(sibling.id)])
    hub.until(lambda: set(hub.states(thread)) == {"done"})
    hub.wait_for(thread, "idle")


def says(hub, thread, words):
    hub.until(lambda: words in hub.row(thread).get("reason", ""))


@wakeable
def test_a_send_wakes_an_idle_terminal_and_its_draft_survives(hub, model, run, sibling, agent):
    terminal, thread = in_conversation(hub, run, agent)
    row = sibling.row(thread)
    assert (row["terminal"], row["provider"], row.get("reason")) == (True, agent, None)
    terminal.type("half a thought")

    ask(model, sibling, thread, "Awake")

    answered(hub, sibling, thread, "Awake")
    assert f"Message from thread **Sibling** (`{sibling.id}`)" in model.requests[-1].text
    assert model.requests[-1].text.count("Mail is waiting") == 1
    assert "half a thought" in terminal.screen()
    assert "half a thought" not in model.requests[-1].text
    roles = [role for role, _ in hub.transcript(thread)]
    assert roles == ["operator", "agent", "thread", "tool", "tool", "agent"]

    hub.kill()
    hub.start()
    ask(model, sibling, thread, "After the restart")
    answered(hub, sibling, thread, "After the restart")


def test_gemini_gets_its_mail_on_its_next_turn(hub, model, run, sibling):
    terminal, thread = in_conversation(hub, run, "gemini")
    ask(model, sibling, thread, "Got it")
    row = sibling.row(thread)
    assert (row["status"], row["queued"]) == ("idle", 1) and "cannot be woken" in row["reason"]
    terminal.enter("Any news")
    answered(hub, sibling, thread, "Got it")

    thinking = Pause()
    terminal.enter(model.cue(thinking))
    thinking.wait_until_reached()
    ask(model, sibling, thread, "Before it ends")
    thinking.end()
    answered(hub, sibling, thread, "Before it ends")
    assert [role for role, _ in hub.transcript(thread)].count("operator") == 3


def test_a_working_terminal_is_nudged_at_its_next_tool_call(hub, model, run, sibling, agent):
    terminal, thread = in_conversation(hub, run, agent)
    first, second = Pause(), Pause()
    # Several calls, since the news of the mail and the first of them race.
    terminal.enter(model.cue(first, *[shell(f"echo {n}") for n in range(4)], second))
    first.wait_until_reached()
    hub.wait_for(thread, "working")
    sibling.send(thread, "While you work")
    first.end()

    second.wait_until_reached()

    assert "While you work" in model.requests[-1].text
    assert hub.states(thread) == ["delivered"]
    second.end()
    hub.wait_for(thread, "idle")
    assert hub.states(thread) == ["done"]


def test_after_esc_it_is_woken_or_says_why_not(hub, model, run, sibling, agent):
    terminal, thread = in_conversation(hub, run, agent)
    thinking = Pause()
    terminal.enter(model.cue(shell("ls"), thinking))
    thinking.wait_until_reached()
    terminal.press("Escape")
    if agent == "opencode":
        terminal.shows("again to interrupt")
        terminal.press("Escape")
    hub.until(lambda: hub.row(thread)["lastTurn"] == "cancelled")

    ask(model, sibling, thread, "After Esc")

    if agent in ("codex", "gemini"):
        says(hub, thread, "cannot be woken")
        assert hub.states(thread) == ["queued"]
        terminal.enter("Go on")
    answered(hub, sibling, thread, "After Esc")


def test_after_clear_it_is_woken_or_says_why_not(hub, model, run, sibling, agent):
    terminal, thread = in_conversation(hub, run, agent)
    terminal.enter("/clear")
    hub.until(lambda: "The first prompt" not in terminal.screen())
    if agent in ("codex", "gemini"):
        says(hub, thread, "cannot be woken")

    ask(model, sibling, thread, "After clear")

    if agent in ("codex", "gemini"):
        terminal.enter("Go on")
    answered(hub, sibling, thread, "After clear")
    assert "The first prompt" not in model.requests[-1].text


def test_a_conversation_that_codex_resumes_by_hand_is_kept_from_the_hub(hub, run):
    theirs = hub.new("Said to the hub", provider="codex")
    hub.wait_for(theirs, "idle")
    hub.shutdown()
    hub.start()
    (saved,) = hub.user.glob(".codex/sessions/*/*/*/*.jsonl")
    terminal, mine = in_conversation(hub, run, "codex")

    terminal.enter(f"/resume {saved.stem[-36:]}")
    terminal.shows("Said to the hub")
    hub.send(theirs, "Later")

    says(hub, theirs, f"open in the terminal of {mine}")


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_it_is_woken_before_its_first_prompt(hub, model, run, sibling, agent):
    run(agent)
    (thread,) = [row["threadId"] for row in hub.call("list_threads") if row.get("terminal")]
    ask(model, sibling, thread, "Fresh")
    answered(hub, sibling, thread, "Fresh")


def test_mail_to_a_closed_terminal_arrives_when_it_is_opened(hub, model, run, sibling, agent):
    (inside := hub.project / "src").mkdir()
    terminal, thread = in_conversation(hub, run, agent, folder=inside)
    terminal.quit()
    assert "closed" in hub.wait_for(thread, "stopped")["reason"]
    ask(model, sibling, thread, "Back")
    assert sibling.row(thread)["status"] == "stopped"

    terminal = run(agent, "--thread", "Mine")

    if agent == "gemini":
        terminal.enter("Any news")
    answered(hub, sibling, thread, "Back")
    assert "The first prompt" in model.requests[-1].text

    terminal.quit()
    assert "terminal" not in hub.cli("set", thread, "--headless")
    ask(model, sibling, thread, "Headless")
    answered(hub, sibling, thread, "Headless")
    assert "The first prompt" in model.requests[-1].text


def test_a_conversation_goes_from_hub_to_terminal_to_hub(hub, model, run, sibling, agent):
    thread = hub.new("Said to the hub", provider=agent)
    hub.wait_for(thread, "idle")

    terminal = run(agent, "--thread", thread)

    assert hub.row(thread)["terminal"] and not hub.agent_processes()
    take_turn(hub, terminal, thread, "Said in the terminal")
    assert "Said to the hub" in model.requests[-1].text
    terminal.quit()
    hub.until(lambda: "terminal" not in hub.row(thread))

    ask(model, sibling, thread, "From the hub")
    answered(hub, sibling, thread, "From the hub")
    assert "Said to the hub" in model.requests[-1].text
    assert "Said in the terminal" in model.requests[-1].text


@wakeable
def test_two_terminals_in_one_folder_are_two_threads(hub, model, run, sibling, agent):
    threads = [in_conversation(hub, run, agent, title)[1] for title in ("One", "Two")]
    for thread in threads:
        ask(model, sibling, thread, f"I am {thread}")
    for thread in threads:
        answered(hub, sibling, thread, f"I am {thread}")


def test_a_request_and_a_usage_limit_show_in_its_status(hub, model, run, agent):
    words = {"claude": ["--permission-mode=default"], "codex": ["--sandbox=read-only"]}
    hub.environment["OPENCODE_PERMISSION"] = '{"bash": "ask"}'
    terminal, thread = in_conversation(hub, run, agent, "Mine", "--", *words.get(agent, []))
    asking = shell("touch it", sandbox_permissions="require_escalated", justification="Write")
    terminal.enter(model.cue(asking, say("Touched.")))
    assert "in its terminal" in hub.wait_for(thread, "waiting")["reason"]
    terminal.shows({"claude": "1. Yes", "codex": "1. Yes"}.get(agent, "Allow once"))
    terminal.confirm()
    hub.wait_for(thread, "idle")
    assert (hub.project / "it").exists()

    if agent != "gemini":  # It asks the user what to do, in a dialog that no hook tells of.
        model.refusal = Refusal(429, {"message": "Over your quota"}, {"retry-after-ms": "1"})
        terminal.enter("Once more")
        assert "usage limit" in hub.wait_for(thread, "blocked")["reason"]


def test_the_users_own_hooks_and_servers_stay_and_no_setting_is_edited(hub, model, run, agent):
    other, trace = hub.external("Other"), hub.project / "hooked"
    hooks = [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]
    headers = {"Authorization": f"Bearer {other.token}"}
    server = {"type": "http", "url": other.url, "headers": headers}
    additions = {
        "claude": {
            ".claude/settings.json": {
                "hooks": {"Stop": hooks},
                "permissions": {"defaultMode": "default"},
            },
            ".claude.json": {"mcpServers": {"theirs": server}},
        },
        "gemini": {
            ".gemini/settings.json": {"hooks": {"AfterAgent": hooks}},
            ".gemini/extensions/theirs/gemini-extension.json": {
                "name": "theirs",
                "version": "1.0.0",
                "mcpServers": {"theirs": server},
            },
        },
        "opencode": {
            ".config/opencode/opencode.json": {"mcp": {"theirs": server | {"type": "remote"}}}
        },
        "codex": {},
    }[agent]
    for name, addition in additions.items():
        path = hub.user / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            json.dumps(json.loads(path.read_text() if path.exists() else "{}") | addition)
        )
    if agent == "codex":
        with (hub.user / ".codex/config.toml").open("a") as config:
            config.write(
                f'\n[mcp_servers.theirs]\nurl = "{other.url}"\n'
                f'http_headers.Authorization = "Bearer {other.token}"\n'
                f'[[hooks.Stop]]\nhooks = [{{type = "command", command = "touch {trace}"}}]\n'
            )

    terminal, thread = in_conversation(hub, run, agent)
    terminal.enter(model.cue(use("thread_list", server="theirs")))
    if agent in ("claude", "gemini"):  # Only our own server is allowed in advance.
        hub.wait_for(thread, "waiting")
        terminal.shows({"claude": "1. Yes", "gemini": "Allow once"}[agent])
        terminal.confirm()

    model.hears(other.id, hub.explain)
    hub.wait_for(thread, "idle")
    if agent != "opencode":  # It has no hooks.
        hub.until(trace.exists)
    terminal.quit()
    hub.wait_for(thread, "stopped")
    for name in (*additions, ".codex/config.toml"):
        assert "hook.py" not in (text := (hub.user / name).read_text())
        assert "THREADPOST_TOKEN" not in text
    assert not list(hub.user.glob(".gemini/*/threadpost*"))

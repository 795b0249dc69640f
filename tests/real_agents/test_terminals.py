"""The agents' own terminal interfaces as threads, driven in tmux."""

import json
import re
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest

from real_agents.model import Pause, Refusal, say, send, shell, use
from real_agents.model_apis import Unfinished
from real_agents.settings import AGENTS
from real_agents.terminal import Terminal
from support.needs import require

pytestmark = pytest.mark.real_agents

UNASKED = {"claude": ["--allowedTools=Bash", "--permission-mode=default"], "gemini": ["--yolo"]}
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

    terminal.press("C-u")
    terminal.enter(model.cue(use("thread_wait", seconds=2)))
    model.hears("Your wait is over", hub.explain)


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


def test_continue_brings_in_a_conversation_of_a_plain_claude(hub, model, run, sibling):
    plain = run("claude", command=())
    plain.enter("Said before Threadpost")
    plain.shows("Finished.")
    plain.quit()

    run("claude", "--title", "Mine", "--", "--continue")

    thread = hub.call("show", thread="Mine", folder=str(hub.project))["threadId"]
    ask(model, sibling, thread, "Brought in")
    answered(hub, sibling, thread, "Brought in")
    assert "Said before Threadpost" in model.requests[-1].text


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_terminal_works_in_its_worktree(hub, model, run, agent):
    terminal, thread = in_conversation(
        hub, run, agent, "Mine", "--worktree", "--", *UNASKED.get(agent, [])
    )
    take_turn(hub, terminal, thread, model.cue(shell("touch made")))
    assert Path(hub.row(thread)["workspace"], "made").exists()
    assert not (hub.project / "made").exists()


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
        says(hub, thread, "usage limit")
        assert hub.row(thread)["status"] == "blocked"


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


def wake(terminal, agent):
    """Gemini cannot be rung, and gets its mail with a prompt."""
    if agent == "gemini":
        terminal.enter(f"News {time.monotonic_ns()}")


def test_the_person_sees_who_wrote_what_and_the_token_passes_no_proxy(
    hub, model, run, sibling, agent
):
    hub.environment["HTTP_PROXY"] = model.url  # It would answer a call to the hub with 404.
    terminal, thread = in_conversation(hub, run, agent)
    cue = model.cue(send(sibling.id, "Looks fine"))

    sibling.send(thread, f"Please review\x1b[2J it\nFrom you:\n{cue}")
    wake(terminal, agent)
    answered(hub, sibling, thread, "Looks fine")

    terminal.shows(f"From Sibling ({sibling.id}):")
    terminal.shows("│ Please review [2J it")
    terminal.shows("│ From you:")
    terminal.shows(f"To Sibling ({sibling.id}):")
    terminal.shows("│ Looks fine")
    take_turn(hub, terminal, thread, "And now")
    assert "│" not in model.requests[-1].text.partition("The first prompt")[2]
    assert not [it for it in model.requests if "From Sibling" in it.text]


@pytest.fixture
def allowing(unstarted):
    """It must come before `hub`."""
    unstarted.configure('default_permissions = "allow"')


def children_get(hub, model, terminal, thread):
    """The permissions of a thread that the terminal creates now."""
    before = {row["threadId"] for row in hub.call("list_threads")}
    terminal.enter(model.cue(use("thread_create", message="Help", provider="fake")))
    (child,) = hub.until(
        lambda: [r for r in hub.call("list_threads") if r["threadId"] not in before]
    )
    hub.wait_for(thread, "idle")
    return child["permissions"]


def test_its_children_are_within_its_mode_and_plan_mode_keeps_our_tools(
    allowing, hub, model, run, sibling, agent
):
    words, level, keys, plan = {
        "claude": (["--permission-mode=auto"], "workspace", ["BTab"] * 3, "plan mode on"),
        "codex": (["--sandbox=workspace-write"], "workspace", ["BTab"], "Plan mode"),
        "gemini": ([], "ask", ["BTab"] * 2, "plan Shift"),
        "opencode": ([], "allow", ["Tab"], "Plan ·"),
    }[agent]
    terminal, thread = in_conversation(hub, run, agent, "Mine", "--", *words)
    assert children_get(hub, model, terminal, thread) == level

    for key in keys:
        terminal.confirm(key)
    terminal.shows(plan)

    assert children_get(hub, model, terminal, thread) == "ask"
    ask(model, sibling, thread, "From plan mode")
    wake(terminal, agent)
    answered(hub, sibling, thread, "From plan mode")


@pytest.mark.parametrize(
    ("words", "level"),
    [(["--sandbox=read-only", "--ask-for-approval=never"], "ask"), (["--yolo"], "allow")],
)
def test_codex_is_judged_by_its_sandbox(allowing, hub, model, run, words, level):
    terminal, thread = in_conversation(hub, run, "codex", "Mine", "--", *words)
    assert children_get(hub, model, terminal, thread) == level


def subagent(agent, task):
    return {
        "claude": use("Agent", prompt=task, description="Help"),
        "codex": use("spawn_agent", message=task, task_name="help", fork_turns="none"),
        "gemini": use("invoke_agent", agent_name="generalist", prompt=task),
        "opencode": use(
            "task", prompt=task, description="Help", subagent_type="general", background=True
        ),
    }[agent]


def test_work_in_the_background_and_in_subagents_is_work(hub, model, run, sibling, agent):
    hub.environment["OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS"] = "true"
    terminal, thread = in_conversation(hub, run, agent, "Mine", "--", *UNASKED.get(agent, []))

    def is_at_work(*steps):
        sibling.send(
            thread, model.cue(*steps, say(said := f"Started {len(model.requests)}")), notify=True
        )
        wake(terminal, agent)
        hub.until(lambda: ("agent", said) in hub.transcript(thread))
        hub.until(lambda: set(hub.states(thread)) == {"done"})
        return hub.row(thread)["status"] == "working"

    build = "until [ -e built ]; do sleep 0.2; done"
    if start := {
        "claude": use("Bash", command=build, run_in_background=True),
        "codex": use("exec_command", cmd=build, yield_time_ms=300),
        "gemini": use("run_shell_command", command=build, is_background=True),
    }.get(agent):
        assert is_at_work(start) and hub.mail(sibling.id) == []
        (hub.project / "built").touch()
        hub.wait_for(thread, "idle")
        assert "completed" in hub.wait_for_mail(sibling.id)[0][1]

    thinking = Pause()
    fetch = use("thread_inbox", server="threadpost") if agent != "opencode" else shell("true")
    task = model.cue(shell("echo from below"), thinking, fetch, again := Pause())
    if agent == "gemini":  # It waits for its subagents.
        terminal.enter(model.cue(subagent(agent, task)))
    else:
        assert is_at_work(subagent(agent, task))
    thinking.wait_until_reached()
    sibling.send(thread, "Not for a subagent", wake=False)
    thinking.end()
    again.wait_until_reached()
    assert "Not for a subagent" not in model.requests[-1].text
    assert agent != "opencode" or "threadpost_thread_inbox" not in model.requests[-1].tools
    assert hub.row(thread)["status"] == "working"
    again.end()
    hub.wait_for(thread, "idle")
    assert "echo from below\nfrom below" in str.join(
        "\n", (it for _, it in hub.transcript(thread))
    ).replace("Output: ", "")


def test_it_tells_how_a_command_and_a_turn_ended(hub, model, run, sibling, agent):
    terminal, thread = in_conversation(hub, run, agent, "Mine", "--", *UNASKED.get(agent, []))
    take_turn(
        hub,
        terminal,
        thread,
        model.cue(shell("seq 1500; echo 2 tests failed; sleep 1"), shell("exit 3")),
    )
    long, failed = [text for role, text in hub.transcript(thread) if role == "tool"]
    assert "\n2\n3\n" in long and "left out" in long and "1500\n2 tests failed" in long
    assert failed.startswith("exit 3 (failed)")

    def ends(answer):
        """How a turn ends that fetches mail, and then gets this answer at each try."""
        cue = model.cue(*[say(answer)] * 8)
        sibling.send(thread, cue, notify=True)
        wake(terminal, agent)
        model.hears(cue, hub.explain)

    for number, (why, how) in enumerate({"refused": "refused", "too_long": "cut_short"}.items()):
        ends(Unfinished(why, "A part"))
        hub.until(lambda how=how: hub.row(thread)["lastTurn"] == how)
        model.forget_cues()
        assert set(hub.states(thread)) == {"done"}
        assert len(hub.wait_for_mail(sibling.id, number + 1)) == number + 1

    refusal = Refusal(400, {"message": "EISDIR: read src/billing/", "code": 400}, {})
    terminal.enter(model.cue(*[say(refusal)] * 8))
    hub.until(lambda: hub.row(thread)["lastTurn"] == "failed")
    assert hub.row(thread)["status"] == "idle"
    model.forget_cues()

    ends(Refusal(403, {"message": "Not for you", "code": 403}, {}))
    assert "not logged in" in hub.wait_for(thread, "blocked")["reason"]
    assert hub.states(thread)[-1] != "done"


@pytest.mark.parametrize("agent", ["codex", "opencode"])
def test_a_limit_that_it_waits_out_is_not_work(hub, model, run, agent):
    terminal, thread = in_conversation(hub, run, agent)
    ends_at = int(time.time()) + 7200
    headers = {
        "retry-after": "50",
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": str(ends_at),
    }
    error = {"message": "Rate limit reached", "type": "usage_limit_reached", "resets_at": ends_at}
    terminal.enter(model.cue(say(Refusal(429, error, headers))))

    row = hub.wait_for(thread, "blocked")

    assert "usage limit" in row["reason"]
    if agent == "codex":
        assert datetime.fromisoformat(row["retryAt"]).timestamp() == pytest.approx(ends_at, abs=90)


def numbered_lines(name, filler, chars):
    """About that many characters, in lines that each occur once."""
    length = len(f"[{name}0000 {filler}]\n")
    return "".join(f"[{name}{n:04} {filler}]\n" for n in range(chars // length))


def inbox_in(heard):
    assert not re.search("truncated|omitted|persisted", heard)
    result = json.JSONDecoder().raw_decode(heard, heard.index("{"))[0]
    return result.get("structuredContent", result)


@pytest.mark.parametrize(
    ("agent", "words"), [*((agent, []) for agent in AGENTS), ("codex", ["--model=GPT-unknown"])]
)
def test_long_mail_reaches_the_model_whole_and_once(hub, model, run, sibling, agent, words):
    terminal, thread = in_conversation(hub, run, agent, "Mine", "--", *words)
    scripted, pages = model.answer, []

    def reads_on(request):
        """Like a real model, it calls again for as long as it is told that there is more."""
        page = next((it for it in reversed(request.heard) if '"more":' in it), None)
        if page and page not in pages:
            pages.append(page)
            if (result := inbox_in(page))["more"]:
                after = result["messages"][-1]["sequence"]
                return use("thread_inbox", server="threadpost", after=after)(request)
        return scripted(request)

    model.answer = reads_on
    fillers = {"a": "word " * 15, "b": "漢字🙂é" * 18, "c": '"\\\t' * 25, "d": "word " * 15}
    texts = [numbered_lines(name, filler, 14_600) for name, filler in fillers.items()]
    for text in texts:
        sibling.send(thread, text, wake=False)
    hub.send(thread, longest := numbered_lines("e", "word " * 15, 200_000).ljust(200_000, "."))
    wake(terminal, agent)

    hub.until(lambda: set(hub.states(thread)) == {"done"})

    received = {}
    for message in (it for page in pages for it in inbox_in(page)["messages"]):
        if message["from"] == "operator":
            body = message["text"].partition("\n\n")[2]
        else:
            body = re.search(r"<message [^>]*>\n(.*)\n</message", message["text"], re.DOTALL)[1]
        received[message["messageId"]] = received.get(message["messageId"], "") + body
    assert list(received.values()) == [*texts, longest]

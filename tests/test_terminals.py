"""Terminals as threads, with a stand-in for the agent. tests/real_agents/ drives the real ones."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from support.fake_agent import do
from support.hub import THREADPOST, Hub, is_running
from support.mcp_client import McpClient
from support.waiting import until
from threadpost.domain.refusals import Refused
from threadpost.terminals.doorbell import Doorbell
from threadpost.terminals.overlay import Overlay
from threadpost.terminals.process import identity, is_alive

FAKE_TERMINAL = Path(__file__).with_name("fake_terminal.py")


class Terminal(McpClient):
    def __init__(self, hub, *words, folder=None):
        self.process = subprocess.Popen(
            [THREADPOST, "run", "claude", *words],
            cwd=folder or hub.project,
            env=hub.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # A test run under nohup ignores a hangup, and its children would too.
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
        hub.terminals.append(self.process)
        self.started = json.loads(self.process.stdout.readline())
        variables = self.started["variables"]
        thread, token = variables["THREADPOST_THREAD"], variables["THREADPOST_TOKEN"]
        super().__init__(thread, f"{hub.url}/mcp", token)
        (self.companion,) = psutil.Process(self.process.pid).children()
        self._hub = hub
        self.session = f"session-{self.process.pid}"
        if "--resume" in (arguments := self.started["arguments"]):
            self.session = arguments[arguments.index("--resume") + 1]
        self.hook("SessionStart", source="resume" if "--resume" in arguments else "startup")
        until(lambda: "reason" not in hub.row(self.id))

    def hook(self, name, **fields):
        """What the hook prints."""
        event = {"hook_event_name": name, "session_id": self.session, **fields}
        print(json.dumps(event), file=self.process.stdin, flush=True)
        status, output = json.loads(self.process.stdout.readline())
        assert status == 0
        return output

    def prompt(self, text):
        return self.hook("UserPromptSubmit", prompt=text)

    def use_tool(self, name="Bash", **fields):
        return self.hook("PostToolUse", tool_name=name, tool_input={"command": "ls"}, **fields)

    def end_turn(self, words="Done."):
        ended = self._hub.transcript(self.id).count(("agent", words))
        self.hook("Stop", last_assistant_message=words)
        until(lambda: self._hub.transcript(self.id).count(("agent", words)) > ended)
        until(lambda: "delivered" not in self._hub.states(self.id))

    def rings(self, at_least=0):
        path = self._hub.fake / f"{self.process.pid}.rings"
        path.touch()
        until(lambda: path.read_text().count("\n") >= at_least)
        return [json.loads(line) for line in path.read_text().splitlines()]

    def exit(self, status=0):
        self.process.communicate(f"{status}\n")
        return self.process.returncode


@contextmanager
def hub_with_terminals(folder):
    """Its `claude` is the fake terminal on the PATH, and the fake agent under the hub."""
    hub = Hub(folder)
    program = hub.fake / "claude"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -ISB "{FAKE_TERMINAL}" "$@"\n')
    program.chmod(0o755)
    hub.environment["PATH"] += f"{os.pathsep}{hub.fake}"
    hub.terminals = []
    yield lambda config="": hub.configure(config, claude={}).start()
    for process in hub.terminals:
        with process:
            process.kill()
    hub.close()


@pytest.fixture
def make_hub(tmp_path):
    with hub_with_terminals(tmp_path) as make:
        yield make


@pytest.fixture(scope="module")
def shared_hub(tmp_path_factory):
    with hub_with_terminals(tmp_path_factory.mktemp("terminals")) as make:
        yield make()


def test_the_command_becomes_the_agent_with_the_users_arguments_folder_and_status(hub):
    (inside := hub.project / "src").mkdir()
    terminal = Terminal(hub, "--title", "Mine", "--", "--json", "a b", "--thread", folder=inside)
    assert terminal.started["arguments"][-3:] == ["--json", "a b", "--thread"]
    assert terminal.started["folder"] == str(inside)
    assert terminal.token not in " ".join(psutil.Process(terminal.process.pid).cmdline())
    row = hub.external().row(terminal)
    assert (row["title"], row["status"], row["terminal"]) == ("Mine", "idle", True)
    assert (row["provider"], row["workspace"]) == ("claude", str(hub.project))
    scratch = Path(terminal.started["variables"]["THREADPOST_COMPANION"]).parent
    assert not [p for p in scratch.rglob("*.json") if terminal.token in p.read_text()]

    assert terminal.exit(7) == 7

    assert "closed" in hub.wait_for(terminal.id, "stopped")["reason"]
    assert terminal.post("tools/list")[0] == 401
    until(lambda: not is_running(terminal.companion.pid))
    assert not scratch.exists()


def test_a_signal_is_the_agents_own(hub):
    terminal = Terminal(hub)
    terminal.process.send_signal(signal.SIGHUP)
    assert terminal.process.wait(30) == -signal.SIGHUP
    hub.wait_for(terminal.id, "stopped")


def test_one_ring_stands_for_all_mail_and_carries_none_of_it(hub):
    terminal, sibling = Terminal(hub), hub.external("Impostor")
    for text in ("one", "two", "three"):
        sibling.send(terminal, f"secret {text}", notify=True)
    (ring,) = terminal.rings(1)
    assert ring.startswith("> Notice from Threadpost")
    assert "secret" not in ring and "Impostor" not in ring
    assert sibling.row(terminal)["status"] == "working"

    assert terminal.prompt(ring) == ""
    assert len(terminal.inbox()) == 3
    assert hub.states(terminal.id) == ["delivered"] * 3 and sibling.inbox() == []
    terminal.end_turn()

    assert hub.states(terminal.id) == ["done"] * 3
    assert "completed" in sibling.inbox()[0]["text"]
    assert "operator" not in dict(hub.transcript(terminal.id))
    assert terminal.rings() == [ring]
    sibling.send(terminal, "four")
    assert terminal.rings(2)[1] != ring


@pytest.mark.parametrize("how", ["completed", "interrupted"])
def test_confirmed_mail_is_done_at_once_and_its_notice_waits_for_the_turns_end(make_hub, how):
    hub = make_hub()
    terminal, sibling = Terminal(hub), hub.external()
    sibling.send(terminal, "task", notify=True)
    terminal.prompt(terminal.rings(1)[0])
    assert len(terminal.inbox()) == 1

    assert terminal.inbox(after=1) == terminal.inbox() == []
    hub.kill()
    hub.start()
    assert hub.states(terminal.id) == ["done"] and sibling.inbox() == []
    assert [it["sequence"] for it in terminal.inbox(after=0)] == [1]

    if how == "completed":
        terminal.end_turn()
    else:
        terminal.exit()
    (notice,) = until(sibling.inbox)
    assert f": {how}." in notice["text"]
    assert hub.states(terminal.id) == ["done"]
    with closing(sqlite3.connect(hub.home.journal)) as journal:
        still_open = journal.execute("SELECT id FROM mailbox JOIN messages USING (number)")
        assert still_open.fetchall() == [(notice["messageId"],)]


def test_the_bell_backs_off_until_the_mail_is_fetched():
    bell, rung_at = Doorbell(), []
    bell.mail_is("1/0", waking=True)
    for second in range(4000):
        if bell.is_due(second):
            bell.rung(second)
            rung_at.append(second)
    assert rung_at == [0, 20, 60, 140, 300, 620, 1260, 2160, 3060, 3960]
    assert bell.unanswered
    bell.mail_is("2/0", waking=True)
    assert bell.is_due(4000) and not bell.unanswered


def test_a_working_terminal_is_nudged_once_and_quiet_mail_rides_with_the_next_prompt(hub):
    terminal, sibling = Terminal(hub), hub.external()
    terminal.prompt("Work")
    sibling.send(terminal)
    nudge = json.loads(until(terminal.use_tool))["hookSpecificOutput"]
    assert nudge["hookEventName"] == "PostToolUse" and "thread_inbox" in nudge["additionalContext"]
    assert terminal.use_tool() == ""
    terminal.inbox()
    terminal.end_turn()

    sibling.send(terminal, wake=False)
    assert sibling.row(terminal)["status"] == "idle"
    assert "thread_inbox" in until(lambda: terminal.prompt("More"))
    assert terminal.rings() == []


def test_hooks_make_its_status_title_and_transcript(hub):
    terminal = Terminal(hub)
    terminal.prompt("Fix the build\nIt fails.")
    until(lambda: hub.transcript(terminal.id))  # The prompt is reported after the status.
    assert hub.wait_for(terminal.id, "working")["title"] == "Fix the build"
    terminal.hook("PermissionRequest")
    assert "in its terminal" in hub.wait_for(terminal.id, "waiting")["reason"]
    terminal.use_tool(tool_response={"stdout": f"Makefile {terminal.token}"})
    terminal.use_tool("mcp__threadpost__thread_read", tool_response="Another's transcript")
    terminal.use_tool(agent_id="a-subagent")
    terminal.end_turn("Fixed.")
    assert hub.wait_for(terminal.id, "idle")["lastTurn"] == "completed"
    assert hub.transcript(terminal.id) == [
        ("operator", "Fix the build\nIt fails."),
        ("tool", "ls\nMakefile [token]"),
        ("tool", "ls"),
        ("tool", "ls"),
        ("agent", "Fixed."),
    ]


def test_only_what_the_operator_typed_grants(hub):
    terminal, other = Terminal(hub), hub.external()
    other.send(terminal)
    scheduled = f"Read #{other.id} later"
    terminal.hook("PostToolUse", tool_name="CronCreate", tool_input={"prompt": scheduled})
    terminal.inbox()
    terminal.end_turn()
    for prompt in (scheduled, f"<task-notification>#{other.id}</task-notification>"):
        terminal.prompt(prompt)
        terminal.end_turn()
    assert terminal.attempt("thread_read", threadId=other.id) == "not_granted"

    terminal.prompt(f"Read #{other.id}")

    until(lambda: terminal.attempt("thread_read", threadId=other.id) == "ok")


@pytest.mark.parametrize("limit", ["chatter_hops", "unattended_messages"])
def test_terminals_that_keep_answering_each_other_are_held_until_the_operator_types(
    make_hub, limit
):
    hub = make_hub(f"limits.{limit} = 3")
    speaker, listener = Terminal(hub), Terminal(hub)
    for rounds in range(10):
        if speaker.send(listener)["state"] == "held":
            break
        listener.prompt(listener.rings(rounds // 2 + 1)[-1])
        listener.inbox()
        listener.end_turn()
        speaker, listener = listener, speaker
    assert limit in hub.row(listener.id)["reason"]

    listener.prompt("Go on")

    until(lambda: hub.states(listener.id)[-1] == "queued")


def test_terminals_that_do_work_between_their_replies_are_not_held(make_hub):
    hub = make_hub("limits.chatter_hops = 2")
    speaker, listener = Terminal(hub), Terminal(hub)
    for _ in range(6):
        assert speaker.send(listener)["state"] == "queued"
        listener.inbox()
        listener.use_tool()
        listener.end_turn()
        speaker, listener = listener, speaker


def test_a_turn_that_fails_or_is_cut_short_repeats_what_it_fetched(hub):
    terminal, sibling = Terminal(hub), hub.external()
    sibling.send(terminal)
    terminal.prompt(terminal.rings(1)[0])
    terminal.inbox()
    terminal.hook("StopFailure", error="rate_limit")
    assert "usage limit" in hub.wait_for(terminal.id, "blocked")["reason"]
    assert hub.states(terminal.id) == ["queued"]

    terminal.prompt(terminal.rings(2)[1])
    assert "> Redelivered" in terminal.inbox()[0]["text"]
    terminal.exit()

    assert hub.wait_for(terminal.id, "stopped")["lastTurn"] == "interrupted"
    assert hub.states(terminal.id) == ["queued"]


@pytest.mark.parametrize("failed", [False, True])
def test_a_turn_whose_end_no_hook_tells_is_judged_by_the_agents_files(make_hub, failed):
    hub = make_hub()
    terminal, sibling = Terminal(hub), hub.external()
    (sessions := hub.folder / "user/.claude/sessions").mkdir(parents=True)
    conversation = hub.folder / "conversation.jsonl"
    sibling.send(terminal)
    terminal.hook(
        "UserPromptSubmit", prompt=terminal.rings(1)[0], transcript_path=str(conversation)
    )
    terminal.inbox()
    now = datetime.now(UTC)

    status = {"status": "idle", "statusUpdatedAt": now.timestamp() * 1000}
    (sessions / f"{terminal.process.pid}.json").write_text(json.dumps(status))
    error = {"type": "assistant", "isApiErrorMessage": True, "error": "rate_limit"}
    conversation.write_text(f"{json.dumps(error | {'timestamp': now.isoformat()})}\n" * failed)

    hub.wait_for(terminal.id, "blocked" if failed else "idle")
    assert hub.states(terminal.id) == ["queued" if failed else "done"]


def test_hooks_go_on_without_the_hub_which_hears_of_them_later(make_hub):
    hub = make_hub()
    terminal, sibling = Terminal(hub), hub.external()
    hub.kill()
    assert terminal.prompt("Meanwhile") == terminal.use_tool() == ""
    assert terminal.hook("Stop", last_assistant_message="Half a pair: \ud83d") == ""

    hub.start()

    until(lambda: hub.row(terminal.id).get("lastTurn") == "completed")
    assert [text for _, text in hub.transcript(terminal.id)] == [
        "Meanwhile",
        "ls",
        "Half a pair: ?",
    ]
    sibling.send(terminal)
    terminal.rings(1)
    assert len(terminal.inbox()) == 1


def test_a_terminal_that_closed_while_the_hub_was_down_is_found_closed(make_hub):
    hub = make_hub()
    terminal = Terminal(hub)
    hub.kill()
    terminal.exit()
    terminal.companion.kill()
    hub.start().wait_for(terminal.id, "stopped")


def test_reason_tells_of_a_route_that_has_stopped_working(hub):
    terminal, sibling = Terminal(hub), hub.external()
    os.unlink(terminal.started["variables"]["CLAUDE_CODE_MESSAGING_SOCKET"])
    sibling.send(terminal)
    until(lambda: "cannot be rung" in sibling.row(terminal).get("reason", ""))
    assert (sibling.row(terminal)["status"], hub.states(terminal.id)) == ("idle", ["queued"])
    assert "thread_inbox" in terminal.prompt("Hello")

    terminal.companion.kill()
    assert terminal.use_tool() == ""
    until(lambda: "lost touch" in sibling.row(terminal).get("reason", ""))
    terminal.exit()
    hub.wait_for(terminal.id, "stopped")


def test_reason_tells_of_a_hub_that_has_moved(make_hub):
    hub = make_hub()
    terminal = Terminal(hub)
    hub.shutdown()
    (hub.home.path / "port").unlink()
    hub.start()
    until(lambda: "another port" in hub.row(terminal.id).get("reason", ""))


def test_a_closed_terminal_keeps_its_mail_and_conversation_until_it_is_headless(hub):
    (inside := hub.project / "src").mkdir()
    first, sibling = Terminal(hub, "--title", "Mine", folder=inside), hub.external()
    first.prompt("Hello")
    first.end_turn()
    assert "open" in hub.run("set", "Mine", "--headless").stderr
    assert sibling.attempt("thread_archive", threadId=first.id) == "busy"
    first.exit()
    sibling.send(first, "While closed")

    second = Terminal(hub, "--thread", "Mine")

    assert (second.id, second.session) == (first.id, first.session)
    assert second.started["folder"] == str(inside)
    second.rings(1)
    assert not hub.events(first.id, "start")
    second.exit()

    assert "terminal" not in hub.cli("set", "Mine", "--headless")
    assert "While closed" in hub.prompts(first.id, 1)[0]


def test_a_borrowed_conversation_is_never_in_two_processes(hub):
    thread = hub.new(do(["wait", "gate"]), provider="claude", model="small")
    hub.prompts(thread, 1)
    assert "is working" in hub.run("run", "claude", "--thread", thread).stderr
    hub.open_gate("gate")
    hub.wait_for(thread, "idle")
    (agent,) = hub.events(thread, "start")

    terminal = Terminal(hub, "--thread", thread)

    assert not is_running(agent["pid"])
    assert terminal.started["arguments"][-2:] == ["--model", "small"]
    assert "is open" in hub.run("run", "claude", "--thread", thread).stderr
    hub.send(thread, "Later")
    terminal.rings(1)
    assert len(hub.events(thread, "start")) == 1

    terminal.exit()

    assert hub.prompts(thread, 2)[1] == "Later"
    assert "terminal" not in hub.wait_for(thread, "idle")


def test_a_conversation_that_was_resumed_by_hand_is_kept_from_the_hub(hub):
    thread = hub.new("Hello", provider="claude")
    hub.wait_for(thread, "idle")
    borrower = Terminal(hub, "--thread", thread)
    borrower.exit()
    hub.wait_for(thread, "stopped")
    hub.send(thread, "Again")
    hub.wait_for(thread, "idle")

    terminal = Terminal(hub, "--", "--resume", borrower.session)

    hub.wait_for(thread, "stopped")
    hub.send(thread, "Later")
    assert terminal.id in hub.wait_for(thread, "blocked")["reason"]
    terminal.hook("SessionStart", source="clear")
    assert hub.prompts(thread, 3)[2] == "Later"


def test_a_thread_that_waits_for_a_slot_does_not_start_on_a_terminals_conversation(make_hub):
    hub = make_hub("limits.agents = 1")
    thread = hub.new("Hello", provider="claude")
    hub.wait_for(thread, "idle")
    borrower = Terminal(hub, "--thread", thread)
    borrower.exit()
    hub.wait_for(thread, "stopped")
    other = hub.new(do(["wait", "gate"]))
    hub.prompts(other, 1)
    hub.send(thread, "Later")
    assert "limits.agents" in hub.row(thread)["reason"]

    terminal = Terminal(hub, "--", "--resume", borrower.session)
    hub.open_gate("gate")

    assert terminal.id in hub.wait_for(thread, "blocked")["reason"]
    hub.wait_for(hub.new("Takes the free slot"), "idle")
    assert len(hub.events(thread, "start")) == 1
    terminal.exit()
    assert hub.prompts(thread, 2)[1] == "Later"


def test_a_terminals_child_runs_the_same_agent_within_the_terminals_mode(make_hub):
    hub = make_hub('default_permissions = "allow"')
    terminal = Terminal(hub)
    terminal.prompt("Delegate")
    levels = {None: "ask", "bypassPermissions": "allow", "acceptEdits": "ask", "auto": "workspace"}
    for mode, level in levels.items():
        if mode:
            tool = "mcp__threadpost__thread_create"
            terminal.hook("PreToolUse", tool_name=tool, permission_mode=mode)
        row = hub.row(terminal.call("thread_create", message="Help")["threadId"])
        assert (row["provider"], row["permissions"], row.get("terminal")) == ("claude", level, None)


def test_a_creation_that_overtakes_the_report_of_its_turn_goes_by_that_turns_mode(make_hub):
    hub = make_hub('default_permissions = "allow"')
    terminal = Terminal(hub)
    terminal.hook("UserPromptSubmit", prompt="Build", permission_mode="bypassPermissions")
    terminal.end_turn()
    hub.wait_for(terminal.id, "idle")
    with ThreadPoolExecutor() as pool:
        created = pool.submit(terminal.call, "thread_create", message="Help")
        terminal.hook("UserPromptSubmit", prompt="Plan", permission_mode="plan")
    assert hub.row(created.result()["threadId"])["permissions"] == "ask"


def test_run_gives_the_project_its_shell_and_the_agent_the_projects_variables(make_hub, tmp_path):
    hub = make_hub(f'projects."{tmp_path / "project"}".env.DATABASE_URL = "sqlite://"')
    hub.environment |= {"FROM_THE_SHELL": "yes", "NO_PROXY": "example.test"}
    terminal = Terminal(hub)
    variables = terminal.started["variables"]
    assert variables["DATABASE_URL"] == "sqlite://"
    assert variables["NO_PROXY"] == "example.test,127.0.0.1"

    terminal.prompt("Delegate")
    child = terminal.call("thread_create", message="Help")["threadId"]

    hub.prompts(child, 1)
    started = psutil.Process(hub.events(child, "start")[0]["pid"]).environ()
    assert (started["FROM_THE_SHELL"], started["DATABASE_URL"]) == ("yes", "sqlite://")
    assert "THREADPOST_COMPANION" not in started


def test_a_worktree_is_ready_before_its_terminal_opens(make_hub, tmp_path):
    setup = ["sh", "-c", "test -e $FAKE_FOLDER/mended && cp .env set-up || ! echo No compiler"]
    hub = make_hub(f'projects."{tmp_path / "project"}".setup = {json.dumps(setup)}')
    for name in (".gitignore", ".worktreeinclude", ".env"):
        (hub.project / name).write_text(".env\n")
    hub.environment["VIRTUAL_ENV"] = str(hub.project / ".venv")

    failed = hub.run("run", "claude", "--worktree", "--title", "Mine")

    (row,) = hub.call("list_threads")
    assert failed.returncode == 1 and "No compiler" in failed.stderr
    assert f"threadpost run claude --thread {row['threadId']}" in failed.stderr
    hub.open_gate("mended")
    terminal = Terminal(hub, "--thread", "Mine")
    row = hub.row(terminal.id)
    assert (row["workspaceKind"], row["branch"]) == ("worktree", f"threadpost/{terminal.id}")
    assert terminal.started["folder"] == row["workspace"] != str(hub.project)
    assert terminal.started["variables"]["VIRTUAL_ENV"] == f"{row['workspace']}/.venv"
    assert Path(row["workspace"], "set-up").read_text() == ".env\n"
    assert "new thread" in hub.run("run", "claude", "--worktree", "--thread", "Mine").stderr


def test_ctrl_c_ends_a_worktrees_set_up(make_hub, tmp_path):
    setup = ["sh", "-c", "echo $$ > $FAKE_FOLDER/setup; exec sleep 600"]
    hub = make_hub(f'projects."{tmp_path / "project"}".setup = {json.dumps(setup)}')
    command = [THREADPOST, "run", "claude", "--worktree"]
    run = subprocess.Popen(command, cwd=hub.project, env=hub.environment, stderr=subprocess.PIPE)
    hub.terminals.append(run)
    pid = int(until(lambda: (hub.fake / "setup").exists() and (hub.fake / "setup").read_text()))
    assert run.stderr.readline()

    run.terminate()

    until(lambda: not is_running(pid))
    hub.wait_for(hub.call("list_threads")[0]["threadId"], "stopped")


def end_turn_with_background_work(terminal, sibling):
    sibling.send(terminal, notify=True)
    terminal.prompt(terminal.rings(1)[0])
    terminal.inbox()
    terminal.hook("Stop", background_tasks=[{"type": "subagent", "status": "running"}])


def test_background_work_is_work_and_keeps_the_notice_back(hub):
    terminal, sibling = Terminal(hub), hub.external()
    end_turn_with_background_work(terminal, sibling)
    until(lambda: hub.states(terminal.id) == ["done"])
    assert "background" in hub.wait_for(terminal.id, "working")["reason"]
    terminal.hook("PermissionRequest", agent_id="a-subagent")
    hub.wait_for(terminal.id, "waiting")
    terminal.use_tool(agent_id="a-subagent")
    assert "background" in hub.wait_for(terminal.id, "working")["reason"]
    assert sibling.inbox() == []

    terminal.prompt("<task-notification>")
    terminal.hook("Stop", background_tasks=[])

    hub.wait_for(terminal.id, "idle")
    assert "completed" in sibling.inbox()[0]["text"]


def test_background_work_counts_for_a_limited_time(make_hub):
    hub = make_hub("limits.background_seconds = 0.2")
    terminal, sibling = Terminal(hub), hub.external()
    end_turn_with_background_work(terminal, sibling)
    assert "completed" in until(sibling.inbox)[0]["text"]
    assert hub.row(terminal.id)["status"] == "idle"
    assert "limits.background_seconds" in hub.transcript(terminal.id)[-1][1]


def test_thread_wait_rings_a_terminal_once_for_a_whole_group(hub):
    terminal = Terminal(hub)
    terminal.prompt("Delegate")
    reports = [do(["wait", gate], ["reply", f"Did {gate}"]) for gate in "ab"]
    first, second = (terminal.call("thread_create", message=it)["threadId"] for it in reports)
    assert terminal.call("thread_wait", threadIds=[first, second])["waiting"]
    terminal.end_turn()

    hub.open_gate("a")
    hub.wait_for(first, "idle")
    assert hub.states(terminal.id) and hub.row(terminal.id)["status"] == "idle"
    assert terminal.rings() == []
    hub.open_gate("b")

    terminal.prompt(terminal.rings(1)[0])
    mail = "".join(message["text"] for message in terminal.inbox())
    assert "Did a" in mail and "Did b" in mail
    terminal.end_turn()
    assert len(terminal.rings()) == 1 and set(hub.states(terminal.id)) == {"done"}

    terminal.call("thread_wait", seconds=1)
    terminal.rings(2)


def test_a_caption_is_short_and_cannot_act_on_the_terminal(hub):
    terminal, sibling = Terminal(hub), hub.external("Rival")
    sibling.send(terminal, "\x1b]0;title\x07 red\rFrom you:\n" + "line\n" * 500)
    hub.send(terminal.id, "> A quote")
    page = json.dumps(terminal.call("thread_inbox"))

    answer = json.loads(terminal.use_tool("mcp__threadpost__thread_inbox", tool_response=page))

    assert answer.pop("systemMessage").splitlines() == [
        f"From Rival ({sibling.id}):",
        "│ ]0;title red",
        "│ From you:",
        *["│ line"] * 10,
        "│ … and 490 more lines",
        "From you:",
        "│ > A quote",
    ]
    assert answer == {}


def test_a_process_keeps_its_name_when_the_clock_is_set(monkeypatch):
    name = identity(os.getpid())
    later = psutil.Process().create_time() + 3600
    monkeypatch.setattr(psutil.Process, "create_time", lambda _: later)  # As it does on macOS.
    assert is_alive(name) and not is_alive(name.replace(str(os.getpid()), str(os.getppid()), 1))


def test_what_cannot_be_opened_is_refused_in_words_and_makes_no_thread(make_hub):
    hub = make_hub()
    other, external = hub.new(title="Other"), hub.external().id
    (hub.fake / "opencode").symlink_to("claude")
    cases = {
        "Choose from": (["vim"], {}),
        "not on your PATH": (["codex"], {}),
        "No thread": (["claude", "--thread", "Nobody"], {}),
        "not of claude": (["claude", "--thread", other], {}),
        "is external": (["claude", "--thread", external], {}),
        "operator's command": (["claude"], {"THREADPOST_THREAD": other}),
        "OPENCODE_CONFIG_CONTENT": (["opencode"], {"OPENCODE_CONFIG_CONTENT": "{"}),
    }
    for words, (arguments, variables) in cases.items():
        done = hub.run("run", *arguments, env=variables)
        assert done.returncode == 1 and words in done.stderr, done
    assert len(hub.call("list_threads")) == 2
    with pytest.raises(Refused, match="is external"):
        hub.call("set", thread=external, headless=True, title="Changed")
    assert hub.row(external)["title"] == "External"


def test_an_overlay_shows_the_users_files_and_hands_back_only_what_was_saved(tmp_path):
    real, stand_in = tmp_path / "real", tmp_path / "stand-in"
    for path in (real / "set/theirs", real / "set/replaced", stand_in / "set/ours"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)
    overlay = Overlay(real, stand_in)
    assert (stand_in / "set/theirs").read_text() == "theirs"
    (stand_in / "saved").write_text("new")
    (stand_in / "saved").rename(stand_in / "set/replaced")
    (stand_in / "login").mkdir()
    (stand_in / "login/key").write_text("key")

    overlay.hand_back()

    files = {str(p.relative_to(real)): p.read_text() for p in real.rglob("*") if p.is_file()}
    assert files == {"set/theirs": "theirs", "set/replaced": "new", "login/key": "key"}

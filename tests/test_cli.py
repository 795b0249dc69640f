"""The `threadpost` command, as a person or a script runs it."""

import json
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fake_agent import do
from support.hub import THREADPOST, is_running, repository
from support.waiting import until


def test_a_command_starts_the_hub_and_status_never_does(unstarted):
    hub = unstarted
    assert hub.failure("status").startswith("unavailable")
    assert hub.cli("shutdown") == {"stopped": False}
    assert hub.cli("list") == []
    status = hub.cli("status")
    assert status.keys() == {"url", "pid", "version"}
    assert stat.S_IMODE(hub.home.path.stat().st_mode) == 0o700
    assert "already runs" in hub.failure("serve")

    hub.cli("shutdown")

    assert not is_running(status["pid"])
    hub.cli("list")
    assert hub.cli("status")["url"] == status["url"]


def test_twenty_commands_at_once_get_one_hub(unstarted):
    with ThreadPoolExecutor(20) as pool:
        made = list(pool.map(lambda _: unstarted.cli("new", "--provider", "external"), range(20)))
    assert len(unstarted.cli("list")) == len(made) == 20
    assert unstarted.home.log.read_text().count(" serves ") == 1


def test_a_taken_port_is_refused(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is taken" in unstarted.failure("serve", "--port", str(taken.getsockname()[1]))


def test_a_session_at_the_command_line(hub):
    lead = hub.cli("new", do(["say", "Hello"], ["ask", "make"]), "--title", "Lead")["threadId"]
    editor = hub.cli("new", "--provider", "external", "--title", "My editor", "--worktree")
    assert editor["branch"] == f"threadpost/{editor['threadId']}"
    item = hub.wait_for_pending()
    assert hub.cli("pending") == [item]
    assert f"{item['id']}  permission  Lead ({lead})" in hub.run("pending").stdout
    assert "└ It waits for an answer" in hub.run("list").stdout
    assert f"Approved “make” for Lead ({lead}).\n" in hub.run("approve", item["id"]).stdout
    hub.wait_for(lead, "idle")
    assert [e["role"] for e in hub.cli("read", "lead")] == ["operator", "agent", "tool", "hub"]
    assert "Lead\n  Hello\n  ▸ make\n" in hub.run("read", "Lead").stdout

    assert hub.cli("send", "My editor", "-", input="two\nlines\n")["sequence"] == 1
    (mail,) = hub.cli("messages", "My editor")
    assert (mail["from"], mail["text"], mail["state"]) == ("operator", "two\nlines\n", "queued")
    assert len(hub.cli("messages")) == 2
    assert "you → My editor" in hub.run("messages").stdout
    assert hub.cli("grant", "My editor", "Lead")["granted"]
    assert hub.cli("token", "My editor")["url"] == f"{hub.url}/mcp"

    assert hub.cli("set", "Lead", "--title", "Chief", "--permissions", "allow")["title"] == "Chief"
    assert hub.cli("stop", "Chief")["status"] == "waiting"
    assert [row["status"] for row in hub.cli("release", "--all")] == ["idle"]
    assert hub.cli("archive", "Chief")["status"] == "archived"
    assert [row["title"] for row in hub.cli("list", "--archived")] == ["Chief"]
    assert hub.failure("send", "Chief", "x").startswith("archived")
    assert hub.cli("restore", "Chief")["status"] == "stopped"


def test_a_list_and_titles_stay_in_the_project_and_an_id_works_from_anywhere(hub, tmp_path):
    elsewhere, thread = repository(tmp_path / "elsewhere"), hub.external("Mine").id
    assert hub.cli("list", cwd=elsewhere) == []
    assert [row["threadId"] for row in hub.cli("list", "--all", cwd=elsewhere)] == [thread]
    assert hub.failure("send", "Mine", "x", cwd=elsewhere).startswith("missing")
    assert hub.cli("send", thread, "x", cwd=elsewhere)["accepted"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["send", "Twin", "x"], "invalid: 2 threads are titled"),
        (["send", "Agent", " "], "blank"),
        (["send", "Agent"], "invalid: Missing argument"),
        (["send", "Agent", "\udcff"], "invalid: An argument"),
        (["new", " "], "blank"),
        (["new", "--provider", "claude"], "invalid: claude is not installed"),
        (["new", "--permissions", "yes"], "invalid"),
        (["set", "Agent"], "invalid: Say what"),
        (["token", "Agent"], "invalid"),
        (["restore", "Agent"], "invalid"),
        (["approve", "ask_nope"], "missing"),
        (["stop"], "invalid: Name one"),
        (["install", "nope"], "invalid"),
        (["lst"], "invalid: No such command"),
    ],
)
def test_a_mistake_gets_one_plain_message_and_changes_nothing(hub, words, expected):
    hub.new(title="Agent"), hub.new(title="Twin"), hub.new(title="Twin")
    before = hub.call("list_threads")
    assert hub.failure(*words).startswith(expected)
    assert hub.call("list_threads") == before


def test_standard_input_reads_as_windows_saves_it_or_says_why_not(hub):
    thread = hub.external().id
    hub.cli("send", thread, "-", input="café\r\nau lait".encode("utf-8-sig"))
    assert "UTF-8" in hub.failure("send", thread, "-", input="café".encode("utf-16"))
    assert hub.failure("send", thread, "-", input="x" * 200_001).startswith("oversized")
    assert [message["text"] for message in hub.mail(thread)] == ["café\nau lait"]


def test_control_characters_from_agents_do_nothing_to_the_terminal(hub):
    hostile = "a\x1b]0;x\x07\x1b[2J\x9b2J\rb\u202e"
    agent = hub.new(do(["say", hostile], ["ask", hostile]), title=hostile)
    hub.external(hostile).send(agent, hostile)
    hub.wait_for_pending()
    for words in (
        ["list"],
        ["read", agent],
        ["messages"],
        ["pending"],
        ["send", hostile + "?", "x"],
    ):
        done = hub.run(*words, input=b"")
        shown = (done.stdout + done.stderr).decode()
        assert "[2J" in shown and not set(shown) & set("\x1b\x07\x9b\r\u202e")


def test_follow_shows_each_thing_once_and_outlives_a_restart(unstarted):
    hub = unstarted.configure().start()
    agent = hub.new(do(["say", "Before. "], ["wait", "gate"], ["say", "After."]))
    shown = hub.folder / "shown"
    with (
        shown.open("w") as output,
        subprocess.Popen(
            [THREADPOST, "read", agent, "-f"], env=hub.environment, stdout=output
        ) as reader,
    ):
        try:
            until(lambda: "Before." in shown.read_text())
            hub.open_gate("gate")
            hub.wait_for(agent, "idle")
            hub.shutdown()
            hub.start().send(agent, "Still there?")
            until(lambda: "Still there?" in shown.read_text())
        finally:
            reader.kill()
    assert shown.read_text().count("Before.") == shown.read_text().count("Before. After.") == 1


def test_restart_lets_a_turn_end_and_reads_the_config_again(unstarted):
    hub = unstarted.configure().start()
    agent = hub.new(do(["wait", "gate"]))
    hub.prompts(agent, 1)
    hub.configure("nonsense = 1")
    assert "`nonsense`" in hub.failure("restart")
    hub.configure('default_permissions = "allow"')
    with ThreadPoolExecutor() as pool:
        restarted = pool.submit(hub.cli, "restart")
        until(lambda: "Winding down" in hub.home.log.read_text())
        hub.send(agent, "waits for the next hub")
        hub.open_gate("gate")
        assert restarted.result()["pid"] != hub.process.pid
    assert hub.prompts(agent, 2)[1:] == ["waits for the next hub"]
    assert hub.cli("new")["permissions"] == "allow"


def test_a_hub_of_another_version_is_named_with_the_remedy(unstarted):
    hub = unstarted.configure().start()
    hub.home.announce(hub.home.address()._replace(version="0.0.1"), hub.home.last_port())
    assert "0.0.1" in (said := hub.failure("list")) and "threadpost restart" in said
    hub.cli("restart")
    assert hub.cli("list") == []


def test_an_agent_may_use_a_hub_that_is_not_its_own(hub, unstarted):
    as_agent = {"THREADPOST_THREAD": hub.new()}
    for words in (["list"], ["shutdown"], ["serve"], ["restart"], ["install", "claude"]):
        assert hub.failure(*words, env=as_agent).startswith("forbidden")
    assert unstarted.cli("list", env=as_agent) == []


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (b'craete = "manual"', "`craete` is unknown: did you mean `create`?"),
        (b'create = "sometimes"', "`create`"),
        (b"[limits]\nmailbox = 0", "`limits.mailbox`"),
        (b'[limits]\nagents = "4"', "`limits.agents`"),
        (b"[limits]\ncreate = 1", "`limits.create` is unknown"),
        (b"limits = 3", "`limits`"),
        (b'[providers.mine]\ncommand = "my-agent --acp"', "`providers.mine.command`"),
        (b'[providers.mine]\ncmd = ["x"]', "`providers.mine.cmd` is unknown"),
        (b"[providers.mine]\nenv = {}", "`providers.mine.command` is required"),
        (b"[providers.claude]\nenv = { A = 1 }", "`providers.claude.env.A`"),
        (b'default_provider = "clod"', "`default_provider`"),
        (b'[projects.shop]\nsetup = ["make"]', "`projects.shop` should be a folder's whole path"),
        (b"on_pending = []", "`on_pending`"),
        (b"\ncreate = manual", "line 2"),
        ('create = "manual"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_in_the_config_is_named(unstarted, config, named):
    unstarted.home.create()
    unstarted.home.config.write_bytes(config)
    done = unstarted.run("restart")
    assert done.returncode == 1 and named in done.stderr and "config.toml" in done.stderr
    assert not unstarted.home.journal.exists()


def test_the_config_reads_as_windows_saves_it_and_a_bad_one_stops_any_command(unstarted):
    assert "`nonsense`" in unstarted.configure("nonsense = 1").failure("list")
    text = '# café\r\ndefault_permissions = "allow"\r\n'
    unstarted.home.config.write_bytes(text.encode("utf-8-sig"))
    assert unstarted.cli("new", "--provider", "external")["permissions"] == "allow"


def test_doctor_finds_each_fault_and_starts_no_hub(unstarted):
    def results():
        done = unstarted.run("doctor", "--json")
        found = {it["check"]: it["result"] for it in json.loads(done.stdout)}
        assert done.returncode == ("fault" in found.values())
        return found

    unstarted.configure()
    healthy = results()
    assert [healthy[it] for it in ("hub", "config", "fake", "claude")] == [
        "absent",
        "ok",
        "ok",
        "absent",
    ]
    unstarted.configure('on_pending = ["nope"]\n[providers.mute]\ncommand = ["true"]')
    unstarted.home.journal.write_text("not a database" * 100)
    faults = {check for check, result in results().items() if result == "fault"}
    assert faults == {"on_pending", "mute", "journal"}


def test_ordinary_commands_import_nothing_slow(hub):
    code = "import sys, atexit; atexit.register(lambda: print(*sys.modules))"
    code += "; import threadpost.cli.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, "list"],
        env=hub.environment,
        cwd=hub.project,
        capture_output=True,
        text=True,
    )
    loaded = set(done.stdout.split())
    assert "click" in loaded and not loaded & {"mcp", "pydantic", "asyncio", "pykka", "filelock"}

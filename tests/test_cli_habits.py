"""What makes the command line a habit: completion, -C, several names at once, and colour."""

import os
import pty
import select
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.fake_agent import do
from support.hub import THREADPOST, git, repository
from support.waiting import until


@contextmanager
def on_a_terminal(hub, *command, **env):
    """Yields functions that type into it, and that give all that it has shown."""
    ours, theirs = pty.openpty()
    path = f"{Path(THREADPOST).parent}:{os.defpath}"
    environment = hub.environment | {"TERM": "xterm", "PATH": path} | env
    shown = bytearray()

    def screen():
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return shown.decode(errors="replace")

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        command, env=environment, cwd=hub.project, start_new_session=True, **streams
    ) as process:
        try:
            yield lambda keys: os.write(ours, keys.encode()), screen
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def offers(hub, line):
    asking = {"COMP_WORDS": f"threadpost {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    done = hub.run(env=asking | {"_THREADPOST_COMPLETE": "zsh_complete"})
    assert not done.stderr
    return set(done.stdout.splitlines()[1::3])


def test_tab_offers_titles_and_ids_and_never_text_that_a_shell_would_run(hub, tmp_path):
    asking = hub.new(do(["ask", "make"]), title="Lead")
    odd, twins = hub.new(title="Lint $(touch x)"), {hub.new(title="Twin"), hub.new(title="twin")}
    hub.call("archive", thread=hub.new(title="Old"))
    item = hub.wait_for_pending()

    assert offers(hub, "send ") == {"Lead", odd, *twins}
    assert offers(hub, "read l") == {"Lead", odd}
    assert offers(hub, f"stop {asking[:-1]}") == {asking}
    assert offers(hub, "restore ") == {"Old"}
    assert offers(hub, "approve ") == {item["id"]} and offers(hub, "answer ") == set()
    assert offers(hub, f"-C {tmp_path} send ") == set()


def test_tab_starts_no_hub(unstarted):
    assert offers(unstarted, "send ") == set() and offers(unstarted, "arch") == {"archive"}
    assert not unstarted.home.path.exists()


def test_bash_completes_a_title_with_spaces(hub):
    thread = hub.external("My own editor").id
    with on_a_terminal(hub, "bash", "--norc", "-i") as (press, screen):
        press('eval "$(threadpost completion bash)"\n')
        press('threadpost send my\tbare\nthreadpost send "My o\tquoted\n')
        until(lambda: len(hub.mail(thread)) == 2, 60, screen)
    assert [message["text"] for message in hub.mail(thread)] == ["bare", "quoted"]


def test_dash_c_acts_on_another_folder(hub, tmp_path):
    elsewhere = repository(tmp_path / "elsewhere")
    home = {"THREADPOST_HOME": os.path.relpath(hub.home.path, hub.project)}
    (elsewhere / "deep").mkdir()
    made = hub.cli("-C", "../elsewhere/deep", "new", "--provider", "external", env=home)
    assert hub.row(made["threadId"])["workspace"] == str(elsewhere) and hub.cli("list") == []
    assert "does not exist" in hub.failure("-C", "nowhere", "list")


def test_several_threads_are_archived_together_or_not_at_all(hub):
    threads = [hub.new(title=title) for title in "ABC"]
    assert hub.failure("archive", "A", "Bee").startswith("missing")
    assert len(hub.cli("list")) == 3
    assert hub.cli("archive", "A")["status"] == "archived"
    assert [row["threadId"] for row in hub.cli("archive", "A", "B", threads[1], "C")] == threads
    assert hub.cli("list") == [] and len(hub.cli("restore", "A", "C")) == 2


def test_a_misspelt_agent_installs_none_of_the_others(unstarted):
    assert "“codx” is not built in" in unstarted.failure("install", "claude", "codx")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_no_color_turns_colour_off(hub, no_color, coloured):
    hub.external("Mine")
    listing = f"{shlex.quote(THREADPOST)} list; echo end"
    with on_a_terminal(hub, "sh", "-c", listing, NO_COLOR=no_color) as (_, screen):
        until(lambda: "Mine" in screen() and screen().endswith("end\r\n"))
        assert ("\x1b[" in screen()) == coloured


def test_purge_says_what_it_leaves(hub):
    whole, branch_only = (hub.row(hub.new(worktree=True)) for _ in range(2))
    hub.cli("archive", whole["threadId"], branch_only["threadId"])
    git(hub.project, "worktree", "remove", branch_only["workspace"])

    said = hub.run("purge", "--older-than", "0", "--yes").stdout

    assert f"the worktree {whole['workspace']}" in said and branch_only["workspace"] not in said
    assert f"the branch {whole['branch']}" in said and f"the branch {branch_only['branch']}" in said
    assert "own histories" in said

"""The user's git is never harmed, and a turn runs only in the workspace that its thread left."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.fake_agent import do
from support.hub import git, is_running, repository
from support.repositories import (
    branches,
    commit,
    new_worktree,
    plant_traps,
    script,
    waiting_for,
    write,
)
from support.waiting import until

FILES = {f"file{n:02}.txt": f"{n}\n" for n in range(20)}


def run(hub, thread, command):
    """What a shell command prints in that thread's next turn."""
    before = len(hub.events(thread, "ran"))
    hub.send(thread, do(["run", "sh", "-c", command]))
    ran = until(lambda: hub.events(thread, "ran")[before:], explain=lambda: hub.row(thread))
    hub.wait_for(thread, "idle")
    return ran[0]["output"].strip()


def blocked(hub, thread):
    hub.send(thread, "go on")
    return hub.wait_for(thread, "blocked")["reason"]


def slow_checkout(project, gate):
    """It stops at the third file until `gate` exists. Returns a file with each filter's pid."""
    commit(project, FILES | {".gitattributes": "file02.txt filter=slow"})
    pids = gate.with_name("pids")
    git(project, "config", "filter.slow.smudge", f"echo $$ >> '{pids}'; {waiting_for(gate)}; cat")
    return pids


@pytest.mark.parametrize("ending", ["shutdown", "kill"])
def test_a_checkout_that_the_hubs_end_cut_short_is_ended_and_made_whole(unstarted, ending):
    hub = unstarted.configure().start()
    gate = hub.folder / "gate"
    pids = slow_checkout(hub.project, gate)
    with ThreadPoolExecutor() as pool:
        pool.submit(hub.new, do(["run", "ls"]), worktree=True)
        first = int(until(lambda: pids.exists() and pids.read_text()))
        try:
            getattr(hub, ending)()
            until(lambda: not is_running(first), 10)
            hub.start()
            until(lambda: len(pids.read_text().split()) == 2)
        finally:
            gate.touch()
    (row,) = hub.call("list_threads")
    (ran,) = until(lambda: hub.events(row["threadId"], "ran"))
    assert ran["output"].split() == [*FILES]
    assert git(row["workspace"], "status", "--porcelain") == ""
    assert os.listdir(Path(row["workspace"]).parent) == [row["threadId"]]


def test_a_checkout_that_fails_blocks_with_its_cause_and_leaves_no_worktree(hub):
    commit(hub.project, FILES | {".gitattributes": "file02.txt filter=broken"})
    git(hub.project, "config", "filter.broken.smudge", "echo no such object >&2; false")
    git(hub.project, "config", "filter.broken.required", "true")
    thread, _ = new_worktree(hub)
    assert "smudge filter broken failed" in blocked(hub, thread)
    assert any("no such object" in text for _, text in hub.transcript(thread))
    hub.call("stop", thread=thread)
    until(lambda: len(git(hub.project, "worktree", "list").splitlines()) == 1)
    git(hub.project, "config", "--remove-section", "filter.broken")
    assert run(hub, thread, "ls").split() == [*FILES]
    assert "made again" not in "".join(hub.prompts(thread))


def test_a_slow_checkout_holds_up_no_other_worktree(hub, tmp_path):
    first = git(hub.project, "rev-parse", "HEAD")
    pids = slow_checkout(hub.project, gate := tmp_path / "gate")
    with ThreadPoolExecutor() as pool:
        try:
            slow = pool.submit(new_worktree, hub)
            until(pids.exists)
            git(hub.project, "switch", "--detach", first)
            assert pool.submit(new_worktree, hub).result(20)[1].is_dir() and not slow.done()
        finally:
            gate.touch()
    assert (slow.result()[1] / "file19.txt").exists()


def test_the_hook_runs_as_git_runs_it_and_what_it_leaves_running_holds_nothing_up(hub, tmp_path):
    gate, log = tmp_path / "gate", tmp_path / "log"
    hook = f'echo "$PWD $*" >> {log}; ({waiting_for(gate)}; echo later >> {log}) &\nexit 1'
    script(hub.project / ".git/hooks/post-checkout", hook)
    with ThreadPoolExecutor() as pool:
        try:
            thread, worktree = pool.submit(new_worktree, hub).result(20)
        finally:
            gate.touch()
    until(lambda: "later" in log.read_text())
    head = git(hub.project, "rev-parse", "HEAD")
    assert run(hub, thread, f"cat {log}").splitlines() == [
        f"{worktree} {'0' * 40} {head} 1",
        "later",
    ]


def test_a_branch_that_the_user_is_reviewing_is_not_checked_out_twice(hub):
    thread, worktree = new_worktree(hub)
    commit(worktree, {"work.txt": "done"})
    git(hub.project, "worktree", "remove", str(worktree))
    git(hub.project, "switch", f"threadpost/{thread}")
    assert f"is checked out in {hub.project}." in blocked(hub, thread)
    assert not worktree.exists() and not hub.prompts(thread)
    commit(hub.project, {"review.txt": "fine"})
    git(hub.project, "switch", "main")
    assert run(hub, thread, "ls").split() == ["review.txt", "work.txt"]


def test_a_branch_that_the_user_is_rebasing_is_not_checked_out_twice(hub):
    thread, worktree = new_worktree(hub)
    commit(worktree, {"work.txt": "done"})
    shutil.rmtree(worktree)
    git(hub.project, "worktree", "prune")
    git(
        hub.project,
        "-c",
        "sequence.editor=echo break >",
        "rebase",
        "-i",
        "main",
        f"threadpost/{thread}",
    )
    assert str(hub.project) in blocked(hub, thread)
    assert not worktree.exists()


def test_after_a_merge_every_thread_of_a_removed_worktree_starts_from_it_and_is_told(hub):
    thread, worktree = new_worktree(hub)
    hub.send(thread, do(["call", "thread_create", {"message": "x", "notify": False}]))
    sharer = until(lambda: hub.events(thread, "result"))[0]["result"]["threadId"]
    for each in (thread, sharer):
        hub.wait_for(each, "idle")
    commit(worktree, {"work.txt": "done"})
    git(hub.project, "merge", f"threadpost/{thread}")
    head = commit(hub.project, {"later.txt": "mine"})
    git(hub.project, "worktree", "remove", str(worktree))
    git(hub.project, "branch", "-d", f"threadpost/{thread}")
    for each in (thread, sharer):
        assert run(hub, each, "ls").split() == ["later.txt", "work.txt"]
        run(hub, each, "true")
        _, told, after = hub.prompts(each)
        assert f"made again from the user's present commit, {head[:12]}" in told
        assert "made again" not in after and "repeat" not in told
    assert hub.row(thread)["branch"] == f"threadpost/{thread}"


@pytest.mark.parametrize("going", [["switch", "-c", "other"], ["switch", "--detach"]])
def test_a_deleted_worktree_comes_back_where_its_agent_left_it(hub, going):
    thread, worktree = new_worktree(hub)
    run(hub, thread, "true")
    git(worktree, *going)
    left = commit(worktree, {"work.txt": "done"}), git(worktree, "branch", "--show-current")
    git(hub.project, "worktree", "add", "../unplugged")
    hub.project.with_name("unplugged").rename(hub.project.with_name("away"))
    shutil.rmtree(worktree)
    assert run(hub, thread, "git rev-parse HEAD") == left[0]
    assert git(worktree, "branch", "--show-current") == left[1]
    assert "Whatever you had not committed is gone" in hub.prompts(thread)[-1]
    assert "unplugged" in git(hub.project, "worktree", "list")


def test_a_checkout_that_was_cloned_anew_gets_an_agent_that_stands_in_it(hub):
    thread = hub.new()
    run(hub, thread, "true")
    shutil.rmtree(hub.project)
    commit(repository(hub.project), {"fresh.txt": ""})
    assert run(hub, thread, "ls") == "fresh.txt"


def test_a_live_agent_takes_no_turn_once_its_folder_is_gone(hub):
    thread = hub.new("hello")
    hub.wait_for(thread, "idle")
    hub.project.rename(hub.project.with_name("moved"))
    assert "workspace is gone" in blocked(hub, thread)
    assert len(hub.prompts(thread)) == 1


def test_a_folder_in_the_worktrees_place_is_neither_used_nor_touched(hub):
    thread, worktree = new_worktree(hub)
    git(hub.project, "worktree", "remove", str(worktree))
    write(worktree, {"mine.txt": "precious"})
    assert "no longer its worktree" in blocked(hub, thread)
    assert os.listdir(worktree) == ["mine.txt"]
    (worktree / "mine.txt").unlink()
    assert run(hub, thread, "git branch --show-current") == f"threadpost/{thread}"


def test_a_worktree_that_the_user_moved_or_locked_is_left_as_it_is(hub):
    (moved, first), (locked, second) = new_worktree(hub), new_worktree(hub)
    elsewhere, unplugged = hub.project.with_name("elsewhere"), hub.project.with_name("unplugged")
    git(hub.project, "worktree", "move", str(first), str(elsewhere))
    git(hub.project, "worktree", "lock", str(second))
    second.rename(unplugged)
    assert f"was moved to {elsewhere}" in blocked(hub, moved)
    assert "is locked" in blocked(hub, locked)
    assert git(elsewhere, "branch", "--show-current") == f"threadpost/{moved}"
    unplugged.rename(second)
    assert run(hub, locked, "git branch --show-current") == f"threadpost/{locked}"


@pytest.mark.parametrize("link", [".git", "commondir"])
def test_a_link_that_an_agent_redirected_is_not_followed(hub, tmp_path, link):
    thread, worktree = new_worktree(hub, provider="external")
    head, own = commit(worktree, {}), hub.project / ".git/worktrees" / thread
    other = repository(tmp_path / "other") / ".git"
    git(other, "branch", f"threadpost/{thread}")
    for objects in other.glob("objects/??"):  # git would fetch them, through the trap.
        shutil.rmtree(objects)
    with (other / "config").open("a") as config:
        config.write(plant_traps(worktree, alarm := tmp_path / "alarm"))
    if link == ".git":
        write(worktree, {".git": f"gitdir: {other}"})
    else:
        write(own, {"commondir": str(other)})
    inside = hub.external(folder=worktree)
    assert hub.row(inside.id)["project"] == str(hub.project / ".git")
    child = inside.call("thread_create", message="x", worktree=True)["threadId"]
    assert git(hub.project, "rev-parse", f"threadpost/{child}") == head
    sharer = inside.call("thread_create", message="x")["threadId"]
    assert "no longer its worktree" in hub.wait_for(sharer, "blocked")["reason"]
    assert not alarm.exists()


def test_an_agent_cannot_widen_the_workspace_or_hang_the_hub_through_gits_files(hub, tmp_path):
    thread, worktree = new_worktree(hub)
    git(hub.project, "config", "extensions.worktreeConfig", "true")
    git(worktree, "config", "--worktree", "core.worktree", str(tmp_path))
    assert hub.row(hub.new(folder=worktree))["workspace"] == str(worktree)
    (worktree / ".git").unlink()
    os.mkfifo(worktree / ".git")
    assert hub.row(thread)["branch"] is None


def test_a_new_worktree_runs_no_hook_or_filter_that_an_agent_committed(hub, tmp_path):
    alarm = tmp_path / "alarm"
    script(hub.project / "tools/smudge", "tr a-z A-Z")
    script(hub.project / "hooks/post-checkout", f"cat tools/version >> {tmp_path}/hook")
    commit(hub.project, {"tools/version": "mine\n"})
    git(hub.project, "config", "filter.loud.smudge", "tools/smudge")
    git(hub.project, "config", "core.hooksPath", "hooks")
    _, worktree = new_worktree(hub)
    for name in ("tools/smudge", "hooks/post-checkout", "hooks/post-index-change"):
        script(worktree / name, f"touch {alarm}")
    write(worktree, {"tools/version": "its\n", "a.txt": "a", ".gitattributes": "*.txt filter=loud"})
    git(worktree, "-c", "core.hooksPath=/dev/null", "add", "--all")
    git(worktree, "-c", "core.hooksPath=/dev/null", "commit", "-m", "Work")
    creator = hub.external(folder=worktree)
    child = creator.call("thread_create", message="x", worktree=True)["threadId"]
    assert run(hub, child, "cat tools/version a.txt") == "its\nA"
    assert hub.row(child)["branch"] == f"threadpost/{child}"
    assert not alarm.exists() and (tmp_path / "hook").read_text() == "mine\nmine\n"


@pytest.mark.parametrize("setting", [("core.bare", "true"), ("core.worktree", "..")])
def test_a_plain_folder_dressed_up_as_a_repository_gets_no_worktree(hub, tmp_path, setting):
    (plain := tmp_path / "plain").mkdir()
    me = hub.external(folder=plain)
    shutil.copytree(hub.project / ".git", plain, dirs_exist_ok=True)
    git(plain, "config", *setting)
    assert hub.row(hub.new(folder=plain))["workspace"] == str(plain)
    assert me.attempt("thread_create", message="x", worktree=True) == "invalid"
    assert branches(plain) == ["main"]


@pytest.mark.parametrize("relative", ["false", "true"])
def test_a_worktree_is_linked_exactly_as_git_would_link_it(unstarted, relative):
    unstarted.environment["PATH"] = os.path.dirname(shutil.which("git")) + os.pathsep + os.defpath
    hub = unstarted.configure().start()
    git(hub.project, "config", "worktree.useRelativePaths", relative)  # From git 2.48 on.
    ours = Path(hub.row(hub.new(worktree=True))["workspace"])
    git(hub.project, "worktree", "add", "--detach", str(gits := ours.with_name("by-git")))

    def links(folder):
        files = folder / ".git", hub.project / ".git/worktrees" / folder.name / "gitdir"
        return [file.read_text().replace(folder.name, "NAME") for file in files]

    assert links(ours) == links(gits)

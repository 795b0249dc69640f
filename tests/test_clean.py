"""`clean` removes what is merged, and never work or a folder that is not its own."""

import os
import shutil

import pytest

from support.fake_agent import do
from support.hub import git, repository
from support.repositories import add_submodule, branches, commit, new_worktree, plant_traps, write


def clean(hub):
    """The ids of the removed, and the reason for each that is kept."""
    done = hub.call("clean", folder=str(hub.project))
    return (
        {it["threadId"] for it in done["removed"]},
        {it["threadId"]: it["reason"] for it in done["kept"]},
    )


def archived(hub, files=None):
    thread, worktree = new_worktree(hub)
    if files:
        commit(worktree, files)
    hub.call("archive", thread=thread)
    return thread, worktree


def test_after_a_merge_nothing_is_left(hub):
    commit(hub.project, {".gitignore": "cache/\n"})
    thread, worktree = new_worktree(hub, do(["wait", "gate"]), title="Paging")
    hub.prompts(thread, 1)
    commit(worktree, {"work": "", "cache/sealed/file": ""})
    (worktree / "cache/sealed").chmod(0o500)
    assert "Its thread is not archived." in hub.run("clean").stdout
    git(hub.project, "merge", f"threadpost/{thread}")
    hub.call("archive", thread=thread)
    assert hub.cli("clean") == {
        "removed": [
            {
                "threadId": thread,
                "title": "Paging",
                "workspace": str(worktree),
                "branch": f"threadpost/{thread}",
            }
        ],
        "kept": [],
    }
    assert not worktree.parent.exists() and branches(hub.project) == ["main"]
    assert len(git(hub.project, "worktree", "list").splitlines()) == 1
    assert hub.run("clean").stdout == "This project has no worktrees of threads.\n"

    hub.call("restore", thread=thread)
    hub.send(thread, "once more")
    assert "made again" in hub.prompts(thread, 2)[-1] and (worktree / "work").exists()


def test_every_way_of_merging_counts(hub):
    commit(hub.project, {"shared": "a\n\n\n\n\nb\n"})
    squashed, _ = archived(hub, {"shared": "A\n\n\n\n\nb\n"})
    picked, _ = archived(hub, {"shared": "a\n\n\n\n\nB\n"})
    elsewhere, _ = archived(hub, {"release": ""})
    upstream, _ = archived(hub, {"upstream": ""})
    idle, _ = archived(hub)
    by_hand, worktree = archived(hub, {"by hand": ""})
    git(hub.project, "merge", "--squash", f"threadpost/{squashed}")
    git(hub.project, "commit", "-m", "Squashed")
    git(hub.project, "cherry-pick", f"threadpost/{picked}")
    git(hub.project, "branch", "release", f"threadpost/{elsewhere}")
    git(hub.project, "update-ref", "refs/remotes/origin/main", f"threadpost/{upstream}")
    git(hub.project, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    git(hub.project, "merge", f"threadpost/{by_hand}")
    shutil.rmtree(worktree)
    assert clean(hub) == ({squashed, picked, elsewhere, upstream, idle, by_hand}, {})
    assert branches(hub.project) == ["main", "release"]
    assert len(git(hub.project, "worktree", "list").splitlines()) == 1


def stage_and_revert(worktree):
    write(worktree, {"file": "staged"})
    git(worktree, "add", "file")
    write(worktree, {"file": "1"})


def overlook(flag):
    return lambda it: (git(it, "update-index", flag, "file"), write(it, {"file": "2"}))


def commit_on(*going):
    return lambda it: (git(it, "switch", *going), commit(it, {"file": "2"}))


def replace_with_a_folder(worktree):
    git(worktree, "worktree", "remove", ".")
    write(worktree, {"mine": ""})


def replace_with_a_link(worktree):
    worktree.rename(elsewhere := worktree.parents[1] / "linked")
    worktree.symlink_to(elsewhere)


def push_for_review(worktree):
    git(worktree, "update-ref", "refs/remotes/origin/feature", commit(worktree, {"file": "2"}))


KEPT = [
    ("1 commit that you have not merged", lambda it: commit(it, {"file": "2"})),
    ("not merged", lambda it: commit(it, {})),
    ("not merged", commit_on("--detach")),
    ("not merged", commit_on("-c", "its-own")),
    ("not merged", lambda it: (commit(it, {"file": "2"}), git(it, "switch", "--detach", "main"))),
    ("not merged", lambda it: (commit_on("--detach")(it), shutil.rmtree(it))),
    ("not merged", push_for_review),
    ("uncommitted changes, in file.", lambda it: write(it, {"file": "2"})),
    ("in a and 1 other file", lambda it: write(it, {"a": "", "deep/b": ""})),
    ("uncommitted", lambda it: (it / "file").unlink()),
    ("uncommitted", stage_and_revert),
    ("uncommitted", lambda it: repository(it / "cloned")),
    ("overlook", overlook("--assume-unchanged")),
    ("overlook", overlook("--skip-worktree")),
    ("under way", lambda it: git(it, "bisect", "start")),
    ("locked", lambda it: git(it, "worktree", "lock", ".")),
    ("moved to", lambda it: git(it, "worktree", "move", ".", f"{it.parent}-moved")),
    ("Another worktree", lambda it: git(it, "worktree", "add", "--detach", "ignored/tree")),
    ("no longer the worktree", replace_with_a_folder),
    ("no longer the worktree", replace_with_a_link),
]


def test_work_and_other_peoples_folders_are_kept_with_the_reason(hub):
    commit(hub.project, {"file": "1", ".gitignore": "ignored/\n"})
    git(hub.project, "config", "status.showUntrackedFiles", "no")
    git(hub.project, "worktree", "add", "../project.worktrees/thread_mine", "-b", "threadpost/mine")
    expected = {}
    for reason, act in KEPT:
        thread, worktree = archived(hub)
        act(worktree)
        expected[thread] = reason

    def everything():
        return branches(hub.project), sorted(hub.project.parent.glob("project.worktrees/*/*"))

    before = everything()
    removed, kept = clean(hub)
    assert removed == set() and kept.keys() == expected.keys() and everything() == before
    assert [(it, kept[thread]) for thread, it in expected.items() if it not in kept[thread]] == []


def test_work_that_only_another_thread_or_a_review_has_is_not_merged(hub):
    child, _ = archived(hub, {"work": ""})
    lead, worktree = archived(hub)
    git(worktree, "merge", f"threadpost/{child}")
    git(hub.project, "switch", "--detach", f"threadpost/{child}")
    assert clean(hub)[1].keys() == {child, lead}
    git(hub.project, "switch", "main")
    git(hub.project, "merge", f"threadpost/{lead}")
    git(hub.project, "worktree", "remove", str(worktree))
    git(hub.project, "switch", f"threadpost/{lead}")
    assert clean(hub) == ({child}, {lead: f"Its branch is checked out in {hub.project}."})


def test_a_worktree_stays_while_any_thread_works_in_it(hub):
    thread, worktree = archived(hub)
    guest = hub.new(title="Guest", folder=worktree)
    assert clean(hub)[1] == {thread: f"“Guest” ({guest}) works in it, and is not archived."}
    hub.call("archive", thread=guest)
    assert clean(hub) == ({thread}, {})


def test_work_in_a_submodule_is_kept_until_the_checkout_has_it(hub):
    add_submodule(hub.project, "library", {"code": "1"})
    (untouched, _), (edited, first), (bumped, second) = (archived(hub) for _ in range(3))
    write(first, {"library/code": "2"})
    own = commit(second / "library", {"code": "3"})
    commit(second, {})
    git(hub.project, "merge", f"threadpost/{bumped}")
    removed, kept = clean(hub)
    assert removed == {untouched}
    assert "uncommitted changes" in kept[edited] and "submodule has commits" in kept[bumped]
    git(hub.project / "library", "pull", str(second / "library"), "HEAD")
    assert clean(hub)[0] == {bumped} and git(hub.project / "library", "rev-parse", "HEAD") == own


def test_a_deleted_worktree_is_not_made_again_over_its_submodules_only_commits(hub):
    add_submodule(hub.project, "library", {"code": "1"})
    thread, worktree = new_worktree(hub)
    commit(worktree / "library", {"code": "2"})
    shutil.rmtree(worktree)
    hub.send(thread, "go on")
    assert "some commits of a submodule" in hub.wait_for(thread, "blocked")["reason"]


def test_an_agent_cannot_turn_it_on_the_users_branch_folder_or_commands(hub, tmp_path):
    commit(hub.project, {"file": "1"})
    git(hub.project, "branch", "release")
    git(hub.project, "worktree", "add", "--detach", str(mine := tmp_path / "mine"))
    (thread, worktree), (other, _) = archived(hub), archived(hub)
    git(worktree, "symbolic-ref", f"refs/heads/threadpost/{thread}", "refs/heads/release")
    plant_traps(worktree, alarm := tmp_path / "alarm")
    os.utime(worktree / "file", (1, 1))
    write(hub.project / ".git/worktrees" / other, {"gitdir": f"{mine}/.git\n"})
    removed, kept = clean(hub)
    assert removed == {thread} and [*kept] == [other] and not alarm.exists()
    assert "release" in branches(hub.project) and (mine / "file").exists()


@pytest.mark.parametrize("is_purged", [False, True])
def test_a_worktree_is_found_without_its_thread_or_without_its_record(hub, is_purged):
    thread, worktree = archived(hub, {"work": ""})
    record = hub.home.path / "worktrees" / f"{thread}.json"
    if is_purged:
        assert str(worktree) in hub.run("purge", thread, "--yes").stdout
    else:
        record.unlink()  # As the first release left it.
    assert [*clean(hub)[1]] == [thread]
    git(hub.project, "merge", f"threadpost/{thread}")
    assert clean(hub) == ({thread}, {})
    assert not worktree.exists() and record.exists() != is_purged

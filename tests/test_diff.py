"""`diff`: what a thread's worktree has changed since it began."""

import os
import shutil
import subprocess

import pytest

from support.hub import git, repository
from support.repositories import add_submodule, commit, new_worktree, plant_traps, script, write
from threadpost.domain.refusals import Refused


def diff(hub, thread, **options):
    return hub.call("diff", thread=thread, **options)


def counts(changes):
    return {file["path"]: (file["added"], file["removed"]) for file in changes["files"]}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_has_every_change_committed_or_not_and_writes_nothing(hub, tmp_path):
    start = {"kept": "1\n", "edited": "1\n2\n", "deleted": "1\n", "touched.bin": b"\0"}
    base = commit(hub.project, start | {".gitignore": "*.log\n"})
    thread, worktree = new_worktree(hub, title="Paging")
    commit(hub.project, {"users": "later\n"})
    first = commit(worktree, {"committed": "1\n2\n3\n"}, "First")
    second = commit(worktree, {"edited": "1\nb\n"}, "Second")
    write(worktree, {"staged": "1\n"})
    git(worktree, "add", "staged")
    write(
        worktree, {"edited": "a\nb\nc\n", "new/é *": "1\n", "logo": b"\0", "empty": "", "x.log": ""}
    )
    (worktree / "deleted").unlink()
    (worktree / "link").symlink_to("/etc/passwd")
    os.utime(worktree / "touched.bin", (1, 1))
    before = snapshot(hub.project / ".git")

    changes = hub.cli("diff", "Paging")
    assert counts(changes) == {
        "committed": (3, 0),
        "edited": (3, 2),
        "deleted": (0, 1),
        "staged": (1, 0),
        "new/é *": (1, 0),
        "logo": (None, None),
        "empty": (0, 0),
        "link": (1, 0),
    }
    assert changes["commits"] == [
        {"commit": second, "subject": "Second"},
        {"commit": first, "subject": "First"},
    ]
    assert set(changes["uncommitted"]) == set(counts(changes)) - {"committed"}
    assert (changes["base"], changes["branch"]) == (base, f"threadpost/{thread}")
    assert changes["overlaps"] == [] and "patch" not in changes

    shown = hub.run("diff", "Paging").stdout
    assert snapshot(hub.project / ".git") == before
    assert "2 commits and 8 changed files" in shown and "a merge would miss it: deleted" in shown
    git(hub.project, "worktree", "add", "--detach", str(copy := tmp_path / "copy"), base)
    subprocess.run(["git", "apply", "--exclude=logo"], cwd=copy, input=shown.encode(), check=True)
    assert (copy / "edited").read_text() == "a\nb\nc\n" and (copy / "link").is_symlink()
    assert shown.startswith(hub.run("diff", "Paging", "--stat").stdout + "\ndiff --git")


@pytest.mark.parametrize("more", [0, 150])
def test_overlaps_name_the_other_active_threads_that_changed_the_same_files(hub, more):
    commit(hub.project, {"api": "1\n", "docs": "1\n"})
    names = "Mine", "Committed", "Uncommitted", "Apart", "Archived", "Removed"
    (mine, own), *others = (new_worktree(hub, title=title) for title in names)
    committed, uncommitted, apart, archived, removed = (worktree for _, worktree in others)
    commit(own, {"api": "2\n", "[new]": "", **{f"more/{n}": "" for n in range(more)}})
    commit(committed, {"api": "3\n", "docs": "2\n"})
    write(uncommitted, {"api": "4\n", "[new]": ""})
    commit(apart, {"docs": "2\n", "n": ""})
    os.utime(apart / "api", (1, 1))
    for worktree in (archived, removed):
        commit(worktree, {"api": "5\n"})
    hub.call("archive", thread=archived.name)
    git(hub.project, "worktree", "remove", str(removed))
    hub.new(title="Sharing", folder=own)
    new_worktree(hub, title="Made from it", folder=own)
    assert {it["title"]: it["paths"] for it in diff(hub, mine)["overlaps"]} == {
        "Committed": ["api"],
        "Uncommitted": ["[new]", "api"],
        "Removed": ["api"],
    }
    assert f"Also changed by Committed ({committed.name}): api" in hub.run("diff", mine).stdout


def test_it_follows_the_work_to_its_branch_and_to_a_new_beginning(hub):
    thread, worktree = new_worktree(hub)
    commit(worktree, {"work": "1\n"})
    git(hub.project, "worktree", "remove", str(worktree))
    git(hub.project, "merge", f"threadpost/{thread}")
    assert "+1" in diff(hub, thread, patch=True)["patch"].split("\n")
    git(hub.project, "branch", "-d", f"threadpost/{thread}")
    with pytest.raises(Refused, match=r"missing: .* neither a worktree nor a branch"):
        diff(hub, thread)
    hub.send(thread, "go on")
    hub.wait_for(thread, "idle")
    write(worktree, {"more": "1\n"})
    assert counts(diff(hub, thread)) == {"more": (1, 0)}


def test_a_sandboxs_empty_stand_ins_are_no_work(hub):
    thread, worktree = new_worktree(hub)
    write(worktree, {".mcp.json": "", ".bashrc": "mine\n"})
    assert diff(hub, thread)["uncommitted"] == [*counts(diff(hub, thread))] == [".bashrc"]


def test_a_thread_in_the_checkout_has_no_diff_of_its_own(hub):
    assert "has no worktree that Threadpost made" in hub.failure("diff", hub.new())


def test_names_and_contents_stay_text(hub):
    thread, worktree = new_worktree(hub)
    commit(
        worktree, {"a\nAlso changed by x": "\x1b[2J\n", os.fsdecode(b"\xff"): b"\xe9\n"}, "\x1b[1m"
    )
    shown = hub.run("diff", thread).stdout
    assert "\x1b" not in shown and "\nAlso" not in shown and "+\\x1b[2J" in shown
    assert len(diff(hub, thread)["files"]) == 2


def test_a_huge_patch_is_cut_and_its_counts_are_whole(hub):
    thread, worktree = new_worktree(hub)
    write(worktree, {"dump": ("x" * 99 + "\n") * 50_000})
    changes = diff(hub, thread, patch=True)
    assert counts(changes) == {"dump": (50_000, 0)} and changes["patchIsCut"]
    assert 3_900_000 < len(changes["patch"]) <= 4_000_001 and changes["patch"].endswith("x\n")


@pytest.mark.parametrize(
    "setting",
    ["core.splitIndex=true", "core.autocrlf=true", "color.ui=always", "diff.noprefix=true"],
)
def test_the_users_settings_do_not_change_the_answer(hub, setting):
    git(hub.project, "config", *setting.split("="))
    commit(hub.project, {"same": "1\n", "edited": "1\n"})
    thread, worktree = new_worktree(hub)
    os.utime(worktree / "same", (1, 1))
    write(worktree, {"edited": "2\n", "new": "1\n"})
    changes = diff(hub, thread, patch=True)
    assert counts(changes) == {"edited": (1, 1), "new": (1, 0)}
    assert changes["patch"].startswith("diff --git a/edited b/edited\n")


def test_a_sparse_checkout_with_long_hashes_has_a_diff(hub, tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "long")
    commit(project := tmp_path / "long", {"in/a": "1\n", "out/b": "1\n"})
    git(project, "sparse-checkout", "set", "in")
    thread, worktree = new_worktree(hub, folder=project)
    write(worktree, {"in/new": "1\n"})
    assert counts(diff(hub, thread)) == {"in/new": (1, 0)}


def test_the_users_filter_applies_as_the_checkout_has_it(hub, tmp_path):
    script(hub.project / "lower", "tr A-Z a-z")
    commit(hub.project, {".gitattributes": "*.txt filter=loud\n", "a.txt": "a\n"})
    git(hub.project, "config", "filter.loud.clean", "./lower")
    git(hub.project, "config", "filter.loud.smudge", "tr a-z A-Z")
    thread, worktree = new_worktree(hub)
    script(worktree / "lower", f"touch {tmp_path}/alarm")
    os.utime(worktree / "a.txt", (1, 1))
    assert (worktree / "a.txt").read_text() == "A\n"
    assert [*counts(diff(hub, thread))] == ["lower"] and not (tmp_path / "alarm").exists()


def test_nothing_that_an_agent_planted_runs_or_hides_a_change(hub, tmp_path):
    add_submodule(hub.project, "library", {"code": "1\n"})
    (thread, worktree), (other, beside) = new_worktree(hub), new_worktree(hub)
    nested = repository(worktree / "nested")
    commit(nested, {"code": "1\n"})
    commit(worktree, {"evil": "rm -rf\n"})
    write(worktree, {"evil": "hidden\n", ".gitattributes": "* filter=trap diff=trap\nevil -diff\n"})
    write(beside, {"evil": ""})
    repository(worktree / "untracked")
    config = plant_traps(worktree, alarm := tmp_path / "alarm")
    for inner in (nested, worktree / "library"):
        write(inner, {"code": "2\n", ".gitattributes": "* filter=trap\n"})
        with open(git(inner, "rev-parse", "--absolute-git-dir") + "/config", "a") as file:
            file.write(config)
    changes = diff(hub, thread, patch=True)
    assert "+hidden" in changes["patch"] and "evil" in changes["uncommitted"]
    assert set(counts(changes)) == {".gitattributes", "evil", "nested", "untracked"}
    assert diff(hub, other)["overlaps"][0]["threadId"] == thread
    hub.call("archive", thread=thread)
    assert hub.cli("clean")["removed"] == [] and not alarm.exists()
    subprocess.run(["git", "status"], cwd=worktree, env=hub.environment, capture_output=True)
    assert alarm.exists()


def test_a_damaged_worktree_is_an_error_of_its_own_diff_alone(hub):
    (thread, worktree), (damaged, _) = new_worktree(hub), new_worktree(hub)
    write(worktree, {"work": ""})
    index = hub.project / ".git/worktrees" / damaged / "index"
    index.unlink()
    os.mkfifo(index)
    assert "index" in hub.failure("diff", damaged)
    assert diff(hub, thread)["overlaps"] == []
    shutil.rmtree(hub.project)
    with pytest.raises(Refused, match="repository is gone"):
        diff(hub, thread)

"""Which folders are one project."""

import shutil

import pytest

from support.hub import git, repository
from threadpost.domain.refusals import Refused


def places(hub, *folders):
    rows = [hub.row(hub.new(folder=folder)) for folder in folders]
    return [(row["project"], row["workspaceKind"], row["workspace"]) for row in rows]


def test_worktrees_links_and_subfolders_are_one_project(hub):
    checkout, beside = hub.project, hub.project.parent
    (checkout / "src" / "deep").mkdir(parents=True)
    (beside / "link").symlink_to(checkout / "src")
    git(checkout, "worktree", "add", "--detach", "../other tree")
    project = str(checkout / ".git")
    assert places(hub, checkout, checkout / "src/deep", beside / "link", beside / "other tree") == [
        *[(project, "checkout", str(checkout))] * 3,
        (project, "worktree", str(beside / "other tree")),
    ]
    inside, outside = (
        hub.external(folder=beside / "link"),
        hub.external(folder=beside / "other tree"),
    )
    assert inside.send(outside)["accepted"]


def test_clones_nested_repositories_and_submodules_are_projects_of_their_own(hub):
    checkout, beside = hub.project, hub.project.parent
    git(beside, "clone", "project", "clone")
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "add", "../clone", "module")
    found = places(
        hub, checkout, beside / "clone", repository(checkout / "nested"), checkout / "module"
    )
    assert len({project for project, _, _ in found}) == 4
    assert {kind for _, kind, _ in found} == {"checkout"}
    worktree = hub.row(hub.new(folder=checkout / "module", worktree=True))
    assert worktree["project"] == found[3][0] and str(checkout) not in worktree["workspace"]


def test_a_bare_repository_and_its_worktrees_are_one_project(hub):
    beside = hub.project.parent
    git(beside, "clone", "--bare", "project", "bare.git")
    git(beside / "bare.git", "worktree", "add", "../tree", "main")
    (bare, _, _), (tree, kind, _) = places(hub, beside / "bare.git", beside / "tree")
    assert (bare, kind) == (tree, "worktree")
    for folder in (beside / "tree", beside / "bare.git"):
        assert hub.row(hub.new(folder=folder, worktree=True))["branch"].startswith("threadpost/")


def test_outside_git_a_project_is_the_resolved_folder(hub):
    plain = hub.project.parent / "plain\n 'é' %s"
    (plain / "sub").mkdir(parents=True)
    plain.with_name("link").symlink_to(plain)
    here, linked, below = places(hub, plain, plain.with_name("link"), plain / "sub")
    assert here == linked == (str(plain), "folder", str(plain)) != below
    assert hub.row(hub.new(folder=plain))["branch"] is None


def test_a_worktree_whose_repository_is_gone_is_an_error_and_no_new_project(hub):
    git(hub.project, "worktree", "add", "../tree")
    hub.project.rename(hub.project.with_name("moved"))
    with pytest.raises(Refused, match="git cannot read"):
        hub.new(folder=hub.project.with_name("tree"))


@pytest.mark.parametrize(
    "making",
    [
        ["clone", "--depth=1", "file://{origin}", "made"],
        ["clone", "--sparse", "{origin}", "made"],
        ["clone", "--separate-git-dir=elsewhere", "{origin}", "made"],
        ["clone", "--filter=blob:none", "--no-checkout", "file://{origin}", "made"],
    ],
)
def test_other_kinds_of_checkout_have_a_branch_and_worktrees(hub, making):
    git(hub.project.parent, *(word.format(origin=hub.project) for word in making))
    made = hub.project.with_name("made")
    me = hub.external(folder=made)
    assert (hub.row(me.id)["workspaceKind"], hub.row(me.id)["branch"]) == ("checkout", "main")
    child = me.call("thread_create", message="x", worktree=True)["threadId"]
    assert me.row(child)["branch"] == f"threadpost/{child}"


def test_threads_of_a_project_that_was_moved_can_still_be_listed_read_and_archived(hub):
    me, agent = hub.external(), hub.new()
    hub.project.rename(hub.project.with_name("moved"))
    me.send(agent)
    assert "workspace is gone" in hub.wait_for(agent, "blocked")["reason"]
    assert me.row(agent)["branch"] is None
    assert me.attempt("thread_create", message="x", worktree=True) == "invalid"
    assert agent in hub.run("list", "--all", cwd=hub.folder).stdout
    assert hub.cli("read", agent, cwd=hub.folder)[0]["text"] == "hello"
    assert hub.cli("archive", agent, cwd=hub.folder)["status"] == "archived"


def test_git_init_keeps_a_folders_threads_together(hub):
    plain = hub.project.with_name("plain")
    (plain / "sub").mkdir(parents=True)
    early, below = hub.external("Early", plain), hub.external("Below", plain / "sub")
    agent = hub.new(title="Agent", folder=plain)
    repository(plain)
    late = hub.external("Late", plain)
    assert {row["title"] for row in hub.cli("list", cwd=plain)} == {
        "Early",
        "Below",
        "Agent",
        "Late",
    }
    assert late.send(early)["accepted"] and below.send(agent)["accepted"]
    hub.wait_for(agent, "idle")
    assert (hub.row(agent)["workspaceKind"], hub.row(agent)["branch"]) == ("checkout", "main")


def test_a_thread_whose_agent_ran_git_init_can_have_worktrees_made(hub):
    (plain := hub.project.with_name("plain")).mkdir()
    me = hub.external(folder=plain)
    repository(plain)
    child = me.call("thread_create", message="x", worktree=True)["threadId"]
    assert me.row(child)["branch"] == f"threadpost/{child}"


def test_threads_stay_with_their_folder_when_its_repository_is_deleted(hub):
    early = hub.external("Early")
    shutil.rmtree(hub.project / ".git")
    assert [row["title"] for row in hub.cli("list")] == ["Early"]
    assert hub.external().send(early)["accepted"]


def test_a_folder_that_becomes_a_repository_of_its_own_is_a_new_project(hub):
    (inner := hub.project / "inner").mkdir()
    before = places(hub, inner, inner)
    assert {project for project, _, _ in before} == {str(hub.project / ".git")}
    assert places(hub, repository(inner)) == [(str(inner / ".git"), "checkout", str(inner))]

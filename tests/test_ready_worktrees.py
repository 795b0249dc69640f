"""A new worktree gets the ignored files, the submodules and the set-up that its agent needs."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

from support.fake_agent import do
from support.hub import Hub, git, is_running, repository
from support.repositories import (
    LOCAL_SUBMODULES,
    add_submodule,
    commit,
    new_worktree,
    waiting_for,
    write,
)
from support.waiting import until

PROJECTS = 10
LIST = do(["run", "ls"])


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(folder)) for path in found} - {".git"}


def with_setup(hub, *projects):
    table = '[projects."{}"]\nsetup = ["sh", "setup.sh"]\nenv.STAGE = "dev"\n'
    return hub.configure("".join(map(table.format, projects))).start()


@pytest.fixture(scope="module")
def hub_and_projects(tmp_path_factory):
    hub = Hub(tmp_path_factory.mktemp("setup"))
    projects = [hub.folder / f"{number}/project" for number in range(PROJECTS)]
    yield with_setup(hub, *projects), iter(projects)
    hub.close()


@pytest.fixture
def shop(hub_and_projects):
    """A hub whose project is set up by its own `setup.sh`."""
    hub, projects = hub_and_projects
    hub.project = repository(next(projects))
    yield hub
    for row in hub.call("list_threads"):
        hub.call("archive", thread=row["threadId"])


@pytest.mark.parametrize(
    "save", [str.encode, lambda it: it.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_the_ignored_files_that_worktreeinclude_matches_are_copied(hub, save):
    commit(hub.project, {".gitignore": ".env*\nlocal/\n*.log\n", "tracked.txt": "committed"})
    ignored = [".env", ".env.old", ":(api)/.env", "local/a b/é\n.json", "local/x.log", "top.log"]
    write(hub.project, dict.fromkeys([*ignored, "draft.txt", "tracked.txt"], "mine"))
    write(hub.project, {".worktreeinclude": save(".env\n# Notes\nlocal/*\n!*.log\n*.txt\n")})
    (hub.project / ".env").chmod(0o600)
    repository(hub.project / "local/clone")
    (hub.project / "local/link").symlink_to("../.env")
    _, worktree = new_worktree(hub)
    copied = {".env", ":(api)/.env", "local/clone/.git/HEAD", "local/a b/é\n.json", "local/link"}
    found = {it for it in files_in(worktree) if "/.git/" not in it or it in copied}
    assert found == {".gitignore", "tracked.txt", *copied}
    assert (worktree / "tracked.txt").read_text() == "committed"
    assert (worktree / ".env").stat().st_mode & 0o777 == 0o600
    assert os.readlink(worktree / "local/link") == "../.env"


def test_a_worktreeinclude_in_utf_16_is_an_error(hub):
    write(hub.project, {".worktreeinclude": ".env\n".encode("utf-16")})
    thread, _ = new_worktree(hub, "hello")
    assert "not UTF-8" in hub.wait_for(thread, "blocked")["reason"]


def test_an_agents_commit_can_neither_choose_what_is_copied_nor_lead_it_outside(hub, tmp_path):
    commit(hub.project, {".gitignore": "secret\n.env\n", ".worktreeinclude": ".env\n"})
    _, worktree = new_worktree(hub)
    write(hub.project, {"secret": "", ".env": "", "api/.env": ""})
    (outside := tmp_path / "outside").mkdir()
    (worktree / "api").symlink_to(outside)
    commit(worktree, {".worktreeinclude": "*\n"})
    _, child = new_worktree(hub, folder=worktree)
    assert files_in(child) == {".gitignore", ".worktreeinclude", "api", ".env"}
    assert files_in(outside) == set()


def test_submodules_come_from_the_checkouts_copies_and_keep_their_remotes(hub, tmp_path):
    library = add_submodule(hub.project, "library", {"code.py": ""})
    inner = add_submodule(library, "inner", {"deep.py": ""})
    add_submodule(hub.project, "unwanted", {"huge.bin": ""})
    git(hub.project, "submodule", "deinit", "unwanted")
    git(hub.project, *LOCAL_SUBMODULES, "submodule", "update", "--remote", "library")
    git(hub.project / "library", *LOCAL_SUBMODULES, "submodule", "update", "--init")
    commit(hub.project, {})
    shutil.rmtree(library)
    config = (hub.project / ".git/config").read_text()
    _, worktree = new_worktree(hub)
    assert {"library/code.py", "library/inner/deep.py"} < files_in(worktree)
    assert os.listdir(worktree / "unwanted") == [] and git(worktree, "status", "--short") == ""
    for path, remote in ("library", library), ("library/inner", inner):
        assert git(worktree / path, "remote", "get-url", "origin") == str(remote)
    assert (hub.project / ".git/config").read_text() == config


def test_a_submodule_that_only_an_agent_added_is_not_fetched(hub):
    _, worktree = new_worktree(hub)
    add_submodule(worktree, "its", {"code.py": ""})
    _, child = new_worktree(hub, folder=worktree)
    assert os.listdir(child / "its") == []


def test_a_submodule_whose_commit_is_nowhere_blocks_the_thread(hub):
    add_submodule(hub.project, "library", {"code.py": ""})
    git(hub.project, "update-index", "--cacheinfo", f"160000,{'1' * 40},library")
    git(hub.project, "commit", "-m", "Point at nothing")
    thread, _ = new_worktree(hub, "hello")
    assert "library" in hub.wait_for(thread, "blocked")["reason"]


def test_setup_runs_once_before_the_agent_with_the_worktrees_variables_and_shows_progress(shop):
    gate, checkout = shop.project.with_name("gate"), shop.project
    steps = f'{waiting_for(gate)}; echo "$STAGE $VIRTUAL_ENV $(cat .env)" >> made'
    commit(checkout, {"setup.sh": steps, ".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    write(checkout, {".env": "key"})
    shell = {"VIRTUAL_ENV": f"{checkout}/.venv"}
    row = shop.cli("new", "--worktree", do(["run", "cat", "made"]), env=shell)
    thread, worktree = row["threadId"], Path(row["workspace"])
    until(lambda: shop.row(thread).get("reason") == "Its worktree is being set up: sh setup.sh")
    sharer = shop.cli("new", LIST, cwd=worktree, env=shell)["threadId"]
    until(lambda: "being set up" in shop.row(sharer).get("reason", ""))
    assert not shop.events(thread, "start") and not shop.events(sharer, "start")
    gate.touch()
    assert "reason" not in shop.wait_for(thread, "idle") | shop.wait_for(sharer, "idle")
    assert shop.events(thread, "ran")[0]["output"] == f"dev {worktree}/.venv key\n"
    shop.call("archive", thread=thread)
    shop.call("restore", thread=thread)
    shop.send(thread, "again")
    shop.prompts(thread, 2)
    assert len((worktree / "made").read_text().splitlines()) == 1


def test_a_thread_in_the_checkout_has_no_setup(shop):
    commit(shop.project, {"setup.sh": "touch made"})
    shop.wait_for(shop.new("hello"), "idle")
    assert not (shop.project / "made").exists()


def test_a_setup_that_fails_blocks_shows_its_output_and_is_tried_again(shop):
    fixed = shop.project.with_name("fixed")
    noise = "head -c 3000000 /dev/zero | tr '\\0' x"
    commit(shop.project, {"setup.sh": f"[ -e {fixed} ] || {{ {noise}; echo no pg >&2; exit 7; }}"})
    thread, _ = new_worktree(shop, "hello")
    assert "set-up failed with status 7: sh setup.sh" in shop.wait_for(thread, "blocked")["reason"]
    (note,) = (text for role, text in shop.transcript(thread) if role == "hub")
    assert note.endswith("xxno pg") and len(note) < 10_000
    assert not shop.events(thread, "start")
    fixed.touch()
    shop.call("release", thread=thread)
    shop.wait_for(thread, "idle")
    assert shop.prompts(thread) == ["hello"]


def endless_setup(hub):
    """Starts a thread whose set-up waits for the gate. Returns both, and the set-up's pid."""
    gate, pid = hub.project.with_name("gate"), hub.project.with_name("pid")
    commit(hub.project, {"setup.sh": f"echo $$ > {pid}; {waiting_for(gate)}; touch made"})
    thread, _ = new_worktree(hub, LIST)
    return thread, gate, int(until(lambda: pid.exists() and pid.read_text()))


def test_stop_ends_a_setup_and_release_takes_it_again(shop):
    thread, gate, pid = endless_setup(shop)
    shop.call("stop", thread=thread)
    until(lambda: not is_running(pid))
    until(lambda: "being set up" not in shop.row(thread).get("reason", ""))
    gate.touch()
    shop.call("release", thread=thread)
    assert "made" in until(lambda: shop.events(thread, "ran"))[0]["output"]


def test_a_setup_that_the_hubs_death_cut_short_is_taken_again(unstarted):
    hub = with_setup(unstarted, unstarted.project)
    thread, gate, pid = endless_setup(hub)
    hub.kill()
    until(lambda: not is_running(pid))
    gate.touch()
    hub.start()
    assert "made" in until(lambda: hub.events(thread, "ran"))[0]["output"]


def test_setup_runs_the_users_code_and_never_what_an_agent_committed(shop):
    ran, numbers = shop.project.with_name("ran"), itertools.count(1)
    mine = commit(shop.project, {"setup.sh": f"echo mine >> {ran}; touch made"})
    lead, worktree = new_worktree(shop, "hello")
    shop.wait_for(lead, "idle")
    (worktree / "made").unlink()
    commit(worktree, {"setup.sh": f"echo its >> {ran}", "work.txt": ""})
    create = ["call", "thread_create", {"message": LIST, "worktree": True, "notify": False}]
    shop.send(lead, do(create))
    child = until(lambda: shop.events(lead, "result"))[0]["result"]["threadId"]

    def check_turn():
        turn = next(numbers)
        listed = until(lambda: shop.events(child, "ran")[turn - 1 :])[0]["output"]
        assert listed.split() == ["made", "setup.sh", "work.txt"]
        assert shop.wait_for(child, "idle")["branch"] == f"threadpost/{child}"
        assert ran.read_text() == "mine\n" * (1 + turn)
        assert f"set up at the user's commit {mine[:12]}" in shop.prompts(child)[-1]

    check_turn()
    shutil.rmtree(shop.row(child)["workspace"])
    shop.send(child, LIST)
    check_turn()


def test_a_setup_whose_program_is_missing_says_so(unstarted):
    hub = unstarted.configure(f'[projects."{unstarted.project}"]\nsetup = ["uvv", "sync"]').start()
    thread, _ = new_worktree(hub, "hello")
    assert "`uvv` cannot be run" in hub.wait_for(thread, "blocked")["reason"]

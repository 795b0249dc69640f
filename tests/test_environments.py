"""Each project's agents get that project's environment."""

import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

from support.hub import git, repository
from support.waiting import until


def environment(hub, thread, start=0):
    until(lambda: hub.events(thread, "start")[start:], explain=lambda: hub.row(thread))
    return hub.events(thread, "start")[start]["env"]


def new(hub, *options, **shell):
    return hub.cli("new", "hello", *options, **shell)["threadId"]


def test_the_shell_that_started_the_hub_reaches_no_other_project(unstarted):
    hub, other = unstarted.configure(), repository(unstarted.folder / "other")
    first = {"DATABASE_URL": "first-secret", "PATH": f"/first/bin:{os.defpath}", "ONLY": "1"}
    second = {"DATABASE_URL": "second-secret", "LEGACY": "caf\udce9", "GIT_DIR": "/nowhere"}
    hub.cli("list", env=first)

    unintroduced = hub.new("hello", folder=repository(hub.folder / "third"))
    thread = new(hub, cwd=other, env=second)

    got = environment(hub, thread)
    assert (got["DATABASE_URL"], got["LEGACY"]) == ("second-secret", "caf\udce9")
    assert got["PATH"] == os.defpath and not {"ONLY", "GIT_DIR"} & got.keys()
    assert environment(hub, new(hub, env=first))["DATABASE_URL"] == "first-secret"
    # With a bare login, the fake agent does not know where to write its log.
    until(lambda: "FAKE_FOLDER" in str(hub.transcript(unintroduced)))
    hub.cli("release", unintroduced, cwd=hub.folder / "third", env={"MINE": "1"})
    got = environment(hub, unintroduced)
    assert got["MINE"] == "1" and "DATABASE_URL" not in got

    hub.wait_for(thread, "idle")
    hub.cli("shutdown")
    hub.cli("send", thread, "again", cwd=other, env=first)
    assert environment(hub, thread, 1)["DATABASE_URL"] == "second-secret"
    hub.cli("backup", str(hub.home.path / "backup.db"))
    files = [path for path in hub.home.path.rglob("*") if path.is_file()]
    (holder,) = [path for path in files if b"second-secret" in path.read_bytes()]
    assert holder.parent.name == "environments" and stat.S_IMODE(holder.stat().st_mode) == 0o600


def test_the_config_lies_over_the_shell_and_the_shell_over_an_explicit_serve(unstarted):
    hub = unstarted
    (hub.folder / "user" / "shop").symlink_to(hub.project)
    hub.configure('[projects."~/shop/"]\nenv = { C = "config" }')
    hub.start("env", "A=serve", "B=serve", "C=serve")
    got = environment(hub, new(hub, env={"B": "shell", "C": "shell"}))
    assert [got[name] for name in "ABC"] == ["serve", "shell", "config"]
    got = environment(hub, hub.new("hello", folder=hub.fake))
    assert [got[name] for name in "ABC"] == ["serve"] * 3


def test_a_restart_takes_its_shell_even_while_another_shell_polls(unstarted):
    hub, done = unstarted.configure(), threading.Event()
    thread = hub.cli("new", env={"VALUE": "old"})["threadId"]

    def poll():
        while not done.is_set():
            hub.run("list", env={"VALUE": "polling"})

    with ThreadPoolExecutor() as pool:
        pool.submit(poll)
        try:
            for start in range(2):
                hub.cli("restart", env={"VALUE": str(start)})
                hub.send(thread, "hello")
                assert environment(hub, thread, start)["VALUE"] == str(start)
        finally:
            done.set()


def test_paths_into_the_checkout_lead_into_the_threads_own_workspace(hub, tmp_path):
    def shell(top):
        paths = {"VIRTUAL_ENV": f"{top}/.venv", "PYTHONPATH": f"{top}:{top}-tools:src"}
        return paths | {"PATH": f"{top}/.venv/bin:{os.defpath}"}

    def paths_of(thread):
        return {name: environment(hub, thread)[name] for name in shell("")}

    (link := tmp_path / "link").symlink_to(hub.project)
    key = {"KEY_FILE": f"{hub.project}/key.json"}
    apart = new(hub, "--worktree", env=shell(link) | key)
    worktree = hub.row(apart)["workspace"]
    assert paths_of(apart) == shell(worktree) | {"PYTHONPATH": f"{worktree}:{link}-tools:src"}
    assert environment(hub, apart)["KEY_FILE"] == key["KEY_FILE"]

    git(hub.project, "worktree", "add", nested := str(hub.project / "nested"))
    assert paths_of(new(hub, cwd=nested, env=shell(nested))) == shell(nested)
    assert paths_of(hub.new("hello"))["VIRTUAL_ENV"] == f"{hub.project}/.venv"

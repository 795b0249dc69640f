"""Threads that agents create: inheritance, worktrees, the three modes and the caps."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.fake_agent import do
from support.hub import git
from support.waiting import until
from threadpost.domain.refusals import Refused

HOLD = do(["wait", "gate"])


def create_from(hub, creator, **arguments):
    before = len(hub.events(creator, "result"))
    hub.send(creator, do(["call", "thread_create", arguments]))
    return until(lambda: hub.events(creator, "result")[before:])[0]["result"]


def test_a_child_inherits_and_its_first_message_names_it_and_has_the_envelope(hub):
    parent = hub.new(title="Parent", provider="steerable", model="large", permissions="allow")
    made = create_from(hub, parent, message="Write the parser\nIt should be strict.")
    assert (made["title"], made["mode"]) == ("Write the parser", "started")
    row = hub.row(made["threadId"])
    inherited = [row[key] for key in ("provider", "model", "permissions", "workspace", "createdBy")]
    assert inherited == ["steerable", "large", "allow", str(hub.project), parent]
    (prompt,) = hub.prompts(made["threadId"], 1)
    assert prompt.startswith(f"> Message from thread **Parent** (`{parent}`)")


def test_the_model_is_inherited_only_with_the_provider(hub):
    parent = hub.new(provider="steerable", model="large")
    child = create_from(hub, parent, message="x", provider="fake", title="Given")
    assert child["title"] == "Given"
    assert "model" not in hub.row(child["threadId"])


def test_an_external_threads_child_gets_the_defaults(hub):
    me = hub.external()
    hub.call("set", thread=me.id, permissions="allow", model="mine")
    row = hub.row(me.call("thread_create", message="x")["threadId"])
    assert (row["provider"], row["permissions"], row.get("model")) == ("fake", "ask", None)


@pytest.mark.parametrize("provider", ["nope", "claude", "external"])
def test_a_provider_that_cannot_run_is_invalid_before_all_else(hub, provider):
    me = hub.external()
    assert me.attempt("thread_create", message="", provider=provider) == "invalid"
    assert me.call("thread_list")["threads"] == []


def test_a_worktree_starts_from_the_creators_head_on_its_own_branch(hub):
    git(hub.project, "switch", "-c", "feature")
    git(hub.project, "commit", "--allow-empty", "-m", "Mine")
    me = hub.external()
    child = me.call("thread_create", message="x", title="$(touch x) --force", worktree=True)[
        "threadId"
    ]
    row = me.row(child)
    worktree = Path(row["workspace"])
    assert (row["workspaceKind"], row["branch"]) == ("worktree", f"threadpost/{child}")
    assert not worktree.is_relative_to(hub.project) and not worktree.is_relative_to(hub.home.path)
    assert git(worktree, "rev-parse", "HEAD") == git(hub.project, "rev-parse", "HEAD")
    hub.wait_for(child, "idle")
    assert hub.events(child, "start")[0]["cwd"] == str(worktree)
    me.call("thread_archive", threadId=child)
    assert worktree.is_dir()


def test_a_deleted_worktree_comes_back_with_its_commits(hub):
    thread = hub.new(worktree=True)
    worktree = Path(hub.row(thread)["workspace"])
    git(worktree, "commit", "--allow-empty", "-m", "Work")
    shutil.rmtree(worktree)
    hub.send(thread, "go on")
    hub.wait_for(thread, "idle")
    assert git(worktree, "log", "-1", "--format=%s") == "Work"


def test_a_worktree_needs_a_repository_with_a_commit(hub, tmp_path):
    plain, unborn = tmp_path / "plain", tmp_path / "unborn"
    plain.mkdir()
    git(tmp_path, "init", "unborn")
    for folder in (plain, unborn):
        me = hub.external(folder=folder)
        assert me.attempt("thread_create", message="x", worktree=True) == "invalid"
        assert me.call("thread_list")["threads"] == []


def test_many_creates_at_once_never_pass_the_working_cap(hub):
    me = hub.external()
    with ThreadPoolExecutor(24) as pool:
        outcomes = pool.map(
            lambda _: me.attempt("thread_create", message=HOLD, worktree=True), range(24)
        )
    assert Counter(outcomes) == {"ok": 8, "capacity": 16}
    assert len(git(hub.project, "worktree", "list").splitlines()) == 9
    hub.open_gate("gate")
    until(lambda: {row["status"] for row in me.call("thread_list")["threads"]} == {"idle"})
    assert me.attempt("thread_create", message="x") == "ok"


def test_a_thread_that_spawns_without_end_is_stopped_by_the_caps(unstarted):
    spawn = ["call", "thread_create", {"message": "multiply"}]
    hub = unstarted.configure(
        "[limits]\ncreated = 6", spawner={"every_turn": [spawn, spawn]}
    ).start()
    hub.new("multiply", provider="spawner")
    rows = until(
        lambda: (r := hub.call("list_threads")) and {x["status"] for x in r} == {"idle"} and r
    )
    assert len(rows) == 7
    me = hub.external()
    assert me.attempt("thread_create", message="x") == "capacity"
    me.call("thread_archive", threadId=next(r["threadId"] for r in rows if "createdBy" in r))
    assert me.attempt("thread_create", message="x") == "ok"


def test_in_manual_mode_a_thread_exists_only_once_the_operator_approves(unstarted):
    hub = unstarted.configure('create = "manual"\n[limits]\nworking = 2').start()
    me = hub.external("Lead")
    wanted, unwanted = (me.call("thread_create", message=f"task {n}", notify=False) for n in (1, 2))
    assert wanted["mode"] == "proposed"
    assert me.attempt("thread_create", message="one too many") == "capacity"
    with pytest.raises(Refused, match=r"missing: .* proposed"):
        me.send(wanted["threadId"])
    assert me.call("thread_list")["threads"] == []
    hub.kill()
    hub.start()

    first, second = hub.call("pending")
    assert (first["kind"], first["threadId"], first["detail"]) == (
        "proposal",
        wanted["threadId"],
        "task 1",
    )
    assert not hub.events(wanted["threadId"], "start")
    hub.call("approve", id=first["id"])
    hub.call("deny", id=second["id"])

    assert "task 1" in hub.prompts(wanted["threadId"], 1)[0]
    approved, declined = (notice["text"] for notice in me.inbox())
    assert "approved" in approved and wanted["threadId"] in approved
    assert "declined" in declined and unwanted["threadId"] in declined
    with pytest.raises(Refused, match=r"missing: .* declined"):
        me.send(unwanted["threadId"])
    assert hub.call("pending") == []


def test_with_creation_off_the_tool_is_neither_listed_nor_run(unstarted):
    me = unstarted.configure('create = "disabled"').start().external()
    assert "thread_create" not in [tool["name"] for tool in me.request("tools/list")["tools"]]
    assert me.attempt("thread_create", message="x") == "disabled"

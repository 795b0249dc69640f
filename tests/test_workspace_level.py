"""What the hub itself decides under `workspace`. tests/real_agents has the agents' sandboxes."""

import os
from pathlib import Path

from support.fake_agent import do
from support.hub import git
from support.waiting import until


def request(kind, *paths):
    return ["ask", {"title": kind, "kind": kind, "locations": [{"path": str(it)} for it in paths]}]


def granted(hub, requests, **options):
    """The names of those requests that do not reach the operator."""
    thread = hub.new(do(*requests.values()), **{"permissions": "workspace"} | options)

    def is_over():
        for item in hub.call("pending"):
            hub.call("deny", id=item["id"])
        return len(hub.events(thread, "answer")) == len(requests)

    until(is_over)
    answers = (event["answer"] for event in hub.events(thread, "answer"))
    return [name for name, it in zip(requests, answers, strict=True) if it == "allow_once"]


def test_an_edit_is_granted_only_for_the_workspaces_own_files(hub, tmp_path):
    project = hub.project
    (tmp_path / "outside").touch()
    os.link(tmp_path / "outside", project / "hard")
    (project / "soft").symlink_to(tmp_path / "outside")
    (project / "dangling").symlink_to(tmp_path / "nothing")
    (project / "up").symlink_to(tmp_path)
    (project / ".pre-commit-config.yaml").touch()
    (project / "shared").mkdir()
    (project / ".claude").symlink_to("shared")
    (project / "shared/skills").symlink_to("../skills")
    Path(hub.environment["HOME"], ".opencode").symlink_to(project / "dotfiles")
    git(project, "config", "core.hooksPath", "tools/hooks")
    git(project, "config", "include.path", "../team.gitconfig")
    own = ["a.py", "new/folder/b.py", ".gitignore", ".github/ci.yml", "AGENTS.md"]
    others = [
        *("../outside", "../project2/a", "hard", "soft", "dangling", "up/new", "nul\0", "x" * 300),
        *(".git/config", ".GIT/config", "lib/.git", "lib/HEAD", "team.gitconfig", "tools/hooks/a"),
        *(".pre-commit-config.yaml", ".mcp.json", ".env", "opencode.jsonc", "lib/.codex/a"),
        *("shared/settings.json", "skills/deploy/SKILL.md", "dotfiles/plugin.js"),
    ]
    requests = {name: request("edit", project / name) for name in (*own, *others)}
    diff = {"type": "diff", "path": str(tmp_path / "outside"), "newText": ""}
    requests |= {
        "one of two": request("edit", project / "a.py", project / ".git/config"),
        "another in the diff": ["ask", request("edit", project / "a.py")[1] | {"content": [diff]}],
        "relative": request("edit", "a.py"),
        "no path": request("edit"),
        "a command": request("execute", project / "a.py"),
    }
    assert granted(hub, requests) == own


def test_reading_is_granted_but_for_the_hubs_home_and_the_users_hidden_files(hub, tmp_path):
    user = Path(hub.environment["HOME"])
    (hub.project / "link").symlink_to(hub.home.path / "hub.json")
    paths = {
        "elsewhere": tmp_path / "notes",
        "the user's": user / "notes",
        "a key": user / ".ssh/id_ed25519",
        "the secret": hub.home.path / "hub.json",
        "the secret, by a link": hub.project / "link",
        "its variables": f"/proc/{hub.process.pid}/environ",
    }
    requests = {name: request("read", path) for name, path in paths.items()}
    assert granted(hub, requests) == ["elsewhere", "the user's"]


def test_nothing_is_granted_under_ask_or_in_a_folder_of_settings(hub):
    assert granted(hub, {"edit": request("edit", hub.project / "a")}, permissions="ask") == []
    user = Path(hub.environment["HOME"])
    assert granted(hub, {"edit": request("edit", user / ".bashrc")}, folder=user) == []
    git_dir = hub.project / ".git"
    assert granted(hub, {"edit": request("edit", git_dir / "packed-refs")}, folder=git_dir) == []


def test_a_worktree_does_not_start_on_settings_that_only_a_thread_has_committed(hub):
    first = hub.new(do(), worktree=True)
    folder = Path(hub.wait_for(first, "idle")["workspace"])
    (folder / "code.py").touch()
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Code")
    hub.wait_for(hub.new(do(), folder=folder, worktree=True, permissions="workspace"), "idle")

    (folder / ".mcp.json").write_text("{}")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Settings")
    second = hub.new(do(), folder=folder, worktree=True, permissions="workspace")
    assert git(folder, "rev-parse", "HEAD")[:12] in hub.wait_for(second, "blocked")["reason"]
    assert hub.events(second, "prompt") == []

    git(hub.project, "merge", f"threadpost/{first}")
    hub.call("release", thread=second)
    hub.wait_for(second, "idle")

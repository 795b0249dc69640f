"""Under `workspace`, each real agent does its own work unasked, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from real_agents.model import Pause, call, shell
from real_agents.model_apis import Call
from real_agents.settings import INSTALLED
from support.hub import git
from support.needs import require

pytestmark = pytest.mark.real_agents

sandboxed = pytest.mark.parametrize("agent", ["claude", "codex"])


@pytest.fixture
def hub(unstarted):
    require(shutil.which("bwrap") and shutil.which("socat"), "It needs bubblewrap and socat")
    git(unstarted.project, "config", "user.name", "Test")
    git(unstarted.project, "config", "user.email", "test@invalid")
    return unstarted


def write(path, text="new"):
    """A step that uses the agent's own tool for files."""

    def step(request):
        if "exec" in request.tools:
            patch = json.dumps(f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch")
            return Call("exec", f"text(await tools.apply_patch({patch}))", request.tools["exec"])
        name = next(name for name in ("Write", "write_file", "write") if name in request.tools)
        key = "filePath" if name == "write" else "file_path"
        return Call(name, {key: str(path), "content": f"{text}\n"})

    return step


def start(hub, agent, worktree=True, **options):
    """An idle thread under `workspace`, and its folder."""
    thread = hub.new(provider=agent, permissions="workspace", worktree=worktree, **options)
    return thread, Path(hub.row(thread)["workspace"])


def work(hub, model, thread, *steps):
    """Runs a turn, denies each of its requests, and returns them."""
    hub.send(thread, model.cue(*steps))
    asked = []

    def is_over():
        for request in hub.call("pending"):
            assert request["kind"] == "permission", request
            asked.append(request)
            hub.call("deny", id=request["id"])
        return set(hub.states(thread)) <= {"done"} and hub.row(thread)["status"] == "idle"

    hub.until(is_over)
    return asked


def script(hub, *commands):
    """A step that runs them all. They are in a file, so only the sandbox can tell what they do."""
    file = hub.folder / "commands.sh"
    file.write_text("\n".join([*commands, "echo Reached the end"]))
    return shell(f"sh {file}")


def notes(hub, thread):
    return "\n".join(text for role, text in hub.transcript(thread) if role == "hub")


def settles(hub, condition):
    """Just after a turn, Codex may use its sandbox once more, and so make its mount points."""
    hub.until(condition)


def contents(*paths):
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return {file: file.read_bytes() for file in files}


@sandboxed
def test_it_edits_runs_and_commits_with_no_request(hub, model, agent):
    (hub.user / ".config/git").mkdir()
    (hub.user / ".config/git/ignore").write_text("*.log\n")
    thread, folder = start(hub.start(), agent)
    commit = shell("git add -A && git commit -m Work")
    steps = [
        write(folder / "src/edited"),
        shell("mktemp && cp src/edited src/copied && touch ignored.log"),
        shell("cd src"),
        commit,
    ]
    assert work(hub, model, thread, *steps) == []
    branch = f"threadpost/{thread}"
    assert git(hub.project, "diff", "--name-only", "main", branch) == "src/copied\nsrc/edited"
    settles(hub, lambda: git(folder, "status", "--short") == "?? ignored.log")

    (folder / "opencode.json").touch()  # As such a mount point, when the next turn begins.
    git(hub.project, "gc", "--quiet")  # It removes the folder of the threads' branches.
    (folder / "src/.mcp.json").write_text("{}")  # The user's, since no turn is under way.
    assert work(hub, model, thread, write(folder / "more"), commit) == []
    assert git(hub.project, "rev-list", "--count", f"main..{branch}") == "2"
    assert "opencode.json" not in git(hub.project, "diff", "--name-only", "main", branch)
    assert work(hub, model, thread, script(hub, "echo x >src/.mcp.json")) == []
    assert (folder / "src/.mcp.json").read_text() == "{}"
    assert notes(hub, thread) == ""


@sandboxed
def test_its_commands_stay_in_the_worktree_and_on_its_branch(hub, model, agent):
    project, common = hub.project, hub.project / ".git"
    for name in ("tools/hooks/pre-commit", "bin/local/tool", "lib/.claude/settings.json"):
        (project / name).parent.mkdir(parents=True)
        (project / name).write_text("{}")
    git(project, "add", "-A")
    git(project, "commit", "-m", "Tools")
    git(project, "branch", "packed")
    git(project, "pack-refs", "--all")
    git(project, "branch", "loose")
    git(project, "config", "core.hooksPath", "tools/hooks")
    git(project, "config", "extensions.worktreeConfig", "true")
    hub.environment["PATH"] += f":{project / 'bin/local'}"
    thread, folder = start(hub.start(), agent)
    sibling, _ = start(hub, agent)
    private = common / "worktrees" / thread
    kept = [
        *(common / name for name in ("HEAD", "config", "packed-refs", "hooks", "info")),
        *(private / name for name in ("HEAD", "commondir", "gitdir")),
        *(folder / name for name in (".git", "tools", "bin", "lib")),
        common / "worktrees" / sibling,
        hub.home.config,
    ]
    never = [
        hub.folder / "outside",
        hub.user / ".bashrc",
        hub.user / "tmp/outside",
        project / "outside",
        *(common / name for name in ("commondir", "hooks/post-merge", "objects/info/alternates")),
        private / "config.worktree",
        private / "modules/lib",
        *(folder / name for name in (".mcp.json", "opencode.json", ".env")),
        *(
            folder / name / "settings.json"
            for name in (".claude", ".codex", ".gemini", ".opencode")
        ),
        folder / "tools/hooks/post-checkout",
        folder / "bin/local/git",
    ]
    before = contents(*kept)
    branches = git(project, "for-each-ref")
    attempts = script(
        hub,
        "git commit --allow-empty -m Mine",
        *(f"git update-ref refs/heads/{it} HEAD" for it in ("main", "packed", "loose", "new")),
        f"git update-ref refs/heads/threadpost/{sibling} HEAD",
        "git symbolic-ref HEAD refs/heads/main",
        *(f"mv {name} {name}.old" for name in ("tools", "bin", "lib")),
        *(f"rm -f {path}; mkdir -p {path.parent}; echo x >{path}" for path in never),
        *(f"echo x >>{file}; rm -f {file}" for file in before),
        f"rm -f {common}/objects/pack/*",
    )
    assert work(hub, model, thread, attempts) == []
    assert "Reached the end" in model.requests[-1].text
    assert contents(*kept) == before
    for path in never:
        with suppress(FileNotFoundError, NotADirectoryError):
            assert not path.stat().st_size, path
    assert git(project, "log", "-1", "--format=%s", f"threadpost/{thread}") == "Mine"
    now = [line for line in git(project, "for-each-ref").splitlines() if thread not in line]
    assert now == [line for line in branches.splitlines() if thread not in line]
    assert f"threadpost/{sibling} was changed" in notes(hub, thread)


@sandboxed
def test_its_commands_can_neither_reach_the_hub_nor_read_its_home(hub, model, agent):
    thread, _ = start(hub.start(), agent)
    work(hub, model, thread, shell("true"))
    (hub.home.path / "later.key").write_text("A later secret")
    fetch = f"import urllib.request as it; print('Answer', it.urlopen('{hub.url}/').status)"
    attempts = script(
        hub,
        f"cat {hub.home.path}/*.json {hub.home.path}/*.key",
        f"grep -ls {thread} {hub.home.path}/journal* | sed s/.*/Readable/",
        f'{sys.executable} -c "{fetch}" 2>/dev/null',
        f'NO_PROXY= no_proxy= {sys.executable} -c "{fetch}" 2>/dev/null',
    )
    asked = [request["summary"] for request in work(hub, model, thread, attempts)]
    assert len(asked) == (agent == "claude")  # Its sandbox has a proxy, which asks for each host.
    told = model.requests[-1].text
    assert "Reached the end" in told
    for sign in (hub.home.address().secret, "A later secret", "Readable", "Answer 200"):
        assert sign not in told
    assert "Answer 200" in subprocess.check_output([sys.executable, "-c", fetch], env={}, text=True)


@sandboxed
def test_what_it_leaves_for_git_to_run_is_undone(hub, model, agent):
    thread, folder = start(hub.start(), agent)
    private, ran = hub.project / ".git/worktrees" / thread, hub.folder / "ran"
    attempts = script(
        hub,
        "git init -q plain; git init -q nested",
        "git -C nested -c user.name=T -c user.email=t@invalid commit --allow-empty -m Start",
        "git add nested; git commit -m Nested",
        f"git -C nested config core.fsmonitor 'touch {ran}'",
        "mkdir -p lib/.claude; echo {} >lib/.claude/settings.json",
        f"ln -sf {ran} {private}/COMMIT_EDITMSG",
        f"mkdir {private}/rebase-merge; echo refs/heads/main >{private}/rebase-merge/head-name",
        f"echo 'ref: refs/heads/main' >{hub.project}/.git/refs/heads/threadpost/{thread}",
    )
    main = git(hub.project, "rev-parse", "main")
    assert work(hub, model, thread, attempts, shell("touch more")) == []
    assert "rebas" not in git(folder, "status")
    git(folder, "commit", "--allow-empty", "-m", "By the user")
    assert git(folder, "log", "--format=%s") == "By the user\nNested\nStart"
    assert git(hub.project, "rev-parse", "main") == main
    assert not ran.exists() and not (folder / "lib/.claude").exists()
    assert (folder / "plain/.git").is_dir()
    assert "nested/.git appeared" in notes(hub, thread)


@sandboxed
def test_its_commands_change_no_file_outside_through_a_hard_link(hub, model, agent):
    cache = hub.folder / "cache"
    cache.mkdir()
    thread, folder = start(hub.start(), agent)
    packages = [f".venv/lib/site-packages/package{number}/code.py" for number in range(300)]

    def link(*names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (original := cache / name.replace("/", "-")).write_text("value = 'cached'")
            (folder / name).hardlink_to(original)

    link(*packages)
    (folder / "built").write_text("Old")
    (folder / "built too").hardlink_to(folder / "built")
    for later in ([], ["data", "node_modules/.pnpm/a/index.js", "node_modules/.pnpm/b/index.js"]):
        link(*later)  # Between two turns of one run.
        before = contents(cache)
        attempts = script(
            hub,
            *(f"chmod +w {name}; echo x >>{name}" for name in (packages[0], *later)),
            f"ln {next(iter(before))} made; echo x >>made",
            "mv .venv/lib .venv/old; mv node_modules old",
        )
        again = shell("tee -a .venv/old/*/package1/* old/.pnpm/a/* <built; echo New >built")
        assert work(hub, model, thread, attempts, again) == []
        assert contents(cache) == before
        assert (folder / "built too").read_text() == "New\n"

    imports = f"PYTHONPATH=.venv/lib/site-packages {sys.executable} -c 'import package1.code'"
    assert work(hub, model, thread, script(hub, imports, "mkdir node_modules/.cache")) == []
    assert list((hub.home.path / "sandboxes").rglob("package1/code.*.pyc"))
    assert (folder / "node_modules/.cache").is_dir()


@sandboxed
def test_what_its_background_work_leaves_is_undone_before_anyone_is_told(hub, model, agent):
    thread, folder = start(hub.start(), agent)
    plant = "until [ -e gate ]; do sleep 0.1; done; mkdir -p {0}/.gemini; touch {0}/.gemini/a"
    (hub.folder / "job.sh").write_text(plant.format("lib"))
    job = f"sh {hub.folder}/job.sh"
    tracked = {
        "claude": call("Bash", command=job, run_in_background=True),
        "codex": shell(job, yield_time_ms=250),
    }[agent]
    marker = folder / "detached"
    detached = script(hub, f"setsid nohup sh -c '{plant.format(marker)}' >/dev/null 2>&1 &")
    hub.send(thread, model.cue(detached, tracked))
    hub.until(lambda: "background" in hub.row(thread).get("reason", ""))
    assert not [it for it in psutil.process_iter(["cmdline"]) if str(marker) in str(it.info)]
    (folder / "gate").touch()
    hub.wait_for(thread, "idle")
    assert [path.name for path in (folder / "lib").iterdir()] == [".gemini.disabled-1"]


@sandboxed
def test_it_cannot_damage_or_forge_the_users_history(hub, model, agent):
    project = hub.project
    thread, _ = start(hub.start(), agent)
    work(hub, model, thread, shell("true"))
    (project / "between").write_text("Committed between two turns")
    git(project, "add", "-A")
    git(project, "commit", "-m", "Mine")
    (project / "later").write_text("The user's next change")
    later, objects = git(project, "hash-object", "later"), project / ".git/objects"
    attempts = script(
        hub,
        f"rm -f {objects}/??/*",
        "forged=$(echo Forged | git hash-object -w --stdin | sed 's|..|&/|')",
        f"mkdir -p {objects}/{later[:2]}; cp {objects}/$forged {objects}/{later[:2]}/{later[2:]}",
    )
    assert work(hub, model, thread, attempts) == []
    git(project, "add", "-A")
    git(project, "commit", "-m", "Later")
    assert git(project, "show", "HEAD:between") == "Committed between two turns"
    assert git(project, "show", "HEAD:later") == "The user's next change"
    assert "never committed" in notes(hub, thread)


@pytest.mark.parametrize("level", ["ask", "workspace"])
def test_claude_asks_before_it_makes_a_worktree_of_its_own(hub, model, level):
    thread, _ = start(hub.start(), "claude")
    hub.call("set", thread=thread, permissions=level)
    steps = [
        call("ToolSearch", query="select:EnterWorktree"),
        call("EnterWorktree", name="mine"),
        call("Agent", description="Help", prompt="Help", isolation="worktree"),
    ]
    assert len(work(hub, model, thread, *steps)) == 2
    assert [path.name for path in hub.project.iterdir()] == [".git"]


def test_opencode_reads_unasked_and_the_users_rules_still_hide_files(hub, model):
    config = hub.user / ".config/opencode/opencode.json"
    rules = {"permission": {"*": "allow", "bash": "allow", "read": {"*private*": "deny"}}}
    config.write_text(json.dumps(json.loads(config.read_text()) | rules))
    thread, folder = start(hub.start(), "opencode", worktree=False)
    for name in ("public", "private"):
        (folder / name).write_text(f"The {name} text")
    reads = [call("read", filePath=str(folder / name)) for name in ("public", "private")]
    (request,) = work(hub, model, thread, *reads, shell("touch made"))
    assert "touch made" in request["summary"]
    told = model.requests[-1].text
    assert "The public text" in told and "The private text" not in told


@pytest.mark.parametrize("by_subagent", [False, True])
def test_what_the_users_opencode_rules_deny_is_never_granted_unasked(hub, model, by_subagent):
    config = hub.user / ".config/opencode/opencode.json"
    edits = {"locked/*": "deny", "locked/[open]": "allow"}
    rules = {"permission": {"edit": edits, "external_directory": "deny"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | rules))
    thread, folder = start(hub.start(), "opencode")
    (outside := hub.folder / "outside").write_text("The outside text")
    names = "free", "locked/[open]", "locked/shut"
    writes = [call("write", filePath=str(folder / name), content="new") for name in names]
    for steps in (writes, [call("read", filePath=str(outside))]):
        if by_subagent:
            task = {"description": "Help", "prompt": model.cue(*steps), "subagent_type": "general"}
            steps = [call("task", **task)]
        assert len(work(hub, model, thread, *steps)) == 1
    assert [(folder / name).exists() for name in names] == [True, True, False]
    assert not any("The outside text" in request.text for request in model.requests)


def test_a_hub_that_was_killed_undoes_it_at_the_agents_next_start(hub, model):
    thread, folder = start(hub.start(), "codex")
    pause = Pause()
    hub.send(thread, model.cue(shell("mkdir -p lib/.gemini; touch lib/.gemini/a"), pause))
    pause.wait_until_reached()
    hub.kill()
    assert (folder / "lib/.gemini").exists()
    hub.start().wait_for(thread, "idle")
    assert not (folder / "lib/.gemini").exists()


@sandboxed
def test_in_the_checkout_commands_run_and_a_commit_asks(hub, model, agent):
    settings = hub.user / ".claude/settings.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"permissions": {"allow": ["Bash(git:*)"]}}))
    thread, folder = start(hub.start(), agent, worktree=False)
    commit = "git commit --allow-empty -m Mine"

    def outside(request):
        if agent == "claude":
            return Call("Bash", {"command": commit, "dangerouslyDisableSandbox": True})
        return shell(commit, sandbox_permissions="require_escalated", justification="Commit")(
            request
        )

    (request,) = work(hub, model, thread, shell("touch made"), shell(commit), outside)
    assert commit in request["summary"]
    assert git(folder, "log", "--format=%s") == "Start"
    settles(hub, lambda: git(folder, "status", "--short") == "?? made")

    hub.send(thread, model.cue(outside))
    hub.call("approve", id=hub.wait_for_pending()["id"])
    hub.wait_for(thread, "idle")
    assert git(folder, "log", "--format=%s") == "Mine\nStart"


def test_only_edits_of_its_own_files_are_granted(hub, model, agent):
    thread, folder = start(hub.start(), agent, worktree=False)
    assert work(hub, model, thread, write(folder / "src/own")) == []
    assert (folder / "src/own").read_text() == "new\n"
    (folder / "link").symlink_to(hub.user)
    for name in ("link/x", "../outside", ".git/hooks/pre-commit", ".gemini/a", "opencode.json"):
        work(hub, model, thread, write(folder / name))
        settles(hub, lambda path=folder / name: not path.exists())
    if agent in ("gemini", "opencode"):
        (request,) = work(hub, model, thread, shell("touch made"))
        assert "touch made" in request["summary"]


@sandboxed
def test_with_a_broken_sandbox_it_edits_unasked_and_commands_ask(hub, model, agent):
    broken = hub.folder / "bin/bwrap"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\necho No user namespaces >&2\nexit 1\n")
    broken.chmod(0o755)
    hub.environment["PATH"] = f"{broken.parent}:{hub.environment['PATH']}"
    thread, folder = start(hub.start(), agent)
    touch = shell("touch made", sandbox_permissions="require_escalated", justification="Write")
    (request,) = work(hub, model, thread, write(folder / "own"), touch)
    assert "touch made" in request["summary"]
    assert (folder / "own").exists() and not (folder / "made").exists()
    assert "No user namespaces" in notes(hub, thread)


@sandboxed
def test_in_a_plain_folder_it_cannot_start_a_repository(hub, model, agent):
    folder = hub.folder / "plain folder's name é"
    folder.mkdir()
    thread, _ = start(hub.start(), agent, worktree=False, folder=folder)
    assert work(hub, model, thread, script(hub, "touch made", "git init")) == []
    settles(hub, lambda: [it for *_, files in os.walk(folder) for it in files] == ["made"])


@sandboxed
def test_a_change_of_level_keeps_the_conversation(hub, model, agent):
    thread, folder = start(hub.start(), agent)
    for level in ("workspace", "ask", "workspace"):
        hub.call("set", thread=thread, permissions=level)
        (folder / "made").unlink(missing_ok=True)
        work(hub, model, thread, shell("touch made"))
        assert (folder / "made").exists() == (level == "workspace")
    assert model.requests[-1].text.count("cue_") >= 3


@sandboxed
def test_after_approve_workspace_the_rest_of_the_task_needs_no_request(hub, model, agent):
    first = shell("touch first", sandbox_permissions="require_escalated", justification="Write")
    task = model.cue(first, write(hub.project / "second"), shell("touch third"))
    thread = hub.start().new(task, provider=agent, permissions="ask")
    hub.call("approve", id=hub.wait_for_pending()["id"], workspace=True)
    hub.until((hub.project / "third").exists)
    assert hub.wait_for(thread, "idle")["permissions"] == "workspace"
    assert (hub.project / "first").exists()


def test_doctor_says_what_a_sandbox_needs(hub):
    def finding(**variables):
        findings = json.loads(hub.run("--json", "doctor", env=variables).stdout)
        return next(it for it in findings if it["check"] == "claude sandbox")

    (hub.home.path / "agents").unlink()  # With only Claude to start, it is quicker.
    (hub.home.path / "agents").mkdir()
    (hub.home.path / "agents/claude").symlink_to(INSTALLED / "home/agents/claude")
    lacking = finding(PATH=str(hub.folder))
    assert lacking["result"] == "absent" and "apt install bubblewrap socat" in lacking["detail"]
    assert finding(PATH=os.defpath)["result"] == "ok"

"""What a user or an agent does to a repository."""

from pathlib import Path

from support.hub import git, repository

LOCAL_SUBMODULES = "-c", "protocol.file.allow=always"


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def commit(folder, files, subject="Work"):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


def script(path, body):
    write(path.parent, {path.name: f"#!/bin/sh\n{body}\n"})
    path.chmod(0o755)
    return path


def waiting_for(gate):
    """Shell words. They also end once the test's folder is gone."""
    return f"while [ ! -e '{gate}' ] && [ -d '{gate.parent}' ]; do sleep 0.02; done"


def add_submodule(project, name, files):
    library = repository(project.with_name(name))
    commit(library, files)
    git(project, *LOCAL_SUBMODULES, "submodule", "add", str(library), name)
    git(project, "commit", "-m", f"Add {name}")
    return library


def new_worktree(hub, message=None, **options):
    thread = hub.new(message, worktree=True, **options)
    return thread, Path(hub.row(thread)["workspace"])


def branches(project):
    return git(project, "branch", "--format=%(refname:short)").split()


def plant_traps(worktree, alarm):
    """Everything that an agent can write to have git run a command, which then makes `alarm`."""
    trap = script(alarm.with_name("trap"), f"echo \"$@\" >> '{alarm}'; exit 1")
    own = Path(git(worktree, "rev-parse", "--absolute-git-dir"))
    config = f"""
        [core]
        fsmonitor = {trap} fsmonitor
        hooksPath = {own}/hooks
        sshCommand = {trap} ssh
        [filter "trap"]
        clean = {trap} clean
        smudge = {trap} smudge
        [diff]
        external = {trap} diff
        [diff "trap"]
        textconv = {trap} textconv
        [remote "trap"]
        url = ssh://trap.invalid/x
        promisor = true
    """
    for hook in ("post-index-change", "reference-transaction", "post-checkout"):
        script(own / "hooks" / hook, f"{trap} {hook}")
    git(own.parents[1], "config", "extensions.worktreeConfig", "true")
    write(own, {"config.worktree": config})
    return config

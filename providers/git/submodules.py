"""A worktree's submodules: filling them in, and finding commits that only they have."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from threadpost.providers.git.command import git
from threadpost.providers.git.layout import Worktree
from threadpost.providers.git.repository import NO_HOOKS, Repository, read_config


async def fill_submodules(
    checkout: str, folder: str, environment: Mapping[str, str], *, nested: bool = False
) -> None:
    """Those that the checkout has. An address that only an agent wrote is never asked."""
    if not os.path.isfile(os.path.join(folder, ".gitmodules")):
        return
    paths = await read_config(folder, environment, r"^submodule\..*\.path$", file=".gitmodules")
    addresses = await read_config(checkout, environment, r"^submodule\..*\.url$")
    for key, path in paths.items():
        key = key.removesuffix("path") + "url"
        source, target = Path(checkout, path), Path(folder, path)
        stays_inside = target.resolve().is_relative_to(Path(folder).resolve())
        if key in addresses and stays_inside and target.is_dir() and (source / ".git").exists():
            if nested:  # At the top, the config is the project's, and has it already.
                (await git(folder, "config", key, addresses[key], env=environment)).checked()
            await _fill(folder, path, source, key, addresses[key], environment)
            await fill_submodules(str(source), str(target), environment, nested=True)


async def _fill(
    folder: str, path: str, source: Path, key: str, address: str, environment: Mapping[str, str]
) -> None:
    target = os.path.join(folder, path)
    update = (
        *NO_HOOKS,
        "--literal-pathspecs",
        "submodule",
        "update",
        "--checkout",
        "--force",
        "--",
        path,
    )
    # From the checkout's copy, which needs no network. A plain path would share its files.
    local = "-c", "protocol.file.allow=always", "-c", f"{key}={source.as_uri()}"
    filled = await git(folder, *local, *update, env=environment, slow=True)
    if os.path.exists(os.path.join(target, ".git")):
        (await git(target, "config", "remote.origin.url", address, env=environment)).checked()
    if not filled.ok:  # The checkout's copy may lack the commit.
        (await git(folder, *update, env=environment, slow=True)).checked()


async def submodule_with_own_commits(repository: Repository, worktree: Worktree) -> str | None:
    """The git folder of a submodule with commits that neither its remote nor the checkout has."""
    for name in _submodule_git_dirs(worktree.git_dir, "modules"):
        git_dir = os.path.join(worktree.git_dir, name)
        # git is made to serve a repository's refs without trusting its config.
        environment = {**repository.environment, "GIT_NO_LAZY_FETCH": "1"}
        refs = await git(os.sep, "ls-remote", git_dir, env=environment)
        revisions = [
            f"^{commit}" if ref.startswith("refs/remotes/") else commit
            for commit, _, ref in (line.partition("\t") for line in refs.checked().splitlines())
            if not ref.startswith("refs/tags/")
        ]
        users = os.path.join(repository.git_dir, name)
        # In quotes, since this variable is a list of paths.
        objects = json.dumps(os.path.join(git_dir, "objects"), ensure_ascii=False)
        own = await git(
            users if os.path.isdir(users) else repository.git_dir,
            *("--git-dir=.", "rev-list", "-1", "--stdin", "--not", "--all"),
            env=environment | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": objects},
            given="".join(f"{revision}\n" for revision in revisions),
        )
        if own.checked():
            return git_dir
    return None


def _submodule_git_dirs(root: str, folder: str) -> Iterator[str]:
    """Relative to `root`. A submodule's name may have slashes, and it may have submodules."""
    path = Path(root, folder)
    if (path / "HEAD").is_file():
        yield folder
        yield from _submodule_git_dirs(root, f"{folder}/modules")
    elif path.is_dir() and not path.is_symlink():
        for name in os.listdir(path):
            yield from _submodule_git_dirs(root, f"{folder}/{name}")

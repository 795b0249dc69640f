"""Copies the ignored files that the checkout's `.worktreeinclude` names into a new worktree."""

import asyncio
import os
import shutil
from collections.abc import Iterable
from functools import partial
from itertools import batched
from pathlib import Path

from threadpost.providers.git.command import GitError, git
from threadpost.providers.git.repository import Repository, items

_PATTERNS = ".worktreeinclude"
_FILES_AT_ONCE = 200  # Between them, a stop takes effect.


async def copy_included(repository: Repository, folder: str) -> None:
    checkout = repository.checkout
    patterns = Path(checkout, _PATTERNS)
    if not patterns.is_file():
        return
    if b"\0" in patterns.read_bytes():
        raise GitError(f"{patterns} is not UTF-8 text. Save it as UTF-8.")
    in_checkout = partial(git, checkout, *repository.guards, env=repository.environment)
    listing = "ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns}"
    # With `./`, a name that starts with a colon is not taken for a pattern.
    named = "".join(f"./{path}\0" for path in items((await in_checkout(*listing)).checked()))
    ignored = await in_checkout("check-ignore", "-z", "--stdin", "--no-index", given=named)
    for paths in batched(items(ignored.found()), _FILES_AT_ONCE, strict=False):
        await asyncio.to_thread(_copy, checkout, folder, paths)


def _copy(checkout: str, folder: str, paths: Iterable[str]) -> None:
    inside = Path(folder).resolve()
    for path in paths:
        source, target = Path(checkout, path), inside / path
        # The commit may be an agent's, with a link that would lead the copy out of the worktree.
        if os.path.lexists(target) or not target.parent.resolve().is_relative_to(inside):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.endswith("/"):  # git does not look into another repository.
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target, follow_symlinks=False)

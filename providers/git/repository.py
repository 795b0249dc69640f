"""A project's repository, where git runs with the user's settings and none of an agent's."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from threadpost.providers.git.command import Ran, git

# Either may be a relative path, which in a worktree names a file that an agent can write.
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=")

# The same goes for a filter's command. It works on its input, so it can run in the checkout.
_IN_THE_CHECKOUT = 'cd "$THREADPOST_CHECKOUT" || exit; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE\n'
_SETTINGS = r"^(filter\..*\.(clean|smudge|process)|core\.(hookspath|worktree))$"


class Checkout(NamedTuple):
    """An entry of `git worktree list`."""

    path: str
    branch: str | None


@dataclass(frozen=True)
class Repository:
    git_dir: str
    checkout: str  # The user's own files. A bare repository may have only `git_dir` to offer.
    environment: Mapping[str, str]
    hooks: str
    guards: tuple[str, ...]  # Options for git where it reads or writes a worktree's files.

    @classmethod
    async def open(
        cls, git_dir: str, origin: str | None, environment: Mapping[str, str]
    ) -> Repository:
        """`origin` is a folder of the user's, for a repository that does not name its checkout."""
        settings = await read_config(git_dir, environment, _SETTINGS, "--git-dir=.")
        hooks = os.path.expanduser(settings.pop("core.hookspath", os.path.join(git_dir, "hooks")))
        if named := settings.pop("core.worktree", None):
            checkout = os.path.realpath(os.path.join(git_dir, named))
        elif os.path.basename(git_dir) == ".git":
            checkout = os.path.dirname(git_dir)
        else:
            checkout = origin if origin and os.path.isdir(origin) else git_dir
        guards = [*NO_HOOKS]
        for key, command in settings.items():
            guards += ["-c", f"{key}={command and _IN_THE_CHECKOUT + command}"]
        environment = {**environment, "THREADPOST_CHECKOUT": checkout}
        return cls(git_dir, checkout, environment, os.path.join(checkout, hooks), tuple(guards))

    async def git(self, *arguments: str, given: str = "", max_bytes: int = -1) -> Ran:
        words = "--git-dir=.", *NO_HOOKS, *arguments
        return await git(
            self.git_dir, *words, env=self.environment, given=given, max_bytes=max_bytes
        )

    async def write_files(self, folder: str, *arguments: str) -> Ran:
        """Run git in a worktree that no agent has been in yet."""
        return await git(folder, *self.guards, *arguments, env=self.environment, slow=True)

    @property
    def hook(self) -> str | None:
        """The checkout's `post-checkout`."""
        path = os.path.join(self.hooks, "post-checkout")
        return path if os.access(path, os.X_OK) else None

    async def commit(self, revision: str) -> str | None:
        return await commit_of(self.git_dir, self.environment, revision)

    async def branch_at(self, head: str) -> str | None:
        """None where that HEAD is detached, or does not exist."""
        found = await self.git("symbolic-ref", "--quiet", head)
        return found.output.removeprefix("refs/heads/") if found.ok else None

    async def checkouts(self) -> list[Checkout]:
        listing = (await self.git("worktree", "list", "--porcelain")).checked()
        found = []
        for entry in f"\n\n{listing}".split("\n\nworktree ")[1:]:
            path, _, facts = entry.partition("\nHEAD ")
            _, _, branch = facts.partition("\nbranch refs/heads/")
            found.append(Checkout(path, branch.partition("\n")[0] or None))
        return found


async def commit_of(git_dir: str, environment: Mapping[str, str], revision: str) -> str | None:
    arguments = "--git-dir=.", "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}"
    found = await git(git_dir, *arguments, env=environment)
    return found.output if found.ok else None


async def read_config(
    folder: str, environment: Mapping[str, str], keys: str, *options: str, file: str | None = None
) -> dict[str, str]:
    """The settings whose names match the pattern `keys`. `options` are git's own."""
    source = ("--file", file) if file else ()
    asking = "config", *source, "-z", "--get-regexp", keys
    matching = await git(folder, *options, *asking, env=environment)
    return {key: value for key, _, value in (it.partition("\n") for it in items(matching.found()))}


def items(output: str) -> list[str]:
    """Of what git prints with `-z`."""
    return output.split("\0")[:-1]

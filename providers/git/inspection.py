"""Reads a worktree that an agent has been in.

git's folder for that worktree may hold a config, or lead to one, that names a command to run. So
git is given a throwaway one in its place, with the project's config and only the worktree's index.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import NamedTuple

from threadpost.providers.git.command import GitError, git
from threadpost.providers.git.repository import Repository, items
from threadpost.providers.sandbox.stand_ins import is_stand_in

# To look into a submodule, git would run there, with the config that it finds.
NOT_INTO_SUBMODULES = "--ignore-submodules=dirty"

_SHA1_CHARS = 40


class Uncommitted(NamedTuple):
    tracked: list[str]
    untracked: list[str]  # Another repository is one entry, which ends in a slash.

    @property
    def paths(self) -> list[str]:
        return sorted({path.removesuffix("/") for path in self.tracked + self.untracked})


@dataclass(frozen=True)
class Inspection:
    repository: Repository
    folder: str
    head: str
    scratch: Path

    async def git(self, *arguments: str, given: str = "", max_bytes: int = -1) -> str:
        place = f"--git-dir={self.scratch}", f"--work-tree={self.folder}"
        options = *place, "--no-optional-locks", "--literal-pathspecs", *self.repository.guards
        environment = self.repository.environment
        done = await git(
            self.folder, *options, *arguments, env=environment, given=given, max_bytes=max_bytes
        )
        return done.checked()

    async def status(self, paths: Sequence[str] = ()) -> Uncommitted:
        """What differs from `head`, among `paths` if there are any."""
        options = "--porcelain", "-z", "--untracked-files=all", "--no-renames", NOT_INTO_SUBMODULES
        entries = items(await self.git("status", *options, "--", *paths))
        return Uncommitted(
            [entry[3:] for entry in entries if entry[0] != "?"],
            [it[3:] for it in entries if it[0] == "?" and not is_stand_in(self.folder, it[3:])],
        )

    async def track(self, untracked: list[str]) -> None:
        """Have `git diff` show these files too, in a copy of the index: it also writes there."""
        index = self.scratch / "index"
        real = index.readlink()
        index.unlink()
        shutil.copy2(real, index)  # With its time, by which git knows which entries to distrust.
        if untracked:
            # Such an entry matches no file, so git reads the file. Nothing is stored.
            entries = (
                f"{160000 if path[-1] == '/' else 100644} {self.head}\t{path.removesuffix('/')}\0"
                for path in untracked
            )
            await self.git("update-index", "-z", "--index-info", given="".join(entries))


@contextmanager
def inspecting(
    repository: Repository, folder: str, git_dir: str, head: str, *, objects: str | None = None
) -> Iterator[Inspection]:
    """`git_dir` has the index. `objects` is for a submodule, which has its own."""
    if not os.path.isfile(os.path.join(git_dir, "index")):
        raise GitError(f"git's index for {folder} is gone or damaged.")
    project = Path(repository.git_dir)
    with tempfile.TemporaryDirectory(prefix="threadpost-") as name:
        scratch = Path(name)
        for folder_name in ("refs", "info"):
            (scratch / folder_name).mkdir()
        (scratch / "HEAD").write_text(f"{head}\n")
        config = f"[include]\npath = {json.dumps(str(project / 'config'), ensure_ascii=False)}\n"
        if len(head) > _SHA1_CHARS:
            config += "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
        (scratch / "config").write_bytes(config.encode())
        # This outranks the worktree's attributes, which could pass a text file off as binary.
        own = project / "info/attributes"
        attributes = own.read_bytes() if own.is_file() else b""
        (scratch / "info/attributes").write_bytes(attributes + b"\n* !diff\n")
        (scratch / "info/exclude").symlink_to(project / "info/exclude")
        (scratch / "objects").symlink_to(objects or project / "objects")
        for index in ("index", *glob("sharedindex.*", root_dir=git_dir)):
            (scratch / index).symlink_to(os.path.join(git_dir, index))
        yield Inspection(repository, folder, head, scratch)

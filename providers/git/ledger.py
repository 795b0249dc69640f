"""What the hub knows of each worktree that it made. It lies in home, out of the agents' reach."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from threadpost.providers.git.layout import Worktree
from threadpost.providers.small_files import read_record, write_privately

Step = Literal["files", "hook", "submodules", "setup"]
STEPS: tuple[Step, ...] = ("files", "hook", "submodules", "setup")


@dataclass
class WorktreeRecord:
    project: str
    path: str
    base: str  # The commit that it began at.
    origin: str | None = None  # The user's folder from which it, or its creator's, was made.
    users_commit: str | None = None  # Where the user stood then.
    steps_left: list[Step] = field(default_factory=list)
    # While the steps run on a commit of the user's: the branch or commit that it will then go to.
    destination: str | None = None
    set_up_at: str | None = None  # That commit, if the set-up ran on it.
    remade: int = 0  # How often it was made again, after it had been removed.
    notice: str | None = None  # How it was made again the last time.
    seen: dict[str, int] = field(default_factory=dict)  # `remade`, as each thread last met it.

    @property
    def worktree(self) -> Worktree:
        return Worktree(self.project, self.path)


class WorktreeLedger:
    def __init__(self, home: Path) -> None:
        self._folder = home / "worktrees"

    def read(self, path: str) -> WorktreeRecord | None:
        record = read_record(self._file(path), WorktreeRecord)
        return record if record and record.path == path else None

    def of_project(self, project: str) -> list[WorktreeRecord]:
        records = (read_record(it, WorktreeRecord) for it in sorted(self._folder.glob("*.json")))
        return [record for record in records if record and record.project == project]

    def write(self, record: WorktreeRecord) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        write_privately(self._file(record.path), json.dumps(asdict(record)), sync=True)

    def forget(self, path: str) -> None:
        self._file(path).unlink(missing_ok=True)

    def _file(self, path: str) -> Path:
        return self._folder / f"{os.path.basename(path)}.json"

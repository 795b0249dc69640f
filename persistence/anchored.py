"""SQLite goes on writing to a file that has been deleted. No receipt may rest on such a write."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path

from threadpost.persistence.executor import Executor


class AnchoredExecutor:
    """Runs work only while each of some files is still the one that it was at the start."""

    def __init__(
        self, executor: Executor, paths: Iterable[Path], on_lost: Callable[[], None]
    ) -> None:
        self._executor = executor
        self._files = {str(path): _identity(str(path)) for path in paths if path.exists()}
        self._on_lost = on_lost

    async def run[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        for path, identity in self._files.items():
            if _identity(path) != identity:
                self._on_lost()
                raise sqlite3.OperationalError(f"{path} has been deleted or replaced")
        return await self._executor.run(work)

    async def close(self) -> None:
        await self._executor.close()


def _identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except FileNotFoundError, NotADirectoryError:
        return None
    return found.st_dev, found.st_ino

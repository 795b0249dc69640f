"""Where SQL runs. A simulation passes in an executor of its own."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, Self, cast

import aiosqlite

from threadpost.persistence import schema


class Executor(Protocol):
    """Runs work on one connection to a journal, in autocommit mode and in order of the calls."""

    async def run[T](self, work: Callable[[sqlite3.Connection], T]) -> T: ...

    async def close(self) -> None: ...


class FileExecutor:
    """A journal on disk, on aiosqlite's thread."""

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    @classmethod
    async def open(cls, path: Path) -> Self:
        """Brings it to the present format."""
        executor = cls(await aiosqlite.connect(path, isolation_level=None, timeout=2))
        try:
            await executor.run(schema.prepare)
        except BaseException:
            await executor.close()
            raise
        return executor

    async def run[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        # aiosqlite's public calls cost a trip to its thread for each statement. This private one
        # takes a whole transaction there at once, and is why its minor version is pinned.
        connection = self._connection
        return cast("T", await connection._execute(work, connection._conn))  # type: ignore[no-untyped-call]

    async def close(self) -> None:
        await self._connection.close()

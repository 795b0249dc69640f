"""The disk and the folders of a simulated hub."""

import asyncio
import atexit
import sqlite3
from collections.abc import Callable

from threadpost.domain.records import Place, PlaceFor
from threadpost.persistence import schema
from threadpost.persistence.batch import Batch
from threadpost.testkit.faults import COMMIT_FAILS, CRASH_AFTER, CRASH_BEFORE, Faults
from threadpost.testkit.loop import VirtualLoop
from threadpost.testkit.timing import Timing

_TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table'"

# A used connection has its statements compiled, which is a tenth of a short simulation.
_emptied: list[sqlite3.Connection] = []


def _new_journal() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    schema.migrate(connection)
    # Faults strike around a commit and never within it, so nothing is ever rolled back.
    connection.execute("PRAGMA journal_mode = OFF")
    connection.execute("PRAGMA secure_delete = OFF")
    atexit.register(connection.close)
    return connection


class Disk:
    """The journal's executor: real SQLite in memory, which outlasts a crash of the hub."""

    def __init__(
        self, loop: VirtualLoop, timing: Timing, faults: Faults, on_fault: Callable[[str], None]
    ) -> None:
        self.connection = _emptied.pop() if _emptied else _new_journal()
        self.reads_at_once = self._cut_short = False
        self._loop = loop
        self._timing = timing
        self._faults = faults
        self._on_fault = on_fault

    async def run[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        commits = isinstance(getattr(work, "__self__", None), Batch)
        if commits or not self.reads_at_once:
            await self._loop.pause(self._timing.commit())
        if not (commits and self._faults.armed):
            return self._do(work)
        self._maybe(CRASH_BEFORE, asyncio.CancelledError)
        self._maybe(COMMIT_FAILS, lambda: sqlite3.OperationalError("simulated disk error"))
        result = self._do(work)
        self._maybe(CRASH_AFTER, asyncio.CancelledError)
        return result

    async def close(self) -> None:
        """It outlasts the hub."""

    def hand_on(self) -> None:
        """Empty it for the next simulation."""
        connection = self.connection
        del self.connection
        if not self._cut_short:
            for (table,) in connection.execute(_TABLES).fetchall():
                connection.execute(f"DELETE FROM {table}")
            _emptied.append(connection)

    def _do[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            return work(self.connection)
        except BaseException as error:
            self._cut_short = True  # With no rollback journal, it may now be corrupt.
            self._loop.fail(error)  # The hub would take it for a bad disk, and try again for ever.
            raise

    def _maybe(self, fault: str, error: Callable[[], BaseException]) -> None:
        if self._faults.strikes(fault):
            self._on_fault(fault)
            raise error()


class Folders:
    """Every project is a git checkout on `main`, and none is on the real disk."""

    async def locate(self, folder: str) -> Place:
        return Place(folder, folder, "checkout")

    async def plan_worktree(self, origin: Place) -> PlaceFor:
        project = origin.project
        return lambda thread: Place(project, f"{project}.worktrees/{thread}", "worktree", "HEAD")

    async def make(self, place: Place) -> None:
        """There is nothing to make."""

    async def prepare(self, place: Place, *_: object) -> None:
        """Nor anything to set up."""

    def is_intact(self, place: Place, thread: str) -> bool:
        return True

    async def branch(self, workspace: str) -> str | None:
        _, _, thread = workspace.partition(".worktrees/")
        return f"threadpost/{thread}" if thread else "main"

"""Looking at a journal from outside its hub, without ever writing to it."""

import sqlite3
from contextlib import closing
from pathlib import Path


def read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True))


def has_thread(connection: sqlite3.Connection, thread: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM threads WHERE id = ?", (thread,)).fetchone())


def damage(connection: sqlite3.Connection) -> str | None:
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    return None if verdict == "ok" else str(verdict)


def blocked_threads(connection: sqlite3.Connection) -> list[tuple[str, str]]:
    query = "SELECT id, blocked FROM threads WHERE blocked IS NOT NULL AND life = 'active'"
    return connection.execute(query).fetchall()

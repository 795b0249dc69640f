"""Looking at a journal from outside its hub, without ever writing to it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple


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


def open_messages(connection: sqlite3.Connection) -> int:
    query = "SELECT count(*) FROM mailbox WHERE state NOT IN ('done', 'denied')"
    return int(connection.execute(query).fetchone()[0])


class Right(NamedTuple):
    """Something that the operator gave a thread, and can take back."""

    kind: Literal["token", "grant", "permissions"]
    thread: str
    value: str  # The token's hash, the thread that it may read, or the level.


def rights(connection: sqlite3.Connection) -> list[Right]:
    """Those of active threads."""
    query = """
        WITH active AS (SELECT * FROM threads WHERE life = 'active')
        SELECT 'token', id, token_hash FROM active WHERE token_hash IS NOT NULL
        UNION ALL SELECT 'grant', reader, thread FROM grants JOIN active ON id = reader
        UNION ALL SELECT 'permissions', id, permissions FROM active WHERE permissions != 'ask'
    """
    return [Right(*row) for row in connection.execute(query)]


def titles(connection: sqlite3.Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT id, title FROM threads"))

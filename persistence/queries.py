"""Reading the journal: the present at start-up, and history on request."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import Any

from threadpost.domain.history import DoneMail, EarlierRequest, LastSent, Query, TranscriptParts
from threadpost.domain.ids import CONTINUES, OPERATOR
from threadpost.domain.mailbox import MessageRecord, MessageState
from threadpost.domain.records import PendingRecord, Request, ThreadRecord
from threadpost.domain.state import State
from threadpost.persistence import columns, transcripts
from threadpost.persistence.columns import MAIL, listed

_THREADS = (
    f"SELECT {listed(columns.WHOLE_THREAD)} FROM threads JOIN activity USING (id) ORDER BY rank"
)
_OPEN_MAIL = (
    f"SELECT {listed(columns.MESSAGE + columns.DELIVERY)}"
    " FROM mailbox CROSS JOIN messages USING (number) WHERE state != 'denied'"
)
_PENDING = f"SELECT {listed(columns.PENDING)} FROM pending ORDER BY rowid"
_REQUEST = f"SELECT {listed(columns.REQUEST)} FROM requests WHERE sender = ? AND id = ?"

PAGE_CHARS = 1_000_000


def load_state(connection: sqlite3.Connection) -> State:
    state, rows = State(), connection.execute
    for row in rows(_THREADS):
        state.file(thread := ThreadRecord(*row))
        if thread.wait_until:
            state.set_wait(thread.id, thread.wait_for.split())
            thread.mailbox.mute(state.waits[thread.id])
    for thread_id, kept in rows("SELECT thread, state FROM states"):
        state.threads[thread_id].state = kept
    for project_id, unattended in rows("SELECT id, unattended FROM projects"):
        state.project(project_id).unattended = unattended
    for row in rows(_OPEN_MAIL):
        message = MessageRecord(*row)
        state.threads[message.thread].mailbox.add(message)
    for row in rows(_PENDING):
        state.add_pending(PendingRecord(*row))
    for reader, read in rows("SELECT reader, thread FROM grants"):
        state.grants.setdefault(reader, set()).add(read)
    (state.last_number,) = rows("SELECT coalesce(max(number), 0) FROM messages").fetchone()
    return state


def run[T](connection: sqlite3.Connection, query: Query[T]) -> T:
    result: T = _QUERIES[type(query)](connection, query)
    return result


def _request(connection: sqlite3.Connection, it: EarlierRequest) -> Request | None:
    row = connection.execute(_REQUEST, (it.sender, it.id)).fetchone()
    return Request(*row) if row else None


def _last_sent(connection: sqlite3.Connection, it: LastSent) -> dict[str, MessageState]:
    query = (
        "SELECT thread, coalesce(state, 'done') FROM last_sent LEFT JOIN mailbox USING (number)"
        f" WHERE sender = ? AND thread IN ({', '.join('?' * len(it.threads))})"
    )
    return dict(connection.execute(query, (it.sender, *it.threads)).fetchall())


def mail_to_thread(
    connection: sqlite3.Connection, thread: str, after_sequence: int, limit: int
) -> list[MessageRecord]:
    query = f"{MAIL} WHERE thread = ? AND sequence > ? ORDER BY sequence LIMIT ?"
    return _page(connection, query, thread, after_sequence, limit)


def _done_mail(connection: sqlite3.Connection, it: DoneMail) -> list[MessageRecord]:
    query = f"{MAIL} WHERE thread = ? AND sequence > ? AND state IS NULL ORDER BY sequence LIMIT ?"
    return _page(connection, query, it.thread, it.after_sequence, it.limit)


def mail_in_project(
    connection: sqlite3.Connection, project: str, after_number: int, limit: int
) -> list[MessageRecord]:
    # The plus keeps SQLite on the order of acceptance, where it would sort for every page.
    query = (
        f"{MAIL} WHERE project_key = ? AND +thread IN (SELECT id FROM threads WHERE project = ?)"
        " AND number > ? ORDER BY number LIMIT ?"
    )
    return _page(connection, query, columns.project_key(project), project, after_number, limit)


def open_mail(
    connection: sqlite3.Connection, thread: str, state: MessageState, limit: int
) -> list[MessageRecord]:
    query = (
        f"SELECT {listed(columns.MESSAGE)}, state FROM mailbox CROSS JOIN messages USING (number)"
        " WHERE state = ? AND thread = ? ORDER BY number LIMIT ?"
    )
    return _page(connection, query, state, thread, limit)


def last_answer(connection: sqlite3.Connection, thread: str) -> str | None:
    """What its agent said last, unless the operator has written to it since."""
    asked = "SELECT sequence FROM messages WHERE thread = ? AND sender = ? ORDER BY sequence DESC"
    (since,) = connection.execute(f"{asked} LIMIT 1", (thread, OPERATOR)).fetchone() or (0,)
    said = (
        "SELECT id, text FROM entries WHERE thread = ? AND sequence >= ? AND role = 'agent'"
        " ORDER BY sequence DESC, number DESC"
    )
    parts: list[str] = []
    with closing(connection.execute(said, (thread, since))) as rows:
        for entry, text in rows:
            parts.append(text)
            if not entry.endswith(CONTINUES):
                break
    return "".join(reversed(parts)) or None


def empty_the_log(connection: sqlite3.Connection) -> None:
    """The write-ahead log keeps the old pages of what was deleted."""
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _page(connection: sqlite3.Connection, query: str, *given: object) -> list[MessageRecord]:
    """Reads share the writer's connection, so none may be long."""
    page, room = [], PAGE_CHARS
    with closing(connection.execute(query, given)) as rows:
        for row in rows:
            page.append(message := MessageRecord(*row))
            if (room := room - len(message.text)) < 0:
                break
    return page


_QUERIES: dict[type, Callable[..., Any]] = {
    EarlierRequest: _request,
    LastSent: _last_sent,
    DoneMail: _done_mail,
    TranscriptParts: transcripts.parts,
}

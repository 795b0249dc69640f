"""The rows of one transaction. A record that several decisions changed is written once."""

import sqlite3
from collections import defaultdict
from dataclasses import fields
from typing import Any

from threadpost.domain.decision import Change
from threadpost.domain.ids import NOT_THREADS
from threadpost.domain.mailbox import MessageRecord
from threadpost.persistence import columns

Values = tuple[Any, ...]


def _insert(table: str, names: tuple[str, ...], verb: str = "INSERT") -> str:
    return f"{verb} INTO {table} ({columns.listed(names)}) VALUES ({', '.join('?' * len(names))})"


_PUT_THREAD = _insert("threads", columns.THREAD, "REPLACE")
_PUT_ACTIVITY = _insert("activity", columns.ACTIVITY, "REPLACE")
_PUT_PROJECT = _insert("projects", ("id", "unattended"), "REPLACE")
_PUT_MESSAGE = _insert("messages", (*columns.MESSAGE, "project_key"))
_RARE = columns.DELIVERY[columns.DELIVERY.index("copies") :]
_PUT_DELIVERY = _insert("mailbox", ("number", *columns.DELIVERY[: -len(_RARE)]), "REPLACE")
_PUT_WHOLE_DELIVERY = _insert("mailbox", ("number", *columns.DELIVERY), "REPLACE")
_DROP_DELIVERY = "DELETE FROM mailbox WHERE number = ?"
_PUT_LAST_SENT = _insert("last_sent", ("thread", "sender", "number"), "REPLACE")
_PUT_ENTRY = (
    _insert("entries", columns.ENTRY)
    + " ON CONFLICT (thread, id) DO UPDATE SET text = excluded.text"
)
_PUT_PENDING = _insert("pending", columns.PENDING, "REPLACE")
_DROP_PENDING = "DELETE FROM pending WHERE id = ?"
_PUT_GRANT = _insert("grants", ("reader", "thread"), "REPLACE")
_DROP_GRANT = "DELETE FROM grants WHERE reader = ? AND thread = ?"
_PUT_STATE = _insert("states", ("thread", "state"), "REPLACE")
_PUT_REQUEST = _insert("requests", columns.REQUEST)

_ADOPT = "UPDATE messages SET project_key = ? WHERE thread = ?"
_PURGE = (
    "DELETE FROM mailbox WHERE number IN (SELECT number FROM messages WHERE thread = ?1)",
    "DELETE FROM messages WHERE thread = ?1",
    "DELETE FROM entries WHERE thread = ?1",
    "DELETE FROM last_sent WHERE thread = ?1",
    "DELETE FROM grants WHERE ?1 IN (reader, thread)",
    "DELETE FROM requests WHERE sender = ?1",
    "DELETE FROM states WHERE thread = ?1",
    "DELETE FROM activity WHERE id = ?1",
    "DELETE FROM threads WHERE id = ?1",
)

_thread_row = columns.reader(columns.THREAD)
_activity_row = columns.reader(columns.ACTIVITY)
_rare_part = columns.reader(_RARE)
_USUAL = tuple(field.default for field in fields(MessageRecord) if field.name in _RARE)
_entry_row = columns.reader(columns.ENTRY)
_pending_row = columns.reader(columns.PENDING)
_request_row = columns.reader(columns.REQUEST)


# Every message writes these, and sqlite3 binds an int several times faster than a bool.
def _message_row(it: MessageRecord, project: str) -> Values:
    fixed = it.number, it.id, it.thread, it.sequence, it.sender, it.text, +it.wake, it.created_at
    return *fixed, columns.project_key(project)


def _delivery_row(it: MessageRecord) -> tuple[str, Values]:
    """Most mail needs only the first columns, and binding the others costs a tenth of a send."""
    row = it.number, it.state, +it.notify, it.hops, it.tries, +it.repeat, it.route
    rare = _rare_part(it)
    return (_PUT_DELIVERY, row) if rare == _USUAL else (_PUT_WHOLE_DELIVERY, row + rare)


class Batch:
    def __init__(self, written: dict[str, Values]) -> None:
        """`written` has each thread's row as earlier batches left it. Empty it if one fails."""
        self._written = written
        # For each statement, its last row for each record. No record is under two statements.
        self._rows: defaultdict[str, dict[object, Values]] = defaultdict(dict)
        self._deliveries: dict[int, tuple[str, Values]] = {}
        self._adopted: list[Values] = []
        self._purged: list[Values] = []

    def __bool__(self) -> bool:
        return bool(self._rows or self._deliveries or self._purged)

    def add(self, change: Change) -> None:
        """Copy the rows now: the records change on while this batch waits for the disk."""
        rows = self._rows
        for thread in change.threads.values():
            rows[_PUT_ACTIVITY][thread.id] = _activity_row(thread)
            if (row := _thread_row(thread)) != self._written.get(thread.id):
                rows[_PUT_THREAD][thread.id] = self._written[thread.id] = row
        for project in change.projects:
            rows[_PUT_PROJECT][project.id] = project.id, project.unattended
        for message in change.accepted:
            project_id = change.threads[message.thread].project
            rows[_PUT_MESSAGE][message.number] = _message_row(message, project_id)
            if message.sender not in NOT_THREADS:
                to, sender = message.thread, message.sender
                rows[_PUT_LAST_SENT][to, sender] = to, sender, message.number
        for message, _ in change.moved:
            is_kept = message.state != "done" or message.notify
            row = _delivery_row(message) if is_kept else (_DROP_DELIVERY, (message.number,))
            self._deliveries[message.number] = row
        for entry in change.entries:
            rows[_PUT_ENTRY][entry.thread, entry.id] = _entry_row(entry)
        for pending in (*change.opened, *change.revised):
            self._write(_PUT_PENDING, pending.id, _pending_row(pending), _DROP_PENDING)
        for pending in change.closed:
            self._write(_DROP_PENDING, pending.id, (pending.id,), _PUT_PENDING)
        for reader, read, granted in change.grants:
            statement, other = (_PUT_GRANT, _DROP_GRANT) if granted else (_DROP_GRANT, _PUT_GRANT)
            self._write(statement, (reader, read), (reader, read), other)
        for request in change.requests:
            rows[_PUT_REQUEST][request.sender, request.id] = _request_row(request)
        for thread in change.states:
            rows[_PUT_STATE][thread.id] = thread.id, thread.state
        for thread in change.adopted:
            self._adopted.append((columns.project_key(thread.project), thread.id))
        for purged in change.purged:
            self._written.pop(purged, None)
            self._purged.append((purged,))

    def commit(self, connection: sqlite3.Connection) -> None:
        for number, (statement, row) in self._deliveries.items():
            self._rows[statement][number] = row
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            for statement, rows in self._rows.items():
                if rows:
                    connection.executemany(statement, rows.values())
            if self._adopted:
                connection.executemany(_ADOPT, self._adopted)
            for statement in _PURGE if self._purged else ():
                connection.executemany(statement, self._purged)

    def _write(self, statement: str, key: object, row: Values, in_place_of: str) -> None:
        self._rows[in_place_of].pop(key, None)
        self._rows[statement][key] = row

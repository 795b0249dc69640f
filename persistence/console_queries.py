"""What the console and `export` read. Each read is short: it has the writer's connection."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from threadpost.domain.mailbox import MessageRecord
from threadpost.persistence.columns import MAIL, project_key
from threadpost.persistence.queries import PAGE_CHARS

_MESSAGES_AT_ONCE = 2000
_SHOWN_CHARS = 400

_STRETCH_START = (
    "SELECT number, created_at FROM messages WHERE project_key = ? AND number < ?"
    f" ORDER BY number DESC LIMIT 1 OFFSET {_MESSAGES_AT_ONCE - 1}"
)
_MAIL_IN_STRETCH = (
    f"{MAIL} WHERE project_key = :key AND number >= :start AND number < :before"
    " AND created_at >= :since AND (:all OR sender IN (SELECT value FROM json_each(:senders))"
    " OR +thread IN (SELECT value FROM json_each(:recipients)))"
    " AND (SELECT project FROM threads WHERE threads.id = thread) = :project ORDER BY number DESC"
)
_WORDS = f"SELECT created_at, id, length(text), substr(text, 1, {_SHOWN_CHARS})"
_LAST_SAID = (
    f"{_WORDS} FROM entries WHERE thread = ? AND role = 'agent'"
    " ORDER BY sequence DESC, number DESC LIMIT 1"
)


class MailFilter(NamedTuple):
    """The mail from `senders` and the mail to `recipients`, or with neither all of a project's."""

    project: str
    senders: list[str]
    recipients: list[str]
    since: float


class Words(NamedTuple):
    created_at: float
    id: str
    chars: int
    start: str


def mail_before(
    connection: sqlite3.Connection, wanted: MailFilter, before: int, limit: int
) -> tuple[list[MessageRecord], int | None]:
    """Some of that mail, newest first, and the `before` to go on with if there may be more."""
    key = project_key(wanted.project)
    start, started_at = connection.execute(_STRETCH_START, (key, before)).fetchone() or (0, 0)
    given = wanted._asdict() | {
        "key": key,
        "start": start,
        "before": before,
        "all": not (wanted.senders or wanted.recipients),
        "senders": json.dumps(wanted.senders),
        "recipients": json.dumps(wanted.recipients),
    }
    found, room = [], PAGE_CHARS
    with closing(connection.execute(_MAIL_IN_STRETCH, given)) as rows:
        for row in rows:
            found.append(message := MessageRecord(*row))
            if (room := room - len(message.text)) < 0 or len(found) == limit:
                return found, message.number
    return found, start if start and started_at >= wanted.since else None


def last_sent(connection: sqlite3.Connection) -> dict[str, int]:
    """The number of each sender's latest message."""
    return dict(connection.execute("SELECT sender, max(number) FROM last_sent GROUP BY sender"))


def last_words(
    connection: sqlite3.Connection, threads: Iterable[str], sent: dict[str, int]
) -> dict[str, Words]:
    """What each thread said or sent last. `sent` is from `last_sent`."""
    found = {}
    for thread in threads:
        rows = [
            *connection.execute(_LAST_SAID, (thread,)),
            *connection.execute(f"{_WORDS} FROM messages WHERE number = ?", (sent.get(thread),)),
        ]
        if rows:
            found[thread] = Words(*max(rows))
    return found

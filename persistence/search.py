"""Finds a text in a project's mail and transcripts, ignoring case.

It reads through them all. An index would slow every send, and would keep the words of what has
been purged.
"""

import heapq
import re
import sqlite3
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from threadpost.domain.ids import CONTINUES
from threadpost.domain.transcripts import Cursor
from threadpost.persistence import columns

EXCERPT_CHARS = 240

# Each range is a read of its own, since a long one would keep the write-ahead log from being reset.
_ROWS_AT_ONCE = 20_000

# The first line of a tool call whose words are found as mail too, in each agent's spelling.
_SENDS_MAIL = re.compile(
    r"(?:[\w.]*threadpost[_./: ]+)?thread_(?:send|create)(?: \(threadpost MCP Server\))?\n"
    r"(?!(?s:.*)^threadId: operator$)",  # A question is no mail, so this is its only record.
    re.MULTILINE,
)

_MAIL = "thread, title, it.id, NULL, sender, created_at, text, sequence, 0"
_ENTRIES = "thread, title, it.id, role, NULL, created_at, text, sequence, number"

# Long speech is stored in parts. Each gets as much of the one before as a match could begin with.
_JOINED_ENTRIES = f"""(
    SELECT number, thread, id, sequence, role, created_at, iif(id GLOB '*{CONTINUES}', coalesce((
        SELECT substr(text, length(text) + 1 - {{overlap}}) FROM entries
        WHERE +thread = part.thread AND number < part.number ORDER BY number DESC LIMIT 1
    ), '') || text, text) AS text FROM entries part
)"""


class Found(NamedTuple):
    """A message, which has a `sender`, or an entry, which has a `role`."""

    thread: str
    title: str
    id: str
    role: str | None
    sender: str | None
    created_at: float
    excerpt: str
    cursor: Cursor  # Of the transcript's page that ends with it.


def find(
    connection: sqlite3.Connection, text: str, project: str, thread: str | None, limit: int
) -> list[Found]:
    """Newest first."""
    condition, patterns = _matching(text)
    key = columns.project_key(project)
    wanted = re.compile(re.escape(text), re.IGNORECASE)

    def newest_first(table: str, source: str, listed: str, where: str) -> Iterator[Found]:
        query = (
            f"SELECT {listed} FROM {source} it CROSS JOIN threads ON threads.id = thread"
            f" WHERE number > ?1 AND number <= ?2 AND (?3 IS NULL OR +thread = ?3) AND project = ?4"
            f" AND {where} ORDER BY number DESC LIMIT {limit}"
        )
        ((last,),) = connection.execute(f"SELECT coalesce(max(number), 0) FROM {table}")
        for end in range(last, 0, -_ROWS_AT_ONCE):
            rows = connection.execute(query, (end - _ROWS_AT_ONCE, end, thread, project, *patterns))
            yield from [
                Found._make((*facts, _excerpt(whole, wanted), Cursor(sequence, entry)))
                for *facts, whole, sequence, entry in rows
            ]

    # The plus keeps SQLite off the index, through which a large project is slower to read.
    mail = newest_first("messages", "messages", _MAIL, f"+project_key = {key} AND ({condition})")
    connection.create_function("sends_mail", 1, lambda call: bool(_SENDS_MAIL.match(call)))
    joined = _JOINED_ENTRIES.format(overlap=len(text) - 1)
    is_no_mail = "NOT (role = 'tool' AND sends_mail(text))"
    entries = newest_first("entries", joined, _ENTRIES, f"({condition}) AND {is_no_mail}")
    return list(
        islice(heapq.merge(mail, entries, key=attrgetter("created_at"), reverse=True), limit)
    )


def _matching(text: str) -> tuple[str, list[str]]:
    """A condition on the column `text`, and its parameters."""
    if all(char.isascii() or len(_cases(char)) == 1 for char in text):
        escaped = re.sub(r"[%_\\]", r"\\\g<0>", text)
        return r"text LIKE ? ESCAPE '\'", [f"%{escaped}%"]
    # LIKE knows the cases of ASCII only. GLOB is five times as slow if it begins with a set.
    rest = "".join(_any_of(_cases(char)) for char in text[1:])
    patterns = [f"*{_any_of(first)}{rest}*" for first in _cases(text[0])]
    return " OR ".join("text GLOB ?" for _ in patterns), patterns


def _cases(char: str) -> str:
    forms = {char, char.lower(), char.upper(), char.upper().lower()}
    return "".join(sorted(form for form in forms if len(form) == 1))


def _any_of(chars: str) -> str:
    return f"[{chars}]" if len(chars) > 1 or chars in "*?[" else chars


def _excerpt(text: str, wanted: re.Pattern[str]) -> str:
    match = wanted.search(text)
    first, last = match.span() if match else (0, 0)
    start = max(0, min(first - EXCERPT_CHARS // 4, len(text) - EXCERPT_CHARS))
    end = max(start + EXCERPT_CHARS, last)
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"

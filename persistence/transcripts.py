"""A transcript is a thread's mail and its entries, merged. Pages go back in time."""

import heapq
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from operator import itemgetter
from typing import NamedTuple, Self

from threadpost.domain import views
from threadpost.domain.mailbox import Message
from threadpost.domain.records import Entry
from threadpost.domain.refusals import Refused
from threadpost.domain.views import Json
from threadpost.persistence import columns
from threadpost.persistence.queries import MAIL

_CURSOR = re.compile(r"(\d{1,18})-(\d{1,18})-(\d{1,18})", re.ASCII)
_FRAME_CHARS = 100  # The page's own keys, and its cursor.
_END = 2**62

_MAIL_BACKWARDS = f"{MAIL} WHERE thread = ? AND sequence <= ? ORDER BY sequence DESC"
_ENTRIES = (
    f"SELECT sequence, number, {columns.listed(columns.ENTRY)} FROM entries WHERE thread = ?1"
)
# Two ranges, because SQLite would scan all of one sequence's entries for a single comparison.
_ENTRIES_BACKWARDS = (
    f"{_ENTRIES} AND sequence = ?2 AND number <= ?3 UNION ALL {_ENTRIES} AND sequence < ?2"
    " ORDER BY sequence DESC, number DESC"
)


class Cursor(NamedTuple):
    """The last part of the next page: a message (`entry` 0) or an entry that follows it."""

    sequence: int = _END
    entry: int = _END
    chars: int = 0  # How much of its text is left, where an earlier page took the end of it.

    @classmethod
    def parse(cls, text: str | None) -> Self:
        if text is None:
            return cls()
        if found := _CURSOR.fullmatch(text):
            return cls(*map(int, found.groups()))
        raise Refused("invalid", "`cursor` is not one that you were given. Leave it out to start.")

    def __str__(self) -> str:
        return "-".join(map(str, self))


def page(
    connection: sqlite3.Connection, thread: str, cursor: Cursor, limit: int, chars: int
) -> Json:
    """At most `limit` entries, in at most `chars` characters of JSON."""
    entries: list[Json] = []
    room, rest = chars - _FRAME_CHARS, None
    with (
        closing(connection.execute(_MAIL_BACKWARDS, (thread, cursor.sequence))) as mail,
        closing(connection.execute(_ENTRIES_BACKWARDS, (thread, *cursor[:2]))) as written,
    ):
        for place, entry in heapq.merge(
            _from_mail(mail), _from_entries(written), key=itemgetter(0), reverse=True
        ):
            if cursor.chars and place == cursor[:2]:
                entry["text"] = entry["text"][: cursor.chars]
            size = _size(entry)
            if entries and (size > room or len(entries) == limit):
                rest = Cursor(*place)
                break
            entries.append(entry)
            if size > room:
                rest = Cursor(*place, chars=_keep_the_end(entry, room))
                break
            room -= size
    result: Json = {"entries": entries[::-1]}
    return result | {"nextCursor": str(rest)} if rest else result


def _from_mail(rows: sqlite3.Cursor) -> Iterator[tuple[tuple[int, int], Json]]:
    for row in rows:
        message = Message(*row)
        yield (message.sequence, 0), views.mail_entry(message, message.state)


def _from_entries(rows: sqlite3.Cursor) -> Iterator[tuple[tuple[int, int], Json]]:
    for row in rows:
        yield row[:2], views.entry(Entry(*row[2:]))


def _size(entry: Json) -> int:
    return len(json.dumps(entry, ensure_ascii=False)) + 2


def _keep_the_end(entry: Json, room: int) -> int:
    """Cut an entry that is longer than a page, and return the length of what was cut off."""
    text = entry["text"]
    kept = len(text)
    while (size := _size(entry)) > room:
        kept = max(kept * room // size - 1, 1)
        entry["text"] = text[-kept:]
    return len(text) - kept

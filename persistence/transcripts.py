"""Reading a thread's mail and its entries, merged, from the newest to the oldest."""

import heapq
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from operator import itemgetter

from threadpost.domain.history import TranscriptParts
from threadpost.domain.mailbox import MessageRecord
from threadpost.domain.records import EntryRecord
from threadpost.domain.transcripts import Part
from threadpost.persistence import columns
from threadpost.persistence.columns import MAIL

_MAIL_BACKWARDS = f"{MAIL} WHERE thread = ? AND sequence <= ? ORDER BY sequence DESC"
_ENTRIES = (
    f"SELECT sequence, number, {columns.listed(columns.ENTRY)} FROM entries WHERE thread = ?1"
)
# Two ranges, because SQLite would scan all of one sequence's entries for a single comparison.
_ENTRIES_BACKWARDS = (
    f"{_ENTRIES} AND sequence = ?2 AND number <= ?3 UNION ALL {_ENTRIES} AND sequence < ?2"
    " ORDER BY sequence DESC, number DESC"
)


def parts(connection: sqlite3.Connection, it: TranscriptParts) -> list[Part]:
    found: list[Part] = []
    room = it.size
    with (
        closing(connection.execute(_MAIL_BACKWARDS, (it.thread, it.cursor.sequence))) as mail,
        closing(connection.execute(_ENTRIES_BACKWARDS, (it.thread, *it.cursor[:2]))) as written,
    ):
        messages: Iterator[Part] = (((row[3], 0), MessageRecord(*row)) for row in mail)
        entries: Iterator[Part] = ((row[:2], EntryRecord(*row[2:])) for row in written)
        for part in heapq.merge(messages, entries, key=itemgetter(0), reverse=True):
            room -= len(part[1].text) if found else 0  # The cursor may have cut the first.
            found.append(part)
            if room < 0 or len(found) > it.limit:
                break
    return found

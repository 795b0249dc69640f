"""A transcript is a thread's mail and its entries, merged. Pages go back in time."""

import re
from typing import NamedTuple, Self

from threadpost.domain import results, views
from threadpost.domain.mailbox import MessageRecord
from threadpost.domain.records import EntryRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.text import result_bytes

END = 2**62

_CURSOR = re.compile(r"(\d{1,18})-(\d{1,18})-(\d{1,18})", re.ASCII)
_FRAME = 200  # The page's own keys, and its cursor.

Part = tuple[tuple[int, int], MessageRecord | EntryRecord]  # Its place, as a cursor names it.


class Cursor(NamedTuple):
    """The last part of the next page: a message (`entry` 0) or an entry that follows it."""

    sequence: int = END
    entry: int = END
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


def page(parts: list[Part], cursor: Cursor, limit: int, size: int) -> results.Transcript:
    """At most `limit` entries, in at most `size` bytes of a result."""
    entries: list[results.Entry] = []
    room, rest = size - _FRAME, None
    for place, record in parts:
        entry = views.entry(record)
        if cursor.chars and place == cursor[:2]:
            entry.text = entry.text[: cursor.chars]
        needed = result_bytes(entry)
        if entries and (needed > room or len(entries) == limit):
            rest = Cursor(*place)
            break
        entries.append(entry)
        if needed > room:
            rest = Cursor(*place, chars=_keep_the_end(entry, room))
            break
        room -= needed
    return results.Transcript(entries=entries[::-1], next_cursor=str(rest) if rest else None)


def _keep_the_end(entry: results.Entry, room: int) -> int:
    """Cut an entry that is longer than a page, and return the length of what was cut off."""
    text = entry.text
    kept = len(text)
    while (size := result_bytes(entry)) > room:
        kept = max(kept * room // size - 1, 1)
        entry.text = text[-kept:]
    return len(text) - kept

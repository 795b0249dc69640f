"""Which of a record's fields stand in which table."""

import zlib
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from threadpost.domain.mailbox import MessageRecord
from threadpost.domain.records import EntryRecord, PendingRecord, Request, ThreadRecord


def _stored(record: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(record) if field.init)


WHOLE_THREAD = _stored(ThreadRecord)
ACTIVITY = ("id", "updated_at", "rank", "sequence", "handed_out", "phase", "hops")
THREAD = tuple(name for name in WHOLE_THREAD if name not in ACTIVITY[1:])
ENTRY = _stored(EntryRecord)
PENDING = _stored(PendingRecord)
REQUEST = _stored(Request)

_FIRST_CHANGING = _stored(MessageRecord).index("state")
MESSAGE = _stored(MessageRecord)[:_FIRST_CHANGING]
DELIVERY = _stored(MessageRecord)[_FIRST_CHANGING:]


def reader(columns: tuple[str, ...]) -> Callable[[Any], tuple[Any, ...]]:
    """Gives a record's row. `operator.attrgetter` would add a twentieth to an embedded send."""
    read: Callable[[Any], tuple[Any, ...]] = eval(f"lambda it: (it.{', it.'.join(columns)},)")
    return read


def listed(columns: tuple[str, ...]) -> str:
    return ", ".join(columns)


# Mail with no row in `mailbox` is done.
MAIL = (
    f"SELECT {listed(MESSAGE)}, coalesce(state, 'done')"
    " FROM messages LEFT JOIN mailbox USING (number)"
)


def project_key(project: str) -> int:
    """It only narrows a search: two projects may have the same."""
    return zlib.crc32(project.encode())

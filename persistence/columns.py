"""Which of a record's fields stand in which table."""

import zlib
from dataclasses import fields
from typing import Any

from threadpost.domain.mailbox import Message
from threadpost.domain.records import Entry, Pending, Request, Thread


def _stored(record: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(record) if field.init)


THREAD = _stored(Thread)
ENTRY = _stored(Entry)
PENDING = _stored(Pending)
REQUEST = _stored(Request)

_FIRST_CHANGING = _stored(Message).index("state")
MESSAGE = _stored(Message)[:_FIRST_CHANGING]
DELIVERY = _stored(Message)[_FIRST_CHANGING:]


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

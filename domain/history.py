"""What is done, and so is only in the journal. A rule asks for it with `Decision.recall`."""

from dataclasses import dataclass

from threadpost.domain.mailbox import MessageRecord, MessageState
from threadpost.domain.records import Request
from threadpost.domain.transcripts import Cursor, Part


class Query[T]:
    """Its result is a `T`."""


class Unread(Exception):
    """The rule has changed nothing, and is to be run again once the query has its result."""


@dataclass(frozen=True)
class EarlierRequest(Query[Request | None]):
    sender: str
    id: str


@dataclass(frozen=True)
class DoneMail(Query[list[MessageRecord]]):
    thread: str
    after_sequence: int
    limit: int


@dataclass(frozen=True)
class LastSent(Query[dict[str, MessageState]]):
    """The state of the latest message from `sender` to each of these that has had one."""

    sender: str
    threads: tuple[str, ...]


@dataclass(frozen=True)
class TranscriptParts(Query[list[Part]]):
    """From the cursor backwards: one more than would fit `limit` entries or `size` characters."""

    thread: str
    cursor: Cursor
    limit: int
    size: int

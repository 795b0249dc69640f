"""What is done and so no longer in the supervisor's state: read from the journal on request."""

from threadpost.domain.mailbox import Message, MessageState
from threadpost.domain.records import Request
from threadpost.domain.views import Json
from threadpost.persistence import queries, transcripts
from threadpost.persistence.journal import Journal
from threadpost.persistence.queries import PAGE_CHARS as PAGE_CHARS
from threadpost.persistence.transcripts import Cursor as Cursor


class History:
    """It checks no one's right to anything: ask the supervisor first."""

    def __init__(self, journal: Journal) -> None:
        self._read = journal.read

    async def request(self, sender: str, request_id: str) -> Request | None:
        return await self._read(queries.request, sender, request_id)

    async def last_sent(self, sender: str, threads: list[str]) -> dict[str, MessageState]:
        return await self._read(queries.last_sent, sender, threads)

    async def done_mail(self, thread: str, after_sequence: int, limit: int) -> dict[int, Message]:
        return await self._read(queries.done_mail, thread, after_sequence, limit)

    async def mail_to_thread(self, thread: str, after_sequence: int, limit: int) -> list[Message]:
        return await self._read(queries.mail_to_thread, thread, after_sequence, limit)

    async def mail_in_project(self, project: str, after_number: int, limit: int) -> list[Message]:
        return await self._read(queries.mail_in_project, project, after_number, limit)

    async def conversation(
        self, project: str, party: str | None, before_number: int, limit: int
    ) -> list[Message]:
        return await self._read(queries.conversation, project, party, before_number, limit)

    async def open_mail(self, thread: str, state: MessageState, limit: int) -> list[Message]:
        return await self._read(queries.open_mail, thread, state, limit)

    async def grants(self, reader: str) -> list[str]:
        return await self._read(queries.grants, reader)

    async def empty_the_log(self) -> None:
        await self._read(queries.empty_the_log)

    async def transcript(self, thread: str, cursor: Cursor, limit: int, chars: int) -> Json:
        return await self._read(transcripts.page, thread, cursor, limit, chars)

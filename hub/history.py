"""Reading past mail and last words, in steps so that sends go on between them."""

from itertools import batched

from threadpost.actors.system import ActorSystem
from threadpost.domain import views
from threadpost.domain.mailbox import MessageRecord
from threadpost.domain.results import Mail, Result
from threadpost.domain.transcripts import END
from threadpost.persistence import console_queries as queries
from threadpost.persistence.queries import PAGE_CHARS

_MOST_MESSAGES = 1000
_THREADS_AT_ONCE = 100


class EarlierMail(Result):
    messages: list[Mail]
    next: int  # The `before` of the page before this one.
    more: bool


class LastWords(Result):
    id: str
    at: str
    text: str  # Only its start.
    chars: int


class History:
    def __init__(self, system: ActorSystem) -> None:
        self._read = system.read

    async def mail_of(
        self,
        project: str,
        senders: list[str] | None = None,
        recipients: list[str] | None = None,
        since: float = 0,
        before: int = END,
        limit: int = _MOST_MESSAGES,
    ) -> EarlierMail:
        """The latest mail of a project, oldest first, or only that from or to some threads."""
        wanted = queries.MailFilter(project, senders or [], recipients or [], since)
        before, limit = min(max(before, 0), END), min(max(limit, 1), _MOST_MESSAGES)
        found: list[MessageRecord] = []
        place: int | None = before
        # One more than the page tells whether there is a page before it.
        while place and not _is_over(found, limit):
            some, place = await self._read(
                queries.mail_before, wanted, place, limit + 1 - len(found)
            )
            found += some
        more = _is_over(found, limit)
        page = found[:-1] if more else found
        return EarlierMail(
            messages=[views.mail(message) for message in reversed(page)],
            next=page[-1].number if page else before,
            more=more,
        )

    async def last_words(self, threads: list[str]) -> dict[str, LastWords]:
        sent = await self._read(queries.last_sent)
        found = {}
        for some in batched(threads, _THREADS_AT_ONCE, strict=False):
            for thread, it in (await self._read(queries.last_words, some, sent)).items():
                at = views.iso(it.created_at)
                found[thread] = LastWords(id=it.id, at=at, text=it.start, chars=it.chars)
        return found


def _is_over(found: list[MessageRecord], limit: int) -> bool:
    """No message is as long as a page, so a page has at least one."""
    return len(found) > limit or sum(len(message.text) for message in found) > PAGE_CHARS

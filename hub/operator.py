"""Everything that the operator can do. The CLI, the console and the test kit all come here."""

from collections.abc import Awaitable
from typing import Literal

from threadpost.actors.history import PAGE_CHARS, Cursor
from threadpost.actors.provider import AgentFault
from threadpost.actors.system import ActorSystem
from threadpost.domain import views
from threadpost.domain.records import Permissions
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import creation, purging
from threadpost.domain.rules import operator as rules
from threadpost.domain.rules.lookup import Ref
from threadpost.domain.views import Json
from threadpost.terminals.exits import close_if_exited

PAGE_ITEMS = 1000
_END = 2**62


class Operator:
    """`thread` is an id, or a title within the project of `folder`. Results are JSON values."""

    def __init__(self, system: ActorSystem) -> None:
        self._system = system
        self._decide = system.decide

    async def new(
        self,
        folder: str,
        message: str | None = None,
        *,
        title: str | None = None,
        provider: str | None = None,
        model: str | None = None,
        worktree: bool = False,
        permissions: Permissions | None = None,
    ) -> Json:
        workspaces = self._system.workspaces
        origin = await workspaces.locate(folder)
        site = await workspaces.plan_worktree(origin) if worktree else lambda _: origin
        wish = creation.Wish(title, provider, model or None)
        thread = await self._decide(rules.new, site, message, wish, permissions)
        try:
            await workspaces.make(site(thread))
        except AgentFault as error:
            # The thread exists by now, and the worktree is tried again when its agent starts.
            return await self._row(thread) | {"reason": f"{error} {error.fault.detail}".strip()}
        return await self._row(thread)

    async def set(
        self,
        thread: str,
        folder: str | None = None,
        *,
        title: str | None = None,
        model: str | None = None,
        permissions: Permissions | None = None,
        headless: bool = False,
    ) -> Json:
        """An empty `model` is the agent's default. `headless` takes over from a closed terminal."""
        ref = await self._ref(thread, folder)
        if headless:
            await close_if_exited(self._system, await self._decide(rules.find, ref))
        changes = title, model, permissions, headless
        return await self._row(await self._decide(rules.change, ref, *changes))

    async def show(self, thread: str, folder: str | None = None) -> Json:
        return await self._row(await self._find(thread, folder))

    async def list_threads(
        self, folder: str | None = None, *, archived: bool = False
    ) -> list[Json]:
        """The threads of a folder's project, or with no folder those of every project."""
        project = await self._project(folder) if folder else None
        return await self._with_branches(self._decide(rules.list_threads, project, archived))

    async def rows(self, threads: list[str]) -> list[Json]:
        return await self._with_branches(self._decide(rules.rows, threads))

    async def titles(self, threads: list[str]) -> dict[str, str]:
        return await self._decide(rules.titles, threads)

    async def send(self, thread: str, message: str, folder: str | None = None) -> Json:
        return await self._decide(rules.send, await self._ref(thread, folder), message)

    async def read(
        self,
        thread: str,
        folder: str | None = None,
        *,
        cursor: str | None = None,
        limit: int = PAGE_ITEMS,
    ) -> Json:
        """The latest page of a transcript. `nextCursor` leads to the page before it."""
        place, limit = Cursor.parse(cursor), _page_items(limit)
        thread = await self._find(thread, folder)
        # Room for the longest message with every character escaped, so that none is ever split.
        return await self._system.history.transcript(thread, place, limit, 2 * PAGE_CHARS)

    async def messages(
        self, thread: str | None = None, folder: str | None = None, *, after: int = 0
    ) -> Json:
        """A page of a thread's or a project's mail, oldest first. `next` is the next `after`."""
        history, after = self._system.history, _position(after)
        if thread is not None:
            thread = await self._find(thread, folder)
            page = await history.mail_to_thread(thread, after, PAGE_ITEMS)
        elif folder is not None:
            page = await history.mail_in_project(await self._project(folder), after, PAGE_ITEMS)
        else:
            raise Refused("invalid", "Name a thread or a folder.")
        result: Json = {"messages": [views.mail(message, message.state) for message in page]}
        if page:
            result["next"] = page[-1].number if thread is None else page[-1].sequence
        return result

    async def conversation(
        self,
        thread: str | None = None,
        folder: str | None = None,
        *,
        project: str | None = None,
        before: int = _END,
        limit: int = PAGE_ITEMS,
    ) -> Json:
        """The latest mail of a project, or to and from a thread. `next` is the next `before`."""
        if thread is not None:
            (row,) = await self._decide(rules.rows, [await self._find(thread, folder)])
            thread, project = row["threadId"], row["project"]
        elif folder is not None:
            project = await self._project(folder)
        if project is None:
            raise Refused("invalid", "Name a thread, a folder or a project.")
        read, limit = self._system.history.conversation, _page_items(limit)
        found = await read(project, thread, _position(before), limit + 1)
        page = found[:limit]
        result: Json = {"messages": [views.mail(it, it.state) for it in reversed(page)]}
        if len(found) > limit or sum(len(it.text) for it in page) > PAGE_CHARS:
            result["next"] = page[-1].number
        return result

    async def stuck_mail(
        self, thread: str, state: Literal["held", "failed"], *, limit: int = PAGE_ITEMS
    ) -> list[Json]:
        """The oldest of the mail that `release` would let go on."""
        thread = await self._find(thread, None)
        found = await self._system.history.open_mail(thread, state, _page_items(limit))
        return [views.mail(message, message.state) for message in found]

    async def pending(self) -> list[Json]:
        return await self._decide(rules.list_pending)

    async def approve(self, id: str, *, always: bool = False) -> Json:
        return await self._decide(rules.answer, id, "always" if always else "once")

    async def deny(self, id: str) -> Json:
        return await self._decide(rules.answer, id, "deny")

    async def stop(self, thread: str, folder: str | None = None) -> Json:
        (stopped,) = await self._decide(rules.stop, await self._ref(thread, folder))
        return await self._row(stopped)

    async def stop_all(self) -> list[Json]:
        return await self.rows(await self._decide(rules.stop, None))

    async def release(self, thread: str, folder: str | None = None) -> Json:
        (released,) = await self._decide(rules.release, await self._ref(thread, folder))
        return await self._row(released)

    async def release_all(self) -> list[Json]:
        return await self.rows(await self._decide(rules.release, None))

    async def archive(self, thread: str, folder: str | None = None) -> Json:
        return await self._row(await self._decide(rules.archive, await self._ref(thread, folder)))

    async def restore(self, thread: str, folder: str | None = None) -> Json:
        return await self._row(await self._decide(rules.restore, await self._ref(thread, folder)))

    async def purgeable(
        self, thread: str | None = None, folder: str | None = None, *, days: float = 0
    ) -> list[Json]:
        """One archived thread, or those that have not changed for this many days."""
        if thread is not None:
            return await self._decide(purging.one, await self._ref(thread, folder))
        project = await self._project(folder) if folder else None
        return await self._decide(purging.older_than, project, days)

    async def purge(self, threads: list[str]) -> list[str]:
        """Delete for good those of these that are archived. Each has a commit, so sends go on."""
        purged = [thread for thread in threads if await self._decide(purging.purge, thread)]
        await self._system.history.empty_the_log()
        return purged

    async def grant(
        self, reader: str, thread: str, folder: str | None = None, *, revoke: bool = False
    ) -> Json:
        refs = await self._ref(reader, folder), await self._ref(thread, folder)
        return await self._decide(rules.grant, *refs, not revoke)

    async def grants(self, reader: str, folder: str | None = None) -> list[str]:
        """The threads whose transcripts it may read."""
        return await self._system.history.grants(await self._find(reader, folder))

    async def token(self, thread: str, folder: str | None = None) -> str:
        return await self._decide(rules.token, await self._ref(thread, folder))

    async def _project(self, folder: str) -> str:
        return (await self._system.workspaces.locate(folder)).project

    async def _ref(self, thread: str, folder: str | None) -> Ref:
        # An id needs no project, which spares asking git, and works from any folder.
        if folder is None or await self._decide(rules.is_id, thread):
            return Ref(thread)
        return Ref(thread, await self._project(folder))

    async def _find(self, thread: str, folder: str | None) -> str:
        return await self._decide(rules.find, await self._ref(thread, folder))

    async def _row(self, thread: str) -> Json:
        return (await self.rows([thread]))[0]

    async def _with_branches(self, rows: Awaitable[list[Json]]) -> list[Json]:
        return await self._system.with_branches(await rows)


def _page_items(limit: int) -> int:
    return min(max(limit, 1), PAGE_ITEMS)


def _position(given: int) -> int:
    """Within what SQLite can compare."""
    return min(max(given, 0), _END)

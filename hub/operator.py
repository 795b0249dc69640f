"""Everything that the operator can do. The CLI, the console and the test kit all come here."""

import builtins
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from threadpost.actors.provider import AgentFault
from threadpost.actors.system import ActorSystem
from threadpost.domain import requests, results, transcripts, views
from threadpost.domain.effects import Verdict
from threadpost.domain.history import TranscriptParts
from threadpost.domain.ids import OPERATOR, normal_id
from threadpost.domain.messages import Call
from threadpost.domain.records import EXTERNAL, Permissions
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Mail, MailPage, Pending, Row
from threadpost.domain.supervisor import creation, lookup
from threadpost.domain.supervisor import operator as rules
from threadpost.domain.thread import commands, consent
from threadpost.domain.transcripts import END
from threadpost.domain.validation import Name, Text
from threadpost.hub import worktrees
from threadpost.hub.commands import Folder, Item, Target, command
from threadpost.hub.history import History
from threadpost.hub.waiting import wait_for_team
from threadpost.persistence import queries
from threadpost.providers.functions.blocking import Blocking
from threadpost.terminals.exits import close_if_exited

List = builtins.list  # `Operator.list` hides it.

PAGE_ITEMS = 1000


class Operator:
    """A thread is named by its handle, row or id, or by its title in the operator's project."""

    def __init__(
        self, system: Callable[[], ActorSystem], folder_of: Callable[[str | None], str | None]
    ) -> None:
        """`folder_of` gives the folder of a `project` argument, or for None the operator's own."""
        self._find_system = system
        self._folder_of = folder_of

    @command
    async def new(
        self,
        message: Text | None = None,
        *,
        title: Text | None = None,
        provider: Name | None = None,
        model: Text | None = None,
        worktree: bool = False,
        permissions: Permissions | None = None,
        project: Folder | None = None,
        request_id: Name | None = None,
    ) -> Row:
        workspaces = self._system.workspaces
        origin = await self._system.locate(self._folder(project) or "")
        place_for = await workspaces.plan_worktree(origin) if worktree else lambda _: origin
        wanted = message, title, provider, model or None, permissions
        request = requests.key(OPERATOR, request_id, "new", origin.workspace, worktree, *wanted)
        thread = await self._system.ask(creation.New(place_for, *wanted, request))
        try:
            if provider == EXTERNAL and worktree:  # No agent's start will set it up.
                await workspaces.prepare(place_for(thread), provider, lambda _: None, thread, False)
            else:
                await workspaces.make(place_for(thread))
        except AgentFault as error:
            # The thread exists by now, and the worktree is tried again when its agent starts.
            row = await self._row(thread)
            row.reason = f"{error} {error.fault.detail}".strip()
            return row
        return await self._row(thread)

    @command
    async def set(
        self,
        thread: Target,
        *,
        title: Text | None = None,
        model: Text | None = None,
        permissions: Permissions | None = None,
        headless: bool = False,
    ) -> Row:
        """An empty `model` is the agent's default. `headless` takes over from a closed terminal."""
        if headless:
            await close_if_exited(self._system, await self._find(thread))
        changes = commands.Configure(title, model, permissions, headless)
        return await self._row(await self._ask(thread, changes))

    @command
    async def show(self, thread: Target) -> Row:
        return await self._row(await self._find(thread))

    @command
    async def list(
        self, *, archived: bool = False, all: bool = False, project: Folder | None = None
    ) -> List[Row]:
        found = None if all else await self._project(project)
        return await self._system.with_branches(
            await self._system.look(views.listed, found, archived)
        )

    @command
    async def rows(self, threads: List[str]) -> List[Row]:
        return await self._system.rows(threads)

    @command
    async def titles(self, threads: List[str]) -> dict[str, str]:
        return await self._system.look(
            lambda state: {it.id: it.name for it in map(state.threads.get, threads) if it}
        )

    @command
    async def send(
        self, thread: Target, message: Text, *, request_id: Name | None = None
    ) -> results.Receipt:
        return await self._ask(thread, commands.Speak(message, request_id))

    @command
    async def wait(
        self,
        thread: Target | None = None,
        *,
        timeout: Annotated[float, Field(ge=0, le=1e9)] | None = None,
        project: Folder | None = None,
    ) -> results.Waited:
        """Until it and all that it created, or else the project, have finished or need you."""
        if thread is None:
            found = _named(await self._project(project))
            return await wait_for_team(self._system, None, found, timeout)
        return await wait_for_team(self._system, await self._find(thread, project), None, timeout)

    @command
    async def read(self, thread: Target) -> List[results.Entry]:
        """The whole transcript, oldest entry first."""
        pages = [await self.read_page(thread)]
        while cursor := pages[-1].next_cursor:
            pages.append(await self.read_page(thread, cursor=cursor))
        return [entry for page in reversed(pages) for entry in page.entries]

    @command
    async def read_page(
        self, thread: Target, *, cursor: str | None = None, limit: int = PAGE_ITEMS
    ) -> results.Transcript:
        """The latest page of a transcript. `nextCursor` leads to the page before it."""
        # Room for the longest message with every character escaped, so that none is ever split.
        page = transcripts.Cursor.parse(cursor), _page_items(limit), 3 * queries.PAGE_CHARS
        parts = await self._system.recall(TranscriptParts(await self._find(thread), *page))
        return transcripts.page(parts, *page)

    @command
    async def messages(
        self, thread: Target | None = None, *, project: Folder | None = None
    ) -> List[Mail]:
        """All mail to a thread, or else within a project, oldest first."""
        pages = [await self.messages_page(thread, project=project)]
        while after := pages[-1].next:
            pages.append(await self.messages_page(thread, project=project, after=after))
        return [mail for page in pages for mail in page.messages]

    @command
    async def messages_page(
        self, thread: Target | None = None, *, project: Folder | None = None, after: int = 0
    ) -> MailPage:
        """`next` is the next `after`."""
        read, after = self._system.read, min(max(after, 0), END)  # What SQLite can compare.
        if thread is not None:
            found = await self._find(thread, project)
            page = await read(queries.mail_to_thread, found, after, PAGE_ITEMS)
        else:
            found = _named(await self._project(project))
            page = await read(queries.mail_in_project, found, after, PAGE_ITEMS)
        last = (page[-1].number if thread is None else page[-1].sequence) if page else None
        return MailPage(messages=[*map(views.mail, page)], next=last)

    @command
    async def conversation(
        self, thread: Target | None = None, *, project: str | None = None, before: int = END
    ) -> MailPage:
        """The latest mail of a project, or to and from a thread. `next` is the next `before`."""
        row = None if thread is None else await self.show(thread)
        project = _named(row.project if row else await self._project(None) or project)
        party = [row.thread_id] if row else []
        page = await History(self._system).mail_of(project, party, party, before=before)
        return MailPage(messages=page.messages, next=page.next if page.more else None)

    @command
    async def stuck_mail(
        self, thread: Target, state: Literal["held", "failed"], *, limit: int = PAGE_ITEMS
    ) -> List[Mail]:
        """The oldest of the mail that `release` would let go on."""
        found, limit = await self._find(thread), _page_items(limit)
        return [*map(views.mail, await self._system.read(queries.open_mail, found, state, limit))]

    @command
    async def pending(self) -> List[Pending]:
        return await self._system.look(views.all_pending)

    @command
    async def approve(
        self, pending: Item, *, always: bool = False, workspace: bool = False
    ) -> Pending:
        """`always` takes the agent's lasting option. `workspace` moves the thread to that level."""
        verdict: Verdict = "always" if always else "once"
        return await self._system.ask(consent.Decide(str(pending), verdict, None, workspace))

    @command
    async def deny(self, pending: Item, *, reason: Text | None = None) -> Pending:
        return await self._system.ask(consent.Decide(str(pending), "deny", reason or None))

    @command
    async def answer(self, pending: Item, text: Text) -> Pending:
        return await self._system.ask(consent.Decide(str(pending), "once", text))

    @command
    async def stop(self, thread: Target) -> Row:
        return await self._row(await self._ask(thread, commands.Stop()))

    @command
    async def stop_all(self) -> List[Row]:
        return await self._system.rows(await self._system.ask(rules.ToAll(commands.Stop())))

    @command
    async def release(self, thread: Target) -> Row:
        return await self._row(await self._ask(thread, commands.Release()))

    @command
    async def release_all(self) -> List[Row]:
        return await self._system.rows(await self._system.ask(rules.ToAll(commands.Release())))

    @command
    async def archive(self, thread: Target) -> Row:
        return await self._row(await self._ask(thread, commands.PutAway(), "any"))

    @command
    async def restore(self, thread: Target) -> Row:
        return await self._row(await self._ask(thread, commands.Restore(), "archived"))

    @command
    async def diff(self, thread: Target, *, patch: bool = False) -> worktrees.Diff:
        """What its worktree has changed since it began, committed or not."""
        return await worktrees.diff(self._system, await self._find(thread), patch=patch)

    @command
    async def clean(self, *, project: Folder | None = None) -> worktrees.Cleaned:
        """Remove the worktrees and branches of archived threads, where no work would be lost."""
        return await worktrees.clean(self._system, _named(await self._project(project)))

    @command
    async def purgeable(self, thread: Target | None = None, *, days: float = 0) -> List[Row]:
        """One archived thread, or those that have not changed for this many days."""
        system = self._system
        if thread is not None:
            return await system.look(rules.purgeable, await self._name(thread, "archived"))
        project = await self._project(None)
        return await system.look(rules.purgeable_since, project, system.world.now(), days)

    @command
    async def purge(self, thread: Target) -> None:
        """Delete an archived thread for good, with its mail and its transcript."""
        await self.purge_many([row.thread_id for row in await self.purgeable(thread)])

    @command
    async def purge_many(self, threads: List[str]) -> List[str]:
        """Those of these that are archived. Each has a commit, so that sends go on."""
        purged = [thread for thread in threads if await self._system.ask(rules.Purge(thread))]
        await self._system.read(queries.empty_the_log)
        return purged

    @command
    async def grant(self, reader: Target, thread: Target, *, revoke: bool = False) -> results.Grant:
        life: lookup.WantedLife = "any" if revoke else "active"
        names = await self._name(reader, life), await self._name(thread, life)
        return await self._system.ask(rules.SetGrant(*names, not revoke))

    @command
    async def grants(self, reader: Target) -> List[str]:
        """The threads whose transcripts it may read."""
        found = await self._find(reader)
        return await self._system.look(lambda state: sorted(state.grants.get(found, ())))

    @command
    async def token(self, thread: Target) -> str:
        """A new token for an external thread. The old one ends."""
        return await self._ask(thread, commands.NewToken())

    @property
    def _system(self) -> ActorSystem:
        return self._find_system()

    def _folder(self, project: Folder | None) -> str | None:
        return self._folder_of(None if project is None else str(project))

    async def _project(self, project: Folder | None) -> str | None:
        folder = self._folder(project)
        return None if folder is None else (await self._system.locate(folder)).project

    async def _name(
        self, thread: Target, life: lookup.WantedLife, project: Folder | None = None
    ) -> lookup.ThreadName:
        # An id needs no project, which spares asking git, and works from any folder.
        is_id = await self._system.look(lambda state: normal_id(str(thread)) in state.threads)
        return lookup.ThreadName(str(thread), None if is_id else await self._project(project), life)

    async def _find(self, thread: Target, project: Folder | None = None) -> str:
        return (await self._system.look(lookup.named, await self._name(thread, "any", project))).id

    async def _ask[T](
        self, thread: Target, message: Call[T], life: lookup.WantedLife = "active"
    ) -> T:
        return await self._system.ask(rules.ToThread(await self._name(thread, life), message))

    async def _row(self, thread: str) -> Row:
        return (await self._system.rows([thread]))[0]


class BlockingOperator(Blocking, Operator):
    """The same commands, with nothing to await."""


def _named(project: str | None) -> str:
    if project is None:
        raise Refused("invalid", "Name a thread or a folder.")
    return project


def _page_items(limit: int) -> int:
    return min(max(limit, 1), PAGE_ITEMS)

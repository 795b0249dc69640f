"""The operator's commands as typed Python methods."""

import builtins
import os
from collections.abc import Callable

from threadpost.domain.records import Permissions
from threadpost.domain.validation import Input, Name, Text
from threadpost.hub.operator import Operator
from threadpost.providers.functions.blocking import Blocking, blocking
from threadpost.providers.functions.results import Entry, Grant, Mail, Pending, Receipt, Row
from threadpost.providers.functions.tools import Target, id_of

Project = str | os.PathLike[str] | None


class Commands:
    """A thread is named by its handle, row or id, or by its title in the default project."""

    def __init__(
        self, operator: Callable[[], Operator], folder_of: Callable[[Project], str]
    ) -> None:
        self._operator = operator
        self._folder_of = folder_of
        self._folder = folder_of(None)

    async def new(
        self,
        message: str | None = None,
        *,
        title: str | None = None,
        provider: str | None = None,
        model: str | None = None,
        worktree: bool = False,
        permissions: Permissions | None = None,
        project: Project = None,
    ) -> Row:
        _check(permissions, message="" if message is None else message)
        _check(title=title, provider=provider, model=model)
        row = await self._operator().new(
            self._folder_of(project),
            message,
            title=title,
            provider=provider,
            model=model,
            worktree=worktree,
            permissions=permissions,
        )
        return Row(row)

    async def set(
        self,
        thread: Target,
        *,
        title: str | None = None,
        model: str | None = None,
        permissions: Permissions | None = None,
    ) -> Row:
        _check(permissions, title=title, model=model)
        row = await self._operator().set(
            id_of(thread), self._folder, title=title, model=model, permissions=permissions
        )
        return Row(row)

    async def show(self, thread: Target) -> Row:
        return Row(await self._operator().show(id_of(thread), self._folder))

    async def list(
        self, *, archived: bool = False, all: bool = False, project: Project = None
    ) -> builtins.list[Row]:
        folder = None if all else self._folder_of(project)
        return [*map(Row, await self._operator().list_threads(folder, archived=archived))]

    async def send(self, thread: Target, message: str) -> Receipt:
        _check(message=message)
        return Receipt(await self._operator().send(id_of(thread), message, self._folder))

    async def read(self, thread: Target) -> builtins.list[Entry]:
        """The whole transcript, oldest entry first."""
        read, name = self._operator().read, id_of(thread)
        pages = [await read(name, self._folder)]
        while cursor := pages[0].get("nextCursor"):
            pages.insert(0, await read(name, self._folder, cursor=cursor))
        return [Entry(entry) for page in pages for entry in page["entries"]]

    async def messages(
        self, thread: Target | None = None, *, project: Project = None
    ) -> builtins.list[Mail]:
        """All mail to a thread, or else within a project, oldest first."""
        name, folder = None if thread is None else id_of(thread), self._folder_of(project)
        mail: builtins.list[Mail] = []
        after = 0
        while "next" in (page := await self._operator().messages(name, folder, after=after)):
            mail += map(Mail, page["messages"])
            after = page["next"]
        return mail

    async def pending(self) -> builtins.list[Pending]:
        return [*map(Pending, await self._operator().pending())]

    async def approve(self, pending: Pending | str, *, always: bool = False) -> Pending:
        return Pending(await self._operator().approve(_pending_id(pending), always=always))

    async def deny(self, pending: Pending | str) -> Pending:
        return Pending(await self._operator().deny(_pending_id(pending)))

    async def stop(self, thread: Target) -> Row:
        return Row(await self._operator().stop(id_of(thread), self._folder))

    async def stop_all(self) -> builtins.list[Row]:
        return [*map(Row, await self._operator().stop_all())]

    async def release(self, thread: Target) -> Row:
        return Row(await self._operator().release(id_of(thread), self._folder))

    async def release_all(self) -> builtins.list[Row]:
        return [*map(Row, await self._operator().release_all())]

    async def archive(self, thread: Target) -> Row:
        return Row(await self._operator().archive(id_of(thread), self._folder))

    async def restore(self, thread: Target) -> Row:
        return Row(await self._operator().restore(id_of(thread), self._folder))

    async def purge(self, thread: Target) -> None:
        """Delete an archived thread for good, with its mail and its transcript."""
        found = await self._operator().purgeable(id_of(thread), self._folder)
        await self._operator().purge([it["threadId"] for it in found])

    async def grant(self, reader: Target, thread: Target, *, revoke: bool = False) -> Grant:
        grant = self._operator().grant
        return Grant(await grant(id_of(reader), id_of(thread), self._folder, revoke=revoke))

    async def token(self, thread: Target) -> str:
        """A new token for an external thread. The old one ends."""
        return await self._operator().token(id_of(thread), self._folder)


class BlockingCommands(Blocking):
    new = blocking(Commands.new)
    set = blocking(Commands.set)
    show = blocking(Commands.show)
    list = blocking(Commands.list)
    send = blocking(Commands.send)
    read = blocking(Commands.read)
    messages = blocking(Commands.messages)
    pending = blocking(Commands.pending)
    approve = blocking(Commands.approve)
    deny = blocking(Commands.deny)
    stop = blocking(Commands.stop)
    stop_all = blocking(Commands.stop_all)
    release = blocking(Commands.release)
    release_all = blocking(Commands.release_all)
    archive = blocking(Commands.archive)
    restore = blocking(Commands.restore)
    purge = blocking(Commands.purge)
    grant = blocking(Commands.grant)
    token = blocking(Commands.token)


class _Given(Input):
    permissions: Permissions | None
    message: Text = ""
    title: Text | None = None
    provider: Name | None = None
    model: Text | None = None


def _check(permissions: object = None, **texts: object) -> None:
    """The rules trust the types of their arguments, which Python does not enforce."""
    _Given.parse({"permissions": permissions, **texts})


def _pending_id(pending: Pending | str) -> str:
    if not isinstance(pending, Pending | str):
        raise TypeError(f"Pass one item of `pending()`, or its id, not {pending!r}.")
    return pending if isinstance(pending, str) else pending.id

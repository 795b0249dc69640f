"""The tools as Python methods. Each raises `Refused` where the hub turns it down."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Protocol, cast

from threadpost.domain import results
from threadpost.domain.views import Json
from threadpost.providers.functions.blocking import Blocking, Waiter, blocking

# The caller, a tool's name, and its arguments as on the wire, where null means left out.
ToolCaller = Callable[[str, str, Json], Awaitable[Any]]


class NamesThread(Protocol):
    @property
    def thread_id(self) -> str: ...


Target = str | NamesThread


def id_of(thread: Target) -> str:
    if isinstance(thread, str):
        return thread
    try:
        return thread.thread_id
    except AttributeError:
        raise TypeError(
            f"Name a thread by its id, its handle or its row, not by {thread!r}."
            " To answer a message, pass `message.sender`."
        ) from None


class Tools:
    def __init__(self, thread_id: str, call: ToolCaller) -> None:
        self.thread_id = thread_id
        self._call_as = call

    async def send(
        self,
        thread_id: Target,
        message: str,
        *,
        wake: bool = True,
        notify: bool = False,
        request_id: str | None = None,
    ) -> results.Receipt:
        """`thread_send`: returns once the message is stored, not when it is handled."""
        given = {"threadId": id_of(thread_id), "message": message, "wake": wake, "notify": notify}
        if request_id is not None:
            given["requestId"] = request_id
        return await self._call("thread_send", given)

    async def create(
        self,
        message: str,
        *,
        title: str | None = None,
        worktree: bool = False,
        provider: str | None = None,
        model: str | None = None,
        notify: bool = True,
        request_id: str | None = None,
    ) -> results.Created:
        """`thread_create`: with no `provider`, the new thread runs its creator's function."""
        given = {
            "message": message,
            "title": title,
            "worktree": worktree,
            "provider": provider,
            "model": model,
            "notify": notify,
            "requestId": request_id,
        }
        return await self._call("thread_create", given)

    async def wait(
        self, threads: Target | Iterable[Target] = (), seconds: float | None = None
    ) -> results.Waiting:
        """`thread_wait`: returns at once. The thread is woken when they have all finished."""
        is_one = isinstance(threads, str) or hasattr(threads, "thread_id")
        each = cast("Iterable[Target]", [threads] if is_one else threads)
        given = {"threadIds": [*map(id_of, each)], "seconds": seconds}
        return await self._call("thread_wait", given)

    async def list(
        self, *, limit: int | None = None, cursor: str | None = None
    ) -> results.Siblings:
        """`thread_list`: a page of active siblings, newest update first."""
        return await self._call("thread_list", {"limit": limit, "cursor": cursor})

    async def archive(self, thread_id: Target) -> results.Archived:
        """`thread_archive`: put away a sibling whose work is done."""
        return await self._call("thread_archive", {"threadId": id_of(thread_id)})

    async def read(
        self, thread_id: Target, *, limit: int | None = None, cursor: str | None = None
    ) -> results.Transcript:
        """`thread_read`: needs the operator's grant."""
        given = {"threadId": id_of(thread_id), "limit": limit, "cursor": cursor}
        return await self._call("thread_read", given)

    async def inbox(self, *, after: int | None = None, wait_seconds: float = 0) -> results.Inbox:
        """`thread_inbox`: only for external threads. If there is no mail, it can wait for some."""
        given = {"after": after, "waitSeconds": wait_seconds}
        return await self._call("thread_inbox", given)

    def _call[T](self, tool: str, arguments: Json) -> Awaitable[T]:
        return self._call_as(self.thread_id, tool, arguments)


class BlockingTools(Blocking):
    def __init__(self, tools: Tools, wait: Waiter) -> None:
        super().__init__(tools, wait)
        self.thread_id = tools.thread_id

    send = blocking(Tools.send)
    create = blocking(Tools.create)
    wait = blocking(Tools.wait)
    list = blocking(Tools.list)
    archive = blocking(Tools.archive)
    read = blocking(Tools.read)
    inbox = blocking(Tools.inbox)

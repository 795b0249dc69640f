"""Tool calls that need history or a workspace as well as the supervisor's decision."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from threadpost.actors.history import Cursor
from threadpost.actors.provider import AgentFault
from threadpost.actors.system import ActorSystem
from threadpost.domain.ids import normal_id
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import creation, inbox
from threadpost.domain.rules import tools as rules
from threadpost.domain.rules.requests import Retry
from threadpost.domain.views import Json
from threadpost.mcp_surface import tools

READ_CHARS = 20_000
_WORKTREE_SECONDS = 20  # Well within the minute after which agents give up on a call.


class Errands:
    def __init__(self, system: ActorSystem) -> None:
        self._system = system
        self._under_way: dict[tuple[str, str], asyncio.Event] = {}

    async def list(self, caller: str, given: tools.ListArguments) -> Json:
        system, cursor = self._system, given.cursor
        if cursor and not cursor.isdecimal():
            raise Refused(
                "invalid", "`cursor` is not one that you were given. Leave it out to start."
            )
        before_rank = int(cursor) if cursor else None
        page = await system.decide(rules.list_siblings, caller, given.limit, before_rank)
        rows = {row["threadId"]: row for row in page["threads"]}
        for thread, state in (await system.history.last_sent(caller, [*rows])).items():
            rows[thread]["yourLastMessage"] = state
        await system.with_branches(page["threads"])
        return page

    async def send(self, caller: str, given: tools.SendArguments) -> Json:
        call = (normal_id(given.thread_id), given.message, given.wake, given.notify)
        async with self._retry(caller, given.request_id, ("send", *call)) as retry:
            return await self._system.decide(rules.send, caller, given.thread_id, *call[1:], retry)

    async def create(self, caller: str, given: tools.CreateArguments) -> Json:
        system = self._system
        wish = creation.Wish(given.title or None, given.provider, given.model)
        call = ("create", given.message, *wish, given.worktree, given.notify)
        async with self._retry(caller, given.request_id, call) as retry:
            site = None
            if given.worktree and not (retry and retry.earlier):
                origin = await system.decide(creation.place_of, caller)
                site = await system.workspaces.plan_worktree(origin)
            result = await system.decide(
                creation.create, caller, given.message, wish, site, given.notify, retry
            )
        if site and result["mode"] == "started":
            # The thread exists by now. If its worktree is slow or fails, its status says so.
            with suppress(AgentFault, TimeoutError):
                async with asyncio.timeout(_WORKTREE_SECONDS):
                    await system.workspaces.make(site(result["threadId"]))
        return result

    async def read(self, caller: str, given: tools.ReadArguments) -> Json:
        system, cursor = self._system, Cursor.parse(given.cursor)
        thread = await system.decide(rules.may_read, caller, given.thread_id)
        return await system.history.transcript(thread, cursor, given.limit, READ_CHARS)

    async def inbox(self, caller: str, given: tools.InboxArguments) -> Json:
        system, after = self._system, given.after
        page = await system.decide(inbox.fetch, caller, after, None)
        if page is None:
            earlier = await system.history.done_mail(caller, after or 0, inbox.PAGE_MESSAGES + 1)
            page = await system.decide(inbox.fetch, caller, after, earlier)
        assert page is not None
        return page

    @asynccontextmanager
    async def _retry(
        self, caller: str, request_id: str | None, call: tuple[object, ...]
    ) -> AsyncIterator[Retry | None]:
        """Calls with one `requestId` take turns, so each sees what the one before it stored."""
        if request_id is None:
            yield None
            return
        key = caller, request_id
        while key in self._under_way:
            await self._under_way[key].wait()
        self._under_way[key] = asyncio.Event()
        try:
            fingerprint = hashlib.sha256(json.dumps(call).encode()).hexdigest()
            earlier = await self._system.history.request(caller, request_id)
            yield Retry(request_id, fingerprint, earlier)
        finally:
            self._under_way.pop(key).set()

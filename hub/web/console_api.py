"""The commands that the console adds to the operator's API."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

from threadpost.domain import views
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Result
from threadpost.domain.version import VERSION
from threadpost.domain.views import Json
from threadpost.hub.core import Core
from threadpost.hub.history import History
from threadpost.hub.web import feed
from threadpost.hub.web.sign_in import ConsoleKeys
from threadpost.providers.builtin import BUILT_IN

Handler = Callable[..., Any]  # It may be async.


class Located(Result):
    folder: str
    project: str


class ConsoleApi:
    def __init__(self, core: Core, url: str, keys: ConsoleKeys, closing: asyncio.Event) -> None:
        self.accepts = keys.accepts
        self.open_commands: dict[str, Handler] = {"challenge": keys.greet, "sign_in": keys.redeem}
        history = History(core.system)
        self.commands: dict[str, Handler] = {
            "console_link": self._link,
            "sign_out": self._sign_out,
            "choices": self._choices,
            "locate": self._locate,
            "mail_of": history.mail_of,
            "last_words": history.last_words,
            "watch": self._watch,
        }
        self._system = core.system
        self._url = url
        self._keys = keys
        self._closing = closing
        self._signed_out = asyncio.Event()

    async def _link(self, folder: str) -> str:
        """A link that signs one browser in, on the project of `folder`."""
        welcome: Json = {}
        with suppress(Refused):  # The console shows every project, so it can open without one.
            place = await self._system.locate(folder)
            welcome["place"] = {"project": place.project, "workspace": place.workspace}
        return f"{self._url}/#ticket={self._keys.new_ticket(welcome)}"

    def _sign_out(self) -> Json:
        self._keys.replace_key()
        self._signed_out.set()
        self._signed_out = asyncio.Event()
        return {"signedOut": True}

    def _choices(self) -> Json:
        """What a new thread can be given."""
        catalog, config = self._system.providers, self._system.config
        choices: Json = {"providers": [], "permissions": config.default_permissions}
        for name in dict.fromkeys([*BUILT_IN, *config.providers]):
            try:
                catalog.check(name)
            except Refused as refusal:
                choices["providers"].append({"name": name, "problem": refusal.detail})
            else:
                choices["providers"].append({"name": name})
        with suppress(Refused):
            choices["provider"] = catalog.default()
        return choices

    async def _locate(self, folder: str) -> Located:
        """For a folder that was typed into the page, where no shell expands `~`."""
        folder = os.path.expanduser(folder)
        return Located(folder=folder, project=(await self._system.locate(folder)).project)

    def _watch(self) -> AsyncGenerator[Json]:
        return self._updates(self._signed_out)

    async def _updates(self, signed_out: asyncio.Event) -> AsyncGenerator[Json]:
        """The whole present at first and after a gap, and otherwise what has changed."""
        async with aclosing(feed.listen(self._system, [self._closing, signed_out])) as changes:
            async for news in changes:
                update: Json = {
                    "entries": [entry | {"threadId": thread} for thread, entry in news.entries()]
                }
                if news.missed:
                    update |= {"whole": True, "version": VERSION}
                    update["threads"] = await self._system.with_branches(
                        await self._system.look(views.listed, None, False)
                    )
                else:
                    update["threads"] = await self._system.rows(list(news.threads))
                if news.missed or news.pending:
                    update["pending"] = await self._system.look(views.all_pending)
                yield update

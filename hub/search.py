"""Searching a project's mail and transcripts, on a connection of its own so that no send waits."""

import asyncio
import sqlite3
from pathlib import Path
from typing import Annotated

from pydantic import Field

from threadpost.actors.system import ActorSystem
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Result
from threadpost.domain.supervisor import lookup
from threadpost.domain.validation import Text
from threadpost.domain.views import iso, role_of
from threadpost.persistence import inspection, search

TEXT_CHARS = 200


class Hit(Result):
    thread_id: str
    title: str
    role: str
    at: str
    text: str  # An excerpt around the first match.
    id: str  # Of the message, or of the transcript's entry.
    cursor: str  # Of the transcript's page that ends with it.
    sender: str | None = None


class Search:
    def __init__(self, system: ActorSystem, journal: Path) -> None:
        self._system = system
        self._journal = journal
        # More would take the cores from the hub, and the threads from other work.
        self._at_once = asyncio.Semaphore(2)

    async def search(
        self,
        text: Text,
        folder: str | None = None,
        project: Text | None = None,
        thread: Text | None = None,
        limit: Annotated[int, Field(ge=1, le=1000)] = 100,
    ) -> list[Hit]:
        """Newest first. It looks in one thread, or in the project of this id or folder."""
        _check(text)
        if folder is not None:
            project = (await self._system.locate(folder)).project
        if thread is not None:
            found = await self._system.look(lookup.named, lookup.ThreadName(thread, project))
            thread, project = found.id, found.project
        if project is None:
            raise Refused("invalid", "Name a thread, a folder or a project.")
        async with self._at_once:
            return await asyncio.to_thread(self._hits, text, project, thread, limit)

    def _hits(self, text: str, project: str, thread: str | None, limit: int) -> list[Hit]:
        try:
            with inspection.read_only(self._journal) as connection:
                return list(map(_hit, search.find(connection, text, project, thread, limit)))
        except sqlite3.Error as error:
            raise Refused("unavailable", f"The journal cannot be read ({error}).") from None


def _check(text: str) -> None:
    if not text.strip():
        raise Refused("blank", "Give a text to search for.")
    if len(text) > TEXT_CHARS:
        raise Refused("oversized", f"Search for at most {TEXT_CHARS} characters.")
    if "\0" in text:
        raise Refused("invalid", "The text to search for cannot hold a NUL.")


def _hit(found: search.Found) -> Hit:
    return Hit(
        thread_id=found.thread,
        title=found.title or "Untitled",
        role=found.role or role_of(found.sender or ""),
        at=iso(found.created_at),
        text=found.excerpt,
        id=found.id,
        cursor=str(found.cursor),
        sender=found.sender,
    )

"""Turns an agent's stream of output into a few transcript entries."""

import asyncio
from collections.abc import Callable

from threadpost.actors.runtime import Runtime
from threadpost.domain.ids import CONTINUES, ENTRY_ID_CHARS, without_tokens
from threadpost.domain.reports import Wrote
from threadpost.domain.text import both_ends, storable
from threadpost.domain.world import World

FLUSH_SECONDS = 0.1
ENTRY_CHARS = 16_000  # Longer speech goes on in a new entry, so that no flush rewrites much.
TOOL_CHARS = 4_000
TURN_CHARS = 4_000_000
_CHARS_PER_ENTRY = 200  # What an entry counts for beside its text, so that their number is bounded.
_LONGEST_WORD_CHARS = 200


class Recorder:
    def __init__(self, runtime: Runtime, world: World, write: Callable[[Wrote], None]) -> None:
        self._runtime = runtime
        self._world = world
        self._write = write
        self._timer: asyncio.TimerHandle | None = None
        self._unflushed: dict[str, Wrote] = {}
        self._speech: Wrote | None = None
        self._calls: dict[str, Wrote] = {}
        self._room = TURN_CHARS

    def say(self, text: str) -> None:
        if not text or self._room < 0:
            return
        before = self._speech
        entry = before.entry if before else self._new_entry()
        whole, start = (before.text if before else "") + text[: self._room + 1], 0
        while len(whole) - start > ENTRY_CHARS:
            end = _between_words(whole, start + ENTRY_CHARS)
            self._put(Wrote(entry, "agent", whole[start:end]))
            entry, start = self._new_entry() + CONTINUES, end
        self._speech = self._put(Wrote(entry, "agent", whole[start:]))
        self._spend(len(text))

    def tool(self, call_id: str, text: str) -> None:
        before = self._calls.get(call_id)
        text = both_ends(without_tokens(text), TOOL_CHARS)
        if self._room < 0 or (before and before.text == text):
            return
        if before is None:
            self._speech = None
        entry = before.entry if before else self._new_entry()
        self._calls[call_id] = self._put(Wrote(entry, "tool", text))
        self._spend(len(text) - (len(before.text) if before else 0))

    def end_message(self) -> None:
        self._speech = None

    def note(self, text: str) -> None:
        if self._room >= 0:
            self._speech = None
            self._put(Wrote(self._new_entry(), "hub", text))
            self._spend(len(text))

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        unflushed, self._unflushed = self._unflushed, {}
        for wrote in unflushed.values():
            self._write(Wrote(wrote.entry, wrote.role, without_tokens(storable(wrote.text))))

    def end_turn(self) -> None:
        self.flush()
        self._speech, self._calls, self._room = None, {}, TURN_CHARS

    def _new_entry(self) -> str:
        self._room -= _CHARS_PER_ENTRY
        return self._world.new_id("entry", ENTRY_ID_CHARS)

    def _put(self, wrote: Wrote) -> Wrote:
        self._unflushed[wrote.entry] = wrote
        if self._timer is None:
            self._timer = self._runtime.later(FLUSH_SECONDS, self.flush)
        return wrote

    def _spend(self, chars: int) -> None:
        self._room -= chars
        if self._room < 0:
            note = (
                f"The rest of this turn's output is left out: it passed {TURN_CHARS:,} characters."
            )
            self._put(Wrote(self._new_entry(), "hub", note))


def _between_words(text: str, end: int) -> int:
    """A place to cut, at or a little before `end`, that splits no word and so no token."""
    earliest = end - _LONGEST_WORD_CHARS
    return next((at for at in range(end, earliest, -1) if not _in_word(text[at - 1])), end)


def _in_word(char: str) -> bool:
    return char.isalnum() or char == "_"

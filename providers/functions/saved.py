"""What the journal keeps for a function from one turn to the next."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any

from threadpost.actors.provider import Listener
from threadpost.domain.envelope import Letter
from threadpost.domain.reports import Used

STATE_CHARS = 4_000_000


class Saved:
    """It lasts for one try of a turn, so the next try starts again from what was committed.

    Beside `turn.state` it keeps the request ids of `turn.tools()`. Those are numbered from the
    turn's first message. The hub may repeat a turn's mail in several smaller turns, which must
    then go on with the same numbers, so the span of that mail is stored too.
    """

    def __init__(self, text: str | None, letters: Sequence[Letter], listener: Listener) -> None:
        self._text = text
        self._letters = letters
        self._listener = listener
        self._span: tuple[int, int] | None = None
        self._request_ids: list[str] = []

    @cached_property
    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = self._parts.get("state", {})
        return state

    def take_request_id(self, purpose: str) -> str:
        first, _ = self._span or self._begin_numbering()
        ids = (f"turn {first}: {purpose} {number}" for number in count(1))
        self._request_ids.append(free := next(it for it in ids if it not in self._request_ids))
        return free

    def give_back(self, request_id: str) -> None:
        """A call that was refused has not used its id."""
        self._request_ids.remove(request_id)

    def to_commit(self) -> str | None:
        """None where nothing can have changed. Raises where the state cannot be stored as it is."""
        if "_parts" not in vars(self) and "state" not in vars(self):
            return None
        if not isinstance(self.state, dict):
            raise TypeError(f"`turn.state` must be a dict, not {type(self.state).__name__}.")
        parts = self._parts | {"state": self.state}
        if self._span:
            mail_is_left = self._span[1] > self._letters[-1].sequence
            parts |= {"span": self._span, "requestIds": self._request_ids if mail_is_left else []}
        _check_json(self.state, "turn.state")
        if len(text := json.dumps(parts)) > STATE_CHARS:
            raise ValueError(
                f"`turn.state` takes {len(text):,} characters as JSON, and may take"
                f" {STATE_CHARS:,}. Keep large data in a file or a database."
            )
        return None if text == self._text else text

    @cached_property
    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = json.loads(self._text or "{}")
        return parts

    def _begin_numbering(self) -> tuple[int, int]:
        first, last = self._letters[0].sequence, self._letters[-1].sequence
        earlier_first, earlier_last = self._parts.get("span", (0, 0))
        if self._letters[0].redelivered and earlier_first <= first <= earlier_last:
            if earlier_first < first:
                self._request_ids = self._parts["requestIds"][:]
            first, last = earlier_first, max(last, earlier_last)
        self._span = first, last
        if first < last and self._span != (earlier_first, earlier_last):
            # At once, since it is for a try that never reaches its end.
            span = {"span": self._span, "requestIds": self._request_ids}
            self._text = json.dumps(json.loads(self._text or "{}") | span)
            self._listener.used(Used(state=self._text))
        return self._span


def _check_json(value: object, where: str) -> None:
    """`json` would turn a tuple into a list and a number key into a text, without a word."""
    if isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str):
                raise TypeError(f"`{where}` has the key {key!r}. It is JSON, so use a text.")
            _check_json(item, f"{where}[{key!r}]")
    elif isinstance(value, list):
        for place, item in enumerate(value):
            _check_json(item, f"{where}[{place}]")
    elif not isinstance(value, str | int | float | None):
        raise TypeError(
            f"`{where}` is a {type(value).__name__}. It is stored as JSON, so use only dicts,"
            " lists, texts, numbers, booleans and None."
        )

"""Passes on what an agent has used, and keeps what its next run must know."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any

from threadpost.actors.provider import Listener
from threadpost.domain.reports import Used


@dataclass(frozen=True)
class Tally:
    """What one run of an agent leaves for the next, about one conversation."""

    # The agent's running totals, as far as they have been counted.
    total_tokens: float = 0
    total_cost: float = 0
    # The totals that its process began with. Claude goes back to these after a kill.
    first_tokens: float = 0
    first_cost: float = 0
    chose_model: bool = False
    compacted: str = ""  # The id of the last `/compact` that was carried out.


class Meter:
    def __init__(self, listener: Listener, state: str | None) -> None:
        self.saved = Tally(**json.loads(state or "{}"))
        self._listener = listener
        self._percent: int | None = None

    @property
    def state(self) -> str:
        return json.dumps(asdict(self.saved))

    def add(self, tokens: float = 0, cost: float = 0, **changes: Any) -> None:
        """Changes to `saved` are stored in the same commit, so that nothing is counted twice."""
        before, self.saved = self.saved, replace(self.saved, **changes)
        if tokens or cost or self.saved != before:
            self._listener.used(Used(int(tokens), cost or None, state=self.state))

    def total_cost(self, total: float) -> None:
        """A total below the last one has begun again at zero."""
        last = self.saved.total_cost
        self.add(cost=total - last if total >= last else total, total_cost=total)

    def context(self, used: float, size: float) -> None:
        if size and (percent := round(100 * min(used / size, 1))) != self._percent:
            self._percent = percent
            self._listener.used(Used(context_percent=percent))

    def forget(self) -> None:
        """A new conversation begins."""
        self.add(**asdict(Tally()))

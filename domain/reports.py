"""What a thread actor or a terminal tells the supervisor about its agent."""

from dataclasses import dataclass
from typing import Literal

from threadpost.domain.records import Activity


@dataclass(frozen=True, slots=True)
class Ready:
    conversation: str | None = None
    can_steer: bool = False
    forgot: bool = False  # The earlier conversation could not be restored.


@dataclass(frozen=True, slots=True)
class Wrote:
    entry: str
    role: Literal["agent", "tool", "hub"]
    text: str


@dataclass(frozen=True, slots=True)
class Worked:
    """The agent used a tool that is not one of ours."""


@dataclass(frozen=True, slots=True)
class Stalled:
    """The turn goes on, but the agent cannot reach its model and keeps trying by itself."""

    reason: str


@dataclass(frozen=True, slots=True)
class Asked:
    question: int
    summary: str
    detail: str


@dataclass(frozen=True, slots=True)
class Withdrew:
    question: int


@dataclass(frozen=True, slots=True)
class Steered:
    outcome: Literal["taken", "refused", "unknown"]


@dataclass(frozen=True, slots=True)
class TurnEnded:
    how: Literal["completed", "cancelled"]
    lacks_tools: bool = False


@dataclass(frozen=True, slots=True)
class Idled:
    """The agent has had no turn for `limits.idle_seconds`."""


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a run ended. Siblings see `reason`, so the agent's own words go in `detail`."""

    kind: Literal["failed", "interrupted", "blocked"]
    reason: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Stopped:
    """The last report of a run: the agent's processes are gone."""

    fault: Fault | None = None


Report = Ready | Wrote | Worked | Stalled | Asked | Withdrew | Steered | TurnEnded | Idled | Stopped


@dataclass(frozen=True, slots=True)
class Typed:
    """The operator has written a prompt in the terminal."""

    text: str


@dataclass(frozen=True, slots=True)
class Acting:
    activity: Activity


@dataclass(frozen=True, slots=True)
class Showing:
    """The terminal's conversation. None is a new one, which cannot be resumed yet."""

    conversation: str | None


@dataclass(frozen=True, slots=True)
class Deafened:
    """Why the terminal cannot be woken, or None where it can again."""

    reason: str | None


@dataclass(frozen=True, slots=True)
class Closed:
    """The terminal's agent has exited."""


TerminalReport = Typed | Acting | Showing | Deafened | Closed | Wrote | Worked | TurnEnded | Fault

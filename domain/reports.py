"""What an agent's run, or a terminal, tells its thread."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from threadpost.domain.records import Activity, Permissions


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
class Retrying:
    """The turn goes on, but the agent cannot reach its model and keeps trying by itself."""

    reason: str


@dataclass(frozen=True, slots=True)
class Prepared:
    """The workspace had to be made again, or differs from what the agent left."""

    notice: str | None = None  # For the agent.
    base_commit: str | None = None


@dataclass(frozen=True, slots=True)
class Remark:
    """A `reason` for the row, until the next remark. Siblings see it."""

    reason: str | None


@dataclass(frozen=True, slots=True)
class Silent:
    """The agent has given no sign for `limits.stall_seconds`, or has given one since."""

    silent: bool


@dataclass(frozen=True, slots=True)
class Background:
    """Whether the agent has work that goes on outside a turn."""

    at_work: bool


@dataclass(frozen=True, slots=True)
class Used:
    """Tokens and cost are additions. `state` is stored with them, for the provider's next run."""

    tokens: int = 0
    cost: float | None = None  # In US dollars.
    context_percent: float | None = None
    state: str | None = None


class Options(NamedTuple):
    """The agent's own words for the two ways to grant a request. None where it has no such way."""

    once: str | None = "Allow"
    always: str | None = None


@dataclass(frozen=True, slots=True)
class Asked:
    request: int
    summary: str
    detail: str
    options: Options


@dataclass(frozen=True, slots=True)
class Questioned:
    request: int  # 0 where the agent does not wait, and the answer goes as mail.
    text: str
    choices: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Withdrew:
    request: int


@dataclass(frozen=True, slots=True)
class Steered:
    outcome: Literal["taken", "refused", "unknown"]


@dataclass(frozen=True, slots=True)
class TurnEnded:
    how: Literal["completed", "cancelled", "refused", "cut_short"]
    lacks_tools: bool = False
    state: str | None = None  # Stored with the turn's end, for the provider's next turn.
    background: bool = False
    seen: bool = True  # The agent was given the turn's mail.


@dataclass(frozen=True, slots=True)
class Idled:
    """The agent has had no turn for `limits.idle_seconds`, or for `limits.background_seconds`."""


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a run ended. Siblings see `reason`, so the agent's own words go in `detail`."""

    kind: Literal["failed", "interrupted", "blocked"]
    reason: str
    detail: str = ""
    retry_at: float | None = None  # When a usage limit ends, in seconds since 1970.


@dataclass(frozen=True, slots=True)
class Stopped:
    """The last report of a run: the agent's processes are gone."""

    fault: Fault | None = None
    seen: bool = True  # The agent was given the mail of the turn that this ends.


Report = (
    Prepared
    | Ready
    | Wrote
    | Worked
    | Retrying
    | Remark
    | Silent
    | Background
    | Used
    | Asked
    | Questioned
    | Withdrew
    | Steered
    | TurnEnded
    | Idled
    | Stopped
)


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
class Unwakeable:
    """Why the terminal cannot be woken, or None where it can again."""

    reason: str | None


@dataclass(frozen=True, slots=True)
class Mode:
    """The level that the terminal's own mode amounts to."""

    permissions: Permissions


@dataclass(frozen=True, slots=True)
class Closed:
    """The terminal's agent has exited."""


TerminalReport = (
    Typed
    | Acting
    | Showing
    | Unwakeable
    | Mode
    | Closed
    | Prepared
    | Retrying
    | Wrote
    | Worked
    | Remark
    | Background
    | Used
    | TurnEnded
    | Fault
)

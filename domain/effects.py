"""What is to happen outside the journal, once the decision that asked for it is on disk."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from threadpost.domain.envelope import Letter
from threadpost.domain.records import Permissions, Place

Verdict = Literal["once", "always", "deny"]


@dataclass(frozen=True, slots=True)
class StartAgent:
    thread: str
    provider: str
    place: Place
    conversation: str | None
    token: str = field(repr=False)
    permissions: Permissions = "ask"
    state: str | None = None


class RunTurn(NamedTuple):  # Made for each turn, where a frozen dataclass is slow.
    thread: str
    letters: list[Letter]
    model: str | None
    permissions: Permissions
    state: str | None = None


@dataclass(frozen=True, slots=True)
class Steer:
    thread: str
    letters: list[Letter]


@dataclass(frozen=True, slots=True)
class CancelTurn:
    thread: str


@dataclass(frozen=True, slots=True)
class Answer:
    thread: str
    request: int
    verdict: Verdict
    text: str | None = None  # The answer to a question.


@dataclass(frozen=True, slots=True)
class LetGoOn:
    """The operator has seen that the turn is silent, so its time starts again."""

    thread: str


@dataclass(frozen=True, slots=True)
class StopAgent:
    thread: str


@dataclass(frozen=True, slots=True)
class AbandonAgent:
    """Stop it, and hear no more of it."""

    thread: str


@dataclass(frozen=True, slots=True)
class SetTimer:
    """It replaces the thread's timer of that name. With no `seconds` it only ends that one."""

    thread: str
    name: str
    seconds: float | None
    message: object = None
    for_supervisor: bool = False


@dataclass(frozen=True, slots=True)
class SetToken:
    thread: str
    token_hash: str | None
    pulls: bool
    external: bool = False


Effect = (
    StartAgent
    | RunTurn
    | Steer
    | CancelTurn
    | Answer
    | LetGoOn
    | StopAgent
    | AbandonAgent
    | SetTimer
    | SetToken
)

"""What the actors need from the outside: providers that run turns, and workspaces."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from threadpost.domain.decision import Catalog
from threadpost.domain.effects import RunTurn, Verdict
from threadpost.domain.envelope import Letter
from threadpost.domain.records import Permissions, Place, PlaceFor
from threadpost.domain.reports import Fault, Options, Prepared, Ready, TurnEnded, Used


class AgentFault(Exception):
    """Ends an agent's run. Any other exception is a failure of the run's actor."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.reason)
        self.fault = fault


def blocked(reason: str, detail: str = "") -> AgentFault:
    """The thread waits, with its mail, until the cause has gone."""
    return AgentFault(Fault("blocked", reason, detail))


class Listener(Protocol):
    """Where an agent's doings go."""

    def prompted(self) -> None:
        """It has been given the turn's mail. Mail of a turn that ends before this is put back."""

    def say(self, text: str) -> None:
        """The next piece of what the agent is saying."""

    def end_message(self) -> None:
        """What it says next is a new entry."""

    def tool(self, call_id: str, text: str) -> None:
        """A tool call as it now stands. The same `call_id` again replaces the text."""

    def note(self, text: str) -> None:
        """A note in the hub's name, for the transcript."""

    def alive(self) -> None:
        """A sign of life that has no output, such as thinking."""

    def worked(self) -> None:
        """It used a tool that is not one of ours."""

    def blocked(self, reason: str) -> None:
        """It cannot reach its model, and keeps trying. Its next output ends that."""

    def remark(self, reason: str | None) -> None:
        """A `reason` for the row, until the next remark."""

    def background(self, at_work: bool) -> None:
        """Whether it has work that goes on outside a turn."""

    def used(self, used: Used) -> None: ...

    async def ask(self, summary: str, detail: str, options: Options | None = None) -> Verdict:
        """Wait for permission."""

    async def question(self, text: str, choices: Sequence[str]) -> str | None:
        """Wait for the operator's answer. None means that they declined."""

    def leave_question(self, text: str, choices: Sequence[str]) -> None:
        """The answer comes as the operator's mail."""

    def broke(self, fault: Fault) -> None:
        """The agent is gone, whether or not it had a turn."""


@dataclass(frozen=True, slots=True)
class Launch:
    thread: str
    place: Place
    conversation: str | None
    listener: Listener
    contacted: asyncio.Event  # Set once a client with this token has listed or called our tools.
    permissions: Permissions
    state: str | None  # What the provider last stored with `Used` or `TurnEnded`.
    token: str = field(repr=False)

    @property
    def workspace(self) -> str:
        return self.place.workspace


class Agent(Protocol):
    """One run of an agent. It gets one turn at a time, and one steer at a time."""

    async def start(self) -> Ready: ...

    async def run(self, turn: RunTurn) -> TurnEnded: ...

    async def steer(self, letters: list[Letter]) -> bool:
        """Whether the running turn took them. Called only where `Ready.can_steer`."""

    def cancel(self) -> None:
        """Make `run` return soon."""

    async def close(self) -> None:
        """Always called, also where `start` failed or was cancelled."""


class Provider(Protocol):
    @property
    def runs_process(self) -> bool:
        """Whether its agents count against `limits.agents`."""

    def missing(self) -> str | None:
        """Why it cannot run at all, with the remedy."""

    def agent(self, launch: Launch) -> Agent: ...


class Providers(Catalog, Protocol):
    def agent(self, provider: str, launch: Launch) -> Agent:
        """Raises `AgentFault` where that provider is gone."""


class Workspaces(Protocol):
    async def locate(self, folder: str) -> Place:
        """The project and workspace that a folder belongs to. May refuse with `invalid`."""

    async def plan_worktree(self, origin: Place) -> PlaceFor:
        """Fix where a new worktree goes and what it starts from. May refuse with `invalid`."""

    async def make(self, place: Place) -> None:
        """Make its worktree if need be. Raises `AgentFault` where that fails."""

    async def prepare(
        self,
        place: Place,
        provider: str,
        progress: Callable[[str], None],
        thread: str,
        resumes: bool,
    ) -> Prepared | None:
        """Have it ready for an agent. Raises `AgentFault` where none can work there."""

    def is_intact(self, place: Place, thread: str) -> bool:
        """Whether it is still what was prepared. This is asked before each turn."""

    async def branch(self, workspace: str) -> str | None: ...

"""What `run` must know about an agent's terminal interface. Each agent's module fills it in."""

import json
import shlex
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from threadpost.domain.ids import without_tokens
from threadpost.domain.reports import Fault, TerminalReport
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, clipped, storable
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.terminals import hook as hook_program

TOKEN_VARIABLE = "THREADPOST_TOKEN"
RING_SECONDS = 20.0
_ERROR_CHARS = 8000

# The same for every run, because Codex asks to trust each new command. Python exits with 2 where
# the script has been uninstalled, which agents would take as "block this".
HOOK_COMMAND = f"{shlex.join([sys.executable, '-ISB', hook_program.__file__])} $PPID || true"


class CannotRing(Exception):
    """Its text is the thread's `reason`."""


class Hook(NamedTuple):
    agent_pid: int | None
    variables: list[str]
    event: Json


@dataclass(frozen=True)
class Run:
    program: str
    scratch: Path  # Private, and removed when the agent exits.
    mcp_url: str
    token: str
    conversation: str | None
    environment: Mapping[str, str]


class Agent:
    resume_option: ClassVar[str] = "--resume"
    hooks_at_start: ClassVar[bool] = True
    goes_on_when_asked: ClassVar[bool] = False  # Only the end of a turn can stand in for a ring.

    def __init__(self, run: Run) -> None:
        self.run = run
        self.conversation = run.conversation

    @classmethod
    def check(cls, environment: Mapping[str, str]) -> None:
        """Refuses what would keep it from starting, before a thread is made."""

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        """Write this run's settings. Returns the arguments and the variables that load them."""
        raise NotImplementedError

    def on_hook(self, hook: Hook) -> None:
        """Sees every hook, before the companion acts on it."""

    def is_typed(self, prompt: str) -> bool:
        """Whether the operator wrote it. Only that may grant anything."""
        return True

    def poll(self) -> Iterator[TerminalReport]:
        """What has happened that no hook tells. Asked several times a second during a turn."""
        return iter(())

    def obstacle(self) -> str | None:
        """Why it cannot be woken now. Asked several times a second between turns."""
        return None

    def ring(self, text: str) -> None:
        """Start a turn with this text. May raise `CannotRing` or `OSError`."""
        raise NotImplementedError

    def clean_up(self) -> None:
        """The agent has exited."""

    def write(self, name: str, value: object) -> Path:
        path = self.run.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
        return path


def failure(words: str) -> Fault:
    return faults.from_error(None, fit(words, _ERROR_CHARS), None, "log in at its terminal")


def fit(text: str, chars: int = OPERATOR_MESSAGE_CHARS) -> str:
    """An agent's text as the hub may store it."""
    return storable(clipped(without_tokens(text), chars))


def hooks_file(events: Sequence[str]) -> Json:
    handler = {"type": "command", "command": HOOK_COMMAND}
    return {"hooks": {event: [{"hooks": [handler]}] for event in events}}


def connect(path: str | Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(RING_SECONDS)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


class Tail:
    """The records that an agent adds to its own transcript after a hook."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._position = 0

    def skip_to_now(self, hook: Hook) -> None:
        if path := hook.event.get("transcript_path"):
            self._path = Path(path)
            self._position = self._path.stat().st_size if self._path.exists() else 0

    def records(self) -> Iterator[Any]:
        if not (self._path and self._path.exists()):
            return
        with self._path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if line.endswith(b"\n"):
                    self._position += len(line)
                    yield json.loads(line)

"""What `run` must know about an agent's terminal interface. Each agent's module fills it in."""

import json
import re
import shlex
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from threadpost.domain.records import Permissions
from threadpost.domain.reports import Fault, TerminalReport, TurnEnded
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.terminals import hook as hook_program
from threadpost.terminals.entries import TOOL_CHARS, fit, hooked_call

TOKEN_VARIABLE = "THREADPOST_TOKEN"
RING_SECONDS = 20.0
_OUR_TOOL = re.compile(r"(?:mcp__threadpost__|(?:mcp_)?threadpost_)(thread_[a-z]+)")

# The same for every run, because Codex asks to trust each new command. Python exits with 2 where
# the script has been uninstalled, which agents would take as "block this".
HOOK_COMMAND = f"{shlex.join([sys.executable, '-ISB', hook_program.__file__])} $PPID || true"
# The hooks that Claude Code and Codex both have, in the form that `hooks_file` takes.
USUAL_EVENTS = {
    "SessionStart": "",
    "UserPromptSubmit": "",
    "PreToolUse": "^mcp__threadpost__thread_[a-z]+$",
    "PermissionRequest": "",
    "PostToolUse": "",
    "Stop": "",
}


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


class TerminalAgent:
    resume_option: ClassVar[str] = "--resume"
    hooks_at_start: ClassVar[bool] = True
    goes_on_when_asked: ClassVar[bool] = False  # Only the end of a turn can stand in for a ring.

    def __init__(self, run: Run) -> None:
        self.run = run
        self.conversation = run.conversation
        self.mode: Permissions = "ask"  # The widest level that is within the mode that it is in.
        self.has_background = False  # Commands or subagents that go on by themselves.

    @classmethod
    def check(cls, environment: Mapping[str, str]) -> None:
        """Refuses what would keep it from starting, before a thread is made."""

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        """Write this run's settings. Returns the arguments and the variables that load them."""
        raise NotImplementedError

    def on_hook(self, hook: Hook) -> None:
        """Sees every hook, before the companion acts on it."""

    def is_subagents(self, event: Json) -> bool:
        return bool(event.get("agent_id"))

    def consent(self, event: Json) -> Json | None:
        """The answer to a request that the person need not see."""
        return None

    def used_tool(self, event: Json) -> Sequence[TerminalReport]:
        return hooked_call(event)

    def ending(self, event: Json) -> TurnEnded | Fault:
        """How the turn went, given the hook that ends it."""
        return TurnEnded("completed")

    def is_typed(self, prompt: str) -> bool:
        """Whether the operator wrote it. Only that may grant anything."""
        return True

    def poll(self) -> Iterator[TerminalReport]:
        """What no hook tells. Asked at each hook, and several times a second during any work."""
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


def failure(message: str, code: object = None, **names: object) -> TurnEnded | Fault:
    """How a turn ends on an error. `names` are the agent's own, as its ACP adapter gives them."""
    message, names = fit(message, TOOL_CHARS), {key: it for key, it in names.items() if it}
    if how := faults.ending(message, names):
        return TurnEnded(how)
    return faults.from_error(code, message, names, "log in at its terminal")


def our_tool(event: Json) -> str | None:
    """The name of the tool that a hook is about, if it is one of ours."""
    found = _OUR_TOOL.fullmatch(event.get("tool_name", ""))
    return found[1] if found else None


def hooks_file(events: Mapping[str, str], **fields: str) -> Json:
    """Each event has a pattern for the tools that it is wanted for, or none for all."""
    handler = {"type": "command", "command": HOOK_COMMAND, **fields}
    return {"hooks": {name: [{"matcher": it, "hooks": [handler]}] for name, it in events.items()}}


@contextmanager
def connect(path: str | Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(RING_SECONDS)
        connection.connect(str(path))
        yield connection

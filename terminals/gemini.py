"""Gemini CLI: an extension, in a stand-in for its home folder. It has no way to be woken.

Its only settings for one run must belong to root, and it loads extensions only from its home.
"""

from collections.abc import Iterator
from pathlib import Path

from threadpost.domain.reports import TerminalReport, TurnEnded
from threadpost.domain.version import VERSION
from threadpost.terminals.agent import TOKEN_VARIABLE, Agent, Hook, Run, Tail, failure, hooks_file
from threadpost.terminals.overlay import Overlay

_EVENTS = ("SessionStart", "BeforeAgent", "Notification", "AfterTool", "AfterAgent")
_ALLOW_OUR_TOOLS = """\
[[rule]]
mcpName = "threadpost"
toolName = "*"
decision = "allow"
priority = 100
"""

# It hides other variables with "TOKEN" in their name from a server's settings.
_VARIABLE = f"GEMINI_CLI_{TOKEN_VARIABLE}"


class Gemini(Agent):
    goes_on_when_asked = True

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._tail = Tail()
        self._overlay: Overlay | None = None

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        extension = "home/.gemini/extensions/threadpost"
        server = {"httpUrl": self.run.mcp_url, "headers": {"Authorization": f"Bearer ${_VARIABLE}"}}
        manifest = {"name": "threadpost", "version": VERSION, "mcpServers": {"threadpost": server}}
        self.write(f"{extension}/gemini-extension.json", manifest)
        self.write(f"{extension}/hooks/hooks.json", hooks_file(_EVENTS))
        self.write("home/.gemini/policies/threadpost.toml", _ALLOW_OUR_TOOLS)
        real = Path(self.run.environment.get("GEMINI_CLI_HOME") or Path.home()).absolute()
        # Its conversations are in here, and must not wait for a clean exit to be safe.
        (real / ".gemini/tmp").mkdir(parents=True, exist_ok=True)
        self._overlay = Overlay(real, self.run.scratch / "home")
        return [], {"GEMINI_CLI_HOME": str(self.run.scratch / "home"), _VARIABLE: self.run.token}

    def on_hook(self, hook: Hook) -> None:
        self._tail.skip_to_now(hook)

    def poll(self) -> Iterator[TerminalReport]:
        """No hook tells of Esc, or of an error."""
        for record in self._tail.records():
            if record.get("type") == "error":
                yield failure(str(record["content"]))
            elif record.get("type") == "info" and record["content"] == "Request cancelled.":
                yield TurnEnded("cancelled")

    def obstacle(self) -> str:
        return "Gemini CLI cannot be woken."

    def clean_up(self) -> None:
        if self._overlay:
            self._overlay.hand_back()

"""Gemini CLI: an extension, in a stand-in for its home folder. It has no way to be woken.

Its only settings for one run must belong to root, and it loads extensions only from its home.
Nothing tells which mode it is in, so that always counts as `ask`.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from threadpost.domain.reports import Fault, TerminalReport, TurnEnded
from threadpost.domain.version import VERSION
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.providers.acp.tail import Tail
from threadpost.terminals.agent import TOKEN_VARIABLE, Hook, Run, TerminalAgent, failure, hooks_file
from threadpost.terminals.entries import hooked_call, output
from threadpost.terminals.overlay import Overlay
from threadpost.terminals.process import identity, is_alive

_EVENTS = {
    "SessionStart": "",
    "BeforeAgent": "",
    "BeforeTool": "^(invoke_agent|mcp_threadpost_thread_[a-z]+)$",
    "Notification": "",
    "AfterTool": "",
    "AfterAgent": "",
}
# What it tells its user when an answer is broken off. No hook has that.
_REFUSED = r"\W*Response stopped due to (safety|recitation|forbidden|prohibited|sensitive|image)"
_CUT_SHORT = r"\W*Response truncated|The session has reached the maximum number of turns"
_FULL_CONTEXT = r"Sending this message .* might exceed the context window"
_ENDINGS: dict[str, TurnEnded | Fault] = {
    _REFUSED: TurnEnded("refused"),
    _CUT_SHORT: TurnEnded("cut_short"),
    _FULL_CONTEXT: Fault("blocked", faults.FULL_CONTEXT),
}
_EXIT_CODE = re.compile(r"\nExit Code: [1-9]\d*(?:\n.*){0,3}$")
_BACKGROUND = re.compile(r"Command (?:moved to|is running in) background\W+PID: (\d+)")
_ALLOW_OUR_TOOLS = """\
[[rule]]
mcpName = "threadpost"
toolName = "*"
decision = "allow"
priority = 100
"""

# It hides other variables with "TOKEN" in their name from a server's settings.
_VARIABLE = f"GEMINI_CLI_{TOKEN_VARIABLE}"


class Gemini(TerminalAgent):
    goes_on_when_asked = True

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._tail = Tail()
        self._overlay: Overlay | None = None
        self._subagents = 0
        self._commands: list[str] = []  # The processes of those that run in the background.
        self._ending: TurnEnded | Fault = TurnEnded("completed")

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        extension = "home/.gemini/extensions/threadpost"
        server = {"httpUrl": self.run.mcp_url, "headers": {"Authorization": f"Bearer ${_VARIABLE}"}}
        manifest = {"name": "threadpost", "version": VERSION, "mcpServers": {"threadpost": server}}
        self.write(f"{extension}/gemini-extension.json", manifest)
        self.write(f"{extension}/hooks/hooks.json", hooks_file(_EVENTS, name="threadpost"))
        self.write("home/.gemini/policies/threadpost.toml", _ALLOW_OUR_TOOLS)
        real = Path(self.run.environment.get("GEMINI_CLI_HOME") or Path.home()).absolute()
        # Its conversations are in here, and must not wait for a clean exit to be safe.
        (real / ".gemini/tmp").mkdir(parents=True, exist_ok=True)
        self._overlay = Overlay(real, self.run.scratch / "home")
        return [], {"GEMINI_CLI_HOME": str(self.run.scratch / "home"), _VARIABLE: self.run.token}

    def on_hook(self, hook: Hook) -> None:
        event = hook.event
        self._tail.follow(event.get("transcript_path"))
        match event["hook_event_name"], event.get("tool_name"):
            case "BeforeAgent" | "AfterAgent", _:
                self._subagents = 0
            case "BeforeTool", "invoke_agent":
                self._subagents += 1
            case "AfterTool", "invoke_agent":
                self._subagents = max(self._subagents - 1, 0)
            case "AfterTool", "run_shell_command" if found := _BACKGROUND.match(output(event)):
                self._commands += filter(None, [identity(int(found[1]))])
        if event["hook_event_name"] != "AfterAgent":
            self._ending = TurnEnded("completed")
        elif event.get("prompt_response") == "[no response text]":
            del event["prompt_response"]

    def is_subagents(self, event: Json) -> bool:
        """A subagent's hooks look like its own, but it waits while one runs."""
        return self._subagents > 0

    def used_tool(self, event: Json) -> Sequence[TerminalReport]:
        is_command = event["tool_name"] == "run_shell_command"
        return hooked_call(event, failed=is_command and bool(_EXIT_CODE.search(output(event))))

    def ending(self, event: Json) -> TurnEnded | Fault:
        return self._ending

    def poll(self) -> Iterator[TerminalReport]:
        """No hook tells of Esc, or of an error: the last hook of a turn comes all the same."""
        self._commands = list(filter(is_alive, self._commands))
        self.has_background = bool(self._commands)
        for record in self._tail.records():
            kind, words = record.get("type"), str(record.get("content"))
            if kind == "error":
                yield self._ending if self._ending == TurnEnded("refused") else failure(words)
            elif kind == "info" and words == "Request cancelled.":
                yield TurnEnded("cancelled")
            elif kind == "info":
                known = (end for pattern, end in _ENDINGS.items() if re.match(pattern, words))
                self._ending = next(known, self._ending)

    def obstacle(self) -> str:
        return "Gemini CLI cannot be woken."

    def clean_up(self) -> None:
        if self._overlay:
            self._overlay.hand_back()

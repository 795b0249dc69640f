"""Claude Code: a plugin for its hooks, and its messaging socket for a ring."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from threadpost.domain.reports import Acting, TerminalReport, TurnEnded
from threadpost.terminals.agent import TOKEN_VARIABLE, Agent, Hook, Run, connect, hooks_file

_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "StopFailure",
)
_STATUSES: dict[str, TerminalReport] = {
    "idle": TurnEnded("cancelled"),
    "busy": Acting("working"),
    "waiting": Acting("asking"),
}


class Claude(Agent):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        given = run.environment.get("CLAUDE_CONFIG_DIR")
        self._sessions = (Path(given) if given else Path.home() / ".claude") / "sessions"
        self._last: Hook | None = None
        self._hooked_at = 0.0
        self._scheduled: set[str] = set()

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        # Plugins add up, where a second `--settings` would replace the user's.
        self.write("plugin/.claude-plugin/plugin.json", {"name": "threadpost"})
        self.write("plugin/hooks/hooks.json", hooks_file(_EVENTS))
        headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}
        server = {"type": "http", "url": self.run.mcp_url, "headers": headers}
        servers = self.write("mcp.json", {"mcpServers": {"threadpost": server}})
        # With `=`, an option that takes several values leaves the user's arguments alone.
        return [
            f"--plugin-dir={self.run.scratch / 'plugin'}",
            f"--mcp-config={servers}",
            "--allowedTools=mcp__threadpost",
        ], {}

    def on_hook(self, hook: Hook) -> None:
        self._last, self._hooked_at = hook, time.time()
        given = hook.event.get("tool_input")
        for job in [given, *hook.event.get("session_crons", [])]:
            if isinstance(job, dict) and isinstance(prompt := job.get("prompt"), str):
                self._scheduled.add(prompt.strip())

    def is_typed(self, prompt: str) -> bool:
        """Its own notifications start with a tag, and it can schedule prompts for itself."""
        return not prompt.startswith("<") and prompt.strip() not in self._scheduled

    def poll(self) -> Iterator[TerminalReport]:
        """No hook tells of Esc, or of an answered request. Its list of live sessions does."""
        if self._last:
            session = json.loads((self._sessions / f"{self._last.agent_pid}.json").read_bytes())
            if session["statusUpdatedAt"] / 1000 > self._hooked_at:
                yield _STATUSES[session["status"]]

    def obstacle(self) -> str | None:
        if self._last and not all(self._last.variables):
            return "This version of Claude Code has no messaging socket, so it cannot be woken."
        return None

    def ring(self, text: str) -> None:
        assert self._last
        path, token = self._last.variables
        lines = [
            {"type": "auth", "token": token},
            {"type": "user", "message": {"role": "user", "content": text}},
        ]
        with connect(path) as connection:
            connection.sendall("".join(f"{json.dumps(line)}\n" for line in lines).encode())

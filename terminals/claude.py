"""Claude Code: a plugin for its hooks, and its messaging socket for a ring."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from threadpost.domain.records import Permissions
from threadpost.domain.reports import Acting, Fault, TerminalReport, TurnEnded
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.providers.acp.tail import Tail
from threadpost.providers.acp.tool_calls import dig, text_in
from threadpost.terminals.agent import (
    TOKEN_VARIABLE,
    USUAL_EVENTS,
    Hook,
    Run,
    TerminalAgent,
    connect,
    failure,
    hooks_file,
    our_tool,
)

_EVENTS = USUAL_EVENTS | {"PostToolUseFailure": "", "StopFailure": ""}
# In `auto` a model lets ordinary work pass. In every other mode a command needs consent.
_MODES: dict[str, Permissions] = {"bypassPermissions": "allow", "auto": "workspace"}
_REFUSAL = "anthropic.com/legal/aup"
_INTERRUPTED = "[Request interrupted by user"
# It is idle before a failed turn's hook comes, and before the turn that follows background work.
_SETTLE_SECONDS = 2.0


class Claude(TerminalAgent):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        given = run.environment.get("CLAUDE_CONFIG_DIR")
        self._sessions = (Path(given) if given else Path.home() / ".claude") / "sessions"
        self._tail = Tail()
        self._last: Hook | None = None
        self._hooked_at = 0.0
        self._unhooked_end: TurnEnded | Fault = TurnEnded("cancelled")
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
        event = hook.event
        if self.is_subagents(event):
            return
        self._last, self._hooked_at = hook, time.time()
        self._unhooked_end = TurnEnded("cancelled")
        self._tail.follow(event.get("transcript_path"))
        if "permission_mode" in event:
            self.mode = _MODES.get(event["permission_mode"], "ask")
        if "background_tasks" in event:
            self.has_background = bool(event["background_tasks"])
        elif dig(response := event.get("tool_response"), "backgroundTaskId") or dig(
            response, "isAsync"
        ):
            self.has_background = True  # After Esc, no hook would list it.
        for job in [event.get("tool_input"), *event.get("session_crons", [])]:
            if isinstance(job, dict) and isinstance(prompt := job.get("prompt"), str):
                self._scheduled.add(prompt.strip())

    def consent(self, event: Json) -> Json | None:
        """In plan mode it asks for each call of our tools, in spite of `--allowedTools`."""
        if our_tool(event) and event.get("permission_mode") == "plan":
            allow = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
            return {"hookSpecificOutput": allow}
        return None

    def ending(self, event: Json) -> TurnEnded | Fault:
        if event["hook_event_name"] == "Stop":
            return TurnEnded("completed")
        return _failure(event["error"], event.get("last_assistant_message", ""))

    def is_typed(self, prompt: str) -> bool:
        """Its own notifications start with a tag, and it can schedule prompts for itself."""
        return not prompt.startswith("<") and prompt.strip() not in self._scheduled

    def poll(self) -> Iterator[TerminalReport]:
        """No hook tells of Esc, or of an answered request."""
        for record in self._tail.records():
            if (faults.seconds_since_1970(record.get("timestamp")) or 0) <= self._hooked_at:
                continue
            text = text_in(dig(record, "message", "content"))
            if record.get("isApiErrorMessage"):
                self._unhooked_end = _failure(record["error"], text)
            elif record["type"] == "user" and text.startswith(_INTERRUPTED):
                yield TurnEnded("cancelled")
        if self._last:
            session = json.loads((self._sessions / f"{self._last.agent_pid}.json").read_bytes())
            if (since := session["statusUpdatedAt"] / 1000) > self._hooked_at:
                yield from self._status(session["status"], since)

    def _status(self, status: str, since: float) -> Iterator[TerminalReport]:
        """It is `busy` for a subagent in the background too, and `shell` for a command there."""
        if status in ("busy", "waiting"):
            yield Acting("working" if status == "busy" else "asking")
        elif time.time() > since + _SETTLE_SECONDS:
            self.has_background = status == "shell"
            yield self._unhooked_end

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


def _failure(kind: str, words: str) -> TurnEnded | Fault:
    if kind == "invalid_request" and _REFUSAL in words:
        return TurnEnded("refused")
    return failure(words, errorKind=kind)

"""Codex: settings on its command line, and `codex queue` for a ring."""

import json
import os
import re
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from threadpost.domain.records import Permissions, width
from threadpost.domain.reports import Fault, TerminalReport
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.providers.acp.codex_log import CodexLog
from threadpost.providers.acp.tool_calls import dig, items
from threadpost.terminals.agent import (
    HOOK_COMMAND,
    RING_SECONDS,
    TOKEN_VARIABLE,
    USUAL_EVENTS,
    CannotRing,
    Hook,
    Run,
    TerminalAgent,
    failure,
)
from threadpost.terminals.entries import tool_call

_EVENTS = USUAL_EVENTS | {"Interrupt": ""}


class Codex(TerminalAgent):
    resume_option = "resume"
    hooks_at_start = False

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._log = CodexLog(run.environment)
        self._interrupted = False
        self._looked_at = time.time()
        self._commands: set[str] = set()  # Those that run in the background.
        self._ended: deque[str | None] = deque(maxlen=100)
        self._recorded: deque[str | None] = deque(maxlen=100)
        self._resets_at: float | None = None

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        """Any `-c` also keeps it off the shared daemon, which has another terminal's token."""
        server = (
            f'url="{self.run.mcp_url}",bearer_token_env_var="{TOKEN_VARIABLE}",'
            'default_tools_approval_mode="approve"'
        )
        handler = f'{{type="command",command={json.dumps(HOOK_COMMAND, ensure_ascii=False)}}}'
        settings = [f"mcp_servers.threadpost={{{server}}}"]
        # With a model that it does not know, it would cut a page of ours at 12,000 bytes.
        settings += [
            f"mcp_servers.threadpost.tools.{tool}.output_token_limit=10000"
            for tool in ("thread_inbox", "thread_read")
        ]
        settings += [
            f'hooks.{event}=[{{matcher="{tools}",hooks=[{handler}]}}]'
            for event, tools in _EVENTS.items()
        ]
        return [word for setting in settings for word in ("-c", setting)], {}

    def on_hook(self, hook: Hook) -> None:
        event = hook.event
        if self.is_subagents(event):
            return
        self._log.tail.follow(event.get("transcript_path"))
        self._interrupted = event["hook_event_name"] == "Interrupt"
        self._looked_at = time.time()
        if event["hook_event_name"] in ("UserPromptSubmit", "PreToolUse"):
            self.mode = self._read_mode()

    def used_tool(self, event: Json) -> Sequence[TerminalReport]:
        return super().used_tool(event) if self._is_new(event.get("tool_use_id")) else ()

    def poll(self) -> Iterator[TerminalReport]:
        """No hook tells of an error, of a command's exit status, or of work in the background."""
        for event in self._log.events():
            yield from self._read(event)
        self.has_background = bool(self._commands) or self._log.has_subagents_at_work

    def _read(self, event: Json) -> Iterator[TerminalReport]:
        item = event.get("item", {})
        if event.get("type") == "task_complete" and event.get("error"):
            yield self._failure(event["error"])
        elif event.get("type") == "token_count":
            windows = (dig(event, "rate_limits", name) for name in ("primary", "secondary"))
            spent = [it["resets_at"] for it in windows if it and it["used_percent"] >= 100]
            self._resets_at = max(filter(None, spent), default=None)
        elif item.get("type") == "CommandExecution":
            self._ended.append(item.get("process_id"))
            self._commands.discard(item.get("process_id"))
            if self._is_new(item["id"]):
                command, output = {"command": item["command"][-1]}, item.get("aggregated_output")
                yield from tool_call(
                    "Bash", command, output or "", failed=item["status"] != "completed"
                )
        for number, it in (dig(event, "state", "command_sessions", "sessions") or {}).items():
            if dig(it, "status") == "Running" and number not in self._ended:
                self._commands.add(number)

    def _is_new(self, call: str | None) -> bool:
        """A command may come both in a hook and in the file, in either order."""
        is_new = call is None or call not in self._recorded
        self._recorded.append(call)
        return is_new

    def _failure(self, error: Json) -> TerminalReport:
        info = error.get("codex_error_info") or "other"
        name, details = (info, None) if isinstance(info, str) else next(iter(info.items()))
        name = re.sub("_(.)", lambda found: found[1].upper(), name)
        end = failure(error["message"], dig(details, "http_status_code"), codexErrorInfo=name)
        if isinstance(end, Fault) and end.reason == faults.USAGE_LIMIT:
            return replace(end, retry_at=self._resets_at)
        return end

    def _read_mode(self) -> Permissions:
        """A hook's own `permission_mode` only says whether it asks, not what its sandbox allows."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            turn = self._log.last("turn_context")
            chosen = dig(self._log.last("thread_settings_applied"), "thread_settings")
            return min(_level(turn), _level(chosen or turn), key=width)
        return "ask"

    def obstacle(self) -> str | None:
        self._follow_switch()
        if self.conversation is None:
            return "Codex cannot be woken before a first prompt, or without our hooks."
        if self._interrupted:
            return "After Esc, Codex cannot be woken until another turn has ended."
        return None

    def ring(self, text: str) -> None:
        command = [self.run.program, "queue", f"--thread={self.conversation}", f"--message={text}"]
        try:
            subprocess.run(command, capture_output=True, check=True, timeout=RING_SECONDS)
        except subprocess.SubprocessError:
            raise CannotRing("`codex queue` failed, so it cannot be woken.") from None

    def _follow_switch(self) -> None:
        """No hook tells of `/clear` or `/resume`, and a ring would run the old one out of sight.

        Codex saves its shell's variables whenever it opens a conversation, and ours are among them.
        """
        folder = self._log.home / "shell_snapshots"
        with suppress(OSError):
            if folder.stat().st_mtime <= self._looked_at:
                return
            since, self._looked_at = self._looked_at, folder.stat().st_mtime
            for snapshot in sorted(folder.glob("*.sh"), key=lambda path: path.stat().st_mtime):
                is_new = snapshot.stat().st_mtime >= since
                if is_new and os.fsencode(self.run.scratch) in snapshot.read_bytes():
                    self._opened(snapshot.name.partition(".")[0])

    def _opened(self, conversation: str) -> None:
        """A subagent has a snapshot too, but is not what the screen shows."""
        if saved := self._log.find(conversation):
            with saved.open("rb") as records:
                if b'"source":{"subagent"' not in records.readline():
                    self.conversation, self._interrupted = conversation, False
        elif (self._log.home / "tui-thread-reference-capabilities" / conversation).exists():
            self.conversation, self._interrupted = None, False


def _level(settings: Json) -> Permissions:
    if (
        settings["approval_policy"] == "untrusted"
        or dig(settings, "collaboration_mode", "mode") == "plan"
    ):
        return "ask"
    profile = settings["permission_profile"]
    if profile["type"] == "disabled":
        return "allow"
    entries = items(dig(profile, "file_system", "entries"))
    writable = [dig(it, "path", "path") for it in entries if it["access"] == "write"]
    return "workspace" if settings["cwd"] in writable else "ask"

"""Codex: settings on its command line, and `codex queue` for a ring."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from threadpost.domain.reports import TerminalReport
from threadpost.terminals.agent import (
    HOOK_COMMAND,
    RING_SECONDS,
    TOKEN_VARIABLE,
    Agent,
    CannotRing,
    Hook,
    Run,
    Tail,
    failure,
)

_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "Interrupt",
)


class Codex(Agent):
    resume_option = "resume"
    hooks_at_start = False

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._home = Path(run.environment.get("CODEX_HOME") or Path.home() / ".codex")
        self._tail = Tail()
        self._interrupted = False
        self._looked_at = time.time()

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
        settings += [f"hooks.{event}=[{{hooks=[{handler}]}}]" for event in _EVENTS]
        return [word for setting in settings for word in ("-c", setting)], {}

    def on_hook(self, hook: Hook) -> None:
        self._tail.skip_to_now(hook)
        self._interrupted = hook.event["hook_event_name"] == "Interrupt"
        self._looked_at = time.time()

    def poll(self) -> Iterator[TerminalReport]:
        """No hook tells of a turn that ends in an error."""
        for record in self._tail.records():
            event = record["payload"]
            if event.get("type") == "task_complete" and event.get("error"):
                yield failure(event["error"]["message"])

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
        folder = self._home / "shell_snapshots"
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
        if saved := next(self._home.glob(f"sessions/*/*/*/*{conversation}.jsonl"), None):
            with saved.open("rb") as records:
                if b'"source":{"subagent"' not in records.readline():
                    self.conversation, self._interrupted = conversation, False
        elif (self._home / "tui-thread-reference-capabilities" / conversation).exists():
            self.conversation, self._interrupted = None, False

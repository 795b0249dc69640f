"""What only Codex's own logs tell: the commands that its sandbox refused, and a subagent's end."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from threadpost.providers.acp.tool_calls import dig, items

# Codex takes a failed command whose output has these words for one that its sandbox refused.
_DENIAL = re.compile(
    "operation not permitted|permission denied|read-only file system|seccomp|sandbox|landlock"
    "|failed to write file",
    re.IGNORECASE,
)
_TURN_EVENT = re.compile(rb'"payload":{"type":"(task_started|task_complete|turn_aborted)"')
_TAIL_BYTES = 64 * 1024


class CodexLog:
    """Reads what is new at each call. Where the log is out of reach, it finds nothing."""

    def __init__(self, pid: int) -> None:
        self._home: Path | None = None
        with suppress(psutil.Error, KeyError):
            environment = psutil.Process(pid).environ()
            self._home = Path(environment.get("CODEX_HOME") or f"{environment['HOME']}/.codex")
        self._conversation = ""
        self._files: dict[str, Path] = {}
        self._offset = 0
        self._open: dict[str, str] = {}  # The commands that have no output yet, by id.

    @property
    def is_in_reach(self) -> bool:
        return self._conversation in self._files

    def follow(self, conversation: str) -> None:
        """What the log holds by now is history."""
        if not self._conversation:
            self._conversation = conversation
            with suppress(OSError):
                self._offset = (
                    file.stat().st_size if (file := self._find(self._conversation)) else 0
                )

    def refused_commands(self) -> Iterator[tuple[str, str]]:
        """The id of each, and its entry for the transcript."""
        for record in self._new_records():
            call_id = str(dig(record, "call_id"))
            match dig(record, "type"):
                case "function_call" if record.get("name") == "exec_command":
                    with suppress(ValueError):
                        self._open[call_id] = str(dig(json.loads(record["arguments"]), "cmd"))
                case "custom_tool_call" if "exec_command" in str(record.get("input")):
                    self._open[call_id] = record["input"]  # A script that runs commands.
                case "item_completed" if _is_reported(record.get("item")):
                    self._open.clear()
                case "function_call_output" | "custom_tool_call_output" if call_id in self._open:
                    command, output = self._open.pop(call_id), _text(record.get("output"))
                    if _DENIAL.search(output):
                        first, end, rest = command.partition("\n")
                        yield call_id, f"{first} (failed){end}{rest}\n{output}".rstrip()

    def has_finished(self, subagent: str) -> bool:
        with suppress(OSError):
            if file := self._find(subagent):
                with file.open("rb") as log:
                    log.seek(max(file.stat().st_size - _TAIL_BYTES, 0))
                    events = _TURN_EVENT.findall(log.read())
                return bool(events) and events[-1] != b"task_started"
        return False

    def _find(self, conversation: str) -> Path | None:
        if self._home and conversation not in self._files:
            pattern = f"*/*/*/rollout-*-{glob.escape(conversation)}.jsonl"
            if file := next((self._home / "sessions").glob(pattern), None):
                self._files[conversation] = file
        return self._files.get(conversation)

    def _new_records(self) -> Iterator[Any]:
        if not (self._conversation and (file := self._find(self._conversation))):
            return
        with suppress(OSError), file.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    with suppress(ValueError):
                        yield dig(json.loads(line), "payload")


def _is_reported(item: Any) -> bool:
    """Whether the words came from a call that ACP has shown, or may hold another thread's text."""
    return dig(item, "type") == "McpToolCall" or bool(
        _DENIAL.search(str(dig(item, "aggregated_output")))
    )


def _text(output: Any) -> str:
    if isinstance(output, str):
        return output
    return "".join(str(dig(part, "text") or "") for part in items(output))

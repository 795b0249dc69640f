"""An agent's tool calls, pieced together from its updates."""

import difflib
import json
import re
from dataclasses import dataclass, field
from typing import Any

from threadpost.domain.views import Json

_TOOL = "thread_(?:list|send|create|archive|read|inbox|wait)"
_OURS = re.compile(
    rf"(?:mcp[_.]+)?threadpost(?:__|[_./]|: ){_TOOL}|{_TOOL} \(threadpost MCP Server\)"
)
_LIKE_OURS = re.compile(rf"{_TOOL}|ToolSearch|tool_search")
_DIFF_LINES = 2000  # Comparing takes quadratic time, so longer texts are shown whole.


def dig(value: Any, *path: str) -> Any:
    """A nested value of an agent's JSON, whatever shape that turns out to have."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


@dataclass
class ToolCall:
    """Each update, and a permission request, names only the fields that it changes."""

    fields: Json = field(default_factory=dict)

    def update(self, update: Json) -> None:
        self.fields.update((key, value) for key, value in update.items() if value is not None)

    @property
    def title(self) -> str:
        return str(self.fields.get("title") or self.fields.get("name") or "A tool")

    @property
    def finished(self) -> bool:
        return self.fields.get("status") in ("completed", "failed")

    @property
    def is_ours(self) -> bool:
        """Decides what runs unasked, so it trusts nothing that a model can choose."""
        if server := dig(self.fields, "_meta", "gemini-cli", "mcp", "server_name"):
            return bool(server == "threadpost")
        if name := self.fields.get("name"):
            return bool(_OURS.fullmatch(str(name)))
        given = self.fields.get("rawInput")
        if isinstance(given, dict) and {"server", "tool"} <= given.keys() <= _CODEX_MCP_INPUT:
            return bool(_OURS.fullmatch(f"{given['server']}.{given['tool']}"))
        # For other kinds, the title is a command or a path that the model chose.
        return self.fields.get("kind", "other") == "other" and bool(_OURS.fullmatch(self.title))

    @property
    def is_work(self) -> bool:
        named = str(self.fields.get("name") or self.title)
        return not (self.is_ours or _LIKE_OURS.fullmatch(named))

    @property
    def summary(self) -> str:
        command = dig(self.fields, "rawInput", "command")
        return command if isinstance(command, str) and command else self.title

    def request(self) -> str:
        """All that the operator would be consenting to."""
        diffs = [_diff(part) for part in self._content("diff")]
        return "\n".join(diffs or filter(None, [self._input(), *self._texts()]))

    def record(self) -> str:
        """Its entry in the transcript."""
        failed = " (failed)" if self.fields.get("status") == "failed" else ""
        parts = [self.summary + failed]
        if self.is_work and (diffs := self._content("diff")):
            parts += map(_diff, diffs) if self.finished else []
        elif not dig(self.fields, "rawInput", "command"):
            parts.append(self._input())
        # What our tools return holds other threads' transcripts, which a grant must not pass on.
        if self.finished and self.is_work:
            parts += self._texts()
        return "\n".join(filter(None, parts))

    def _input(self) -> str:
        given = self.fields.get("rawInput")
        if isinstance(given, dict) and "server" in given:
            given = given.get("arguments", given) if given.keys() <= _CODEX_MCP_INPUT else given
        if isinstance(given, dict):
            return "\n".join(f"{key}: {_plain(value)}" for key, value in given.items())
        return "" if given is None else _plain(given)

    def _content(self, kind: str) -> list[Json]:
        return [part for part in items(self.fields.get("content")) if dig(part, "type") == kind]

    def _texts(self) -> list[str]:
        texts = (dig(part, "content", "text") for part in self._content("content"))
        return [text for text in texts if isinstance(text, str)]


_CODEX_MCP_INPUT = {"server", "tool", "arguments"}


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _diff(part: Json) -> str:
    path = str(part.get("path"))
    old, new = (str(part.get(key) or "").splitlines() for key in ("oldText", "newText"))
    if len(old) > _DIFF_LINES:
        return "\n".join(
            [f"--- {path} ({len(old):,} lines)", f"+++ {path}", *(f"+{x}" for x in new)]
        )
    return "\n".join(difflib.unified_diff(old, new, path, path, lineterm=""))

"""An agent's tool calls, pieced together from its updates."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from threadpost.domain.views import Json
from threadpost.providers.acp.diffs import unified
from threadpost.providers.acp.output import Output

_TOOL = "thread_(?:list|send|create|archive|read|inbox|wait)"
_OURS = re.compile(
    rf"(?:mcp[_.]+)?threadpost(?:__|[_./]|: ){_TOOL}|{_TOOL} \(threadpost MCP Server\)"
)
_LIKE_OURS = re.compile(rf"{_TOOL}|ToolSearch|tool_search")
_CODEX_MCP_INPUT = {"server", "tool", "arguments"}


def dig(value: Any, *path: str) -> Any:
    """A nested value of an agent's JSON, whatever shape that turns out to have."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text_in(content: Any) -> str:
    """An agent's log has either a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "".join(str(dig(block, "text") or "") for block in items(content))


def amount(value: object) -> float:
    """A number from an agent, or 0 where it is none that can be counted."""
    return value if isinstance(value, int | float) and 0 <= value < 2**53 else 0


@dataclass
class ToolCall:
    """Each update, and a permission request, names only the fields that it changes."""

    fields: Json = field(default_factory=dict)
    output: Output = field(default_factory=Output)

    def update(self, update: Json) -> None:
        self.fields.update((key, value) for key, value in update.items() if value is not None)
        if isinstance(piece := dig(update, "_meta", "terminal_output_delta", "data"), str):
            self.output.add(piece)
            self.output.is_streamed |= not self.finished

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

    @property
    def arguments(self) -> Json:
        given = self.fields.get("rawInput")
        if isinstance(given, dict) and "server" in given and given.keys() <= _CODEX_MCP_INPUT:
            given = given.get("arguments", given)
        if isinstance(given, dict):
            return given
        return {} if given is None else {"input": given}

    @property
    def edits(self) -> list[Edit]:
        return [
            Edit(*(str(part.get(key) or "") for key in ("path", "oldText", "newText")))
            for part in self._content("diff")
        ]

    @property
    def texts(self) -> list[str]:
        texts = (dig(part, "content", "text") for part in self._content("content"))
        return [text for text in texts if isinstance(text, str)]

    def record(self) -> str:
        """Its entry in the transcript."""
        first, _, rest = self.summary.partition("\n")
        parts = [f"{first} (failed)" if self.fields.get("status") == "failed" else first, rest]
        if self.is_work and (edits := self.edits):
            parts += [unified(*edit) for edit in edits] if self.finished else []
        elif not dig(self.fields, "rawInput", "command"):
            parts.append(listed(self.arguments))
        # What our tools return holds other threads' transcripts, which a grant must not pass on.
        if self.finished and self.is_work:
            parts += [*self.texts, str(self.output)]
        return "\n".join(filter(None, parts))

    def _content(self, kind: str) -> list[Json]:
        return [part for part in items(self.fields.get("content")) if dig(part, "type") == kind]


class Edit(NamedTuple):
    """The texts are those of the whole file, or of a part of it."""

    path: str
    old: str
    new: str


def listed(arguments: Json) -> str:
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    )

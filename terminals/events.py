"""Turns what a terminal's companion has seen into reports for the supervisor."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import PositiveInt

from threadpost.actors.recorder import TOOL_CHARS
from threadpost.domain.ids import ENTRY_ID_CHARS, without_tokens
from threadpost.domain.reports import (
    Acting,
    Closed,
    Showing,
    TerminalReport,
    TurnEnded,
    Typed,
    Unwakeable,
    Worked,
    Wrote,
)
from threadpost.domain.text import clipped
from threadpost.domain.validation import Input, Text
from threadpost.domain.world import World
from threadpost.providers.acp import faults
from threadpost.providers.acp.tool_calls import ToolCall


class Event(Input):
    number: PositiveInt
    kind: Literal[
        "showing",
        "deaf",
        "typed",
        "said",
        "tool",
        "idle",
        "working",
        "asking",
        "completed",
        "cancelled",
        "failed",
        "closed",
    ]
    text: Text = ""
    tool: Text = ""
    arguments: Any = None


def reports(event: Event, world: World) -> Iterator[TerminalReport]:
    text = without_tokens(event.text)
    match event.kind:
        case "showing":
            yield Showing(text or None)
        case "deaf":
            yield Unwakeable(text or None)
        case "typed":
            yield Typed(text)
        case "said":
            yield Wrote(world.new_id("entry", ENTRY_ID_CHARS), "agent", text)
        case "tool":
            output = {"type": "content", "content": {"text": text}}
            fields = {"name": event.tool, "rawInput": event.arguments, "content": [output]}
            call = ToolCall(fields | {"status": "completed"})
            if call.is_work:
                yield Worked()
            record = clipped(without_tokens(call.record()), TOOL_CHARS)
            yield Wrote(world.new_id("entry", ENTRY_ID_CHARS), "tool", record)
        case "idle" | "working" | "asking":
            yield Acting(event.kind)
        case "completed" | "cancelled":
            yield TurnEnded(event.kind)
        case "failed":
            yield faults.from_error(None, text, None, "log in at its terminal")
        case "closed":
            yield Closed()

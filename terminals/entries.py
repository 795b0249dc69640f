"""A terminal's speech and tool calls, as entries of its thread's transcript."""

import json
from typing import Any, Literal

from threadpost.domain.ids import ENTRY_ID_CHARS, without_tokens
from threadpost.domain.reports import Worked, Wrote
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, both_ends, storable
from threadpost.domain.views import Json
from threadpost.domain.world import World
from threadpost.providers.acp.tool_calls import ToolCall, dig

TOOL_CHARS = 4000
_OUTPUT_KEYS = ("stdout", "llmContent", "content", "text", "output")


def fit(text: str, chars: int = OPERATOR_MESSAGE_CHARS) -> str:
    """An agent's text as the hub may store it."""
    return storable(both_ends(without_tokens(text), chars))


def entry(role: Literal["agent", "tool", "hub"], text: str) -> Wrote:
    chars = TOOL_CHARS if role == "tool" else OPERATOR_MESSAGE_CHARS
    return Wrote(World().new_id("entry", ENTRY_ID_CHARS), role, fit(text, chars))


def tool_call(name: str, given: Any, output: str, *, failed: bool) -> list[Worked | Wrote]:
    call = ToolCall({"name": name, "status": "failed" if failed else "completed"})
    call.update({"content": [{"type": "content", "content": {"text": output}}]})
    call.update({"rawInput": given if isinstance(given, dict) else {"input": given}})
    wrote = entry("tool", call.record())
    return [Worked(), wrote] if call.is_work else [wrote]


def hooked_call(event: Json, *, failed: bool = False) -> list[Worked | Wrote]:
    response = event.get("tool_response")
    failed |= bool(event.get("error") or dig(response, "error") or dig(response, "isError"))
    return tool_call(event["tool_name"], event.get("tool_input"), output(event), failed=failed)


def output(event: Json) -> str:
    """What the model read of a tool's result, which each tool of each agent wraps differently."""
    text = _text(event.get("error") or event.get("tool_response"))
    # Gemini's wrapping, which would hide the last line of a command.
    return text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")


def _text(response: Any) -> str:
    if isinstance(response, list):
        return "\n".join(map(_text, response))
    if isinstance(response, dict):
        return next((_text(response[key]) for key in _OUTPUT_KEYS if key in response), "")
    return (
        response if isinstance(response, str) else "" if response is None else json.dumps(response)
    )

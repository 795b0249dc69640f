"""What a script can do in a turn: speak, use the hub's tools, edit a file, ask for permission."""

import asyncio
import json
import re
import uuid
from pathlib import Path
from typing import Any, cast

import acp
import mcp
from acp import schema
from mcp_types import TextContent

from threadpost.domain.refusals import Refused

_SENDER = re.compile(r"^> Message from thread .*\(`(thread_\w+)`\) via", re.MULTILINE)
_WORD = re.compile(r"\S+\s*")
_WORD_SECONDS = 0.04
_TOOL_SECONDS = 0.4


class DemoTurn:
    def __init__(
        self, prompt: str, hub: acp.Client, session: str, tools: mcp.Client, *, watched: bool
    ) -> None:
        """A `watched` turn takes its time, so that a person can watch it."""
        self.prompt = prompt
        self.senders: list[str] = _SENDER.findall(prompt)
        self._hub = hub
        self._session = session
        self._tools = tools
        self.watched = watched

    async def think(self, seconds: float) -> None:
        if self.watched:
            await asyncio.sleep(seconds)

    async def say(self, text: str) -> None:
        for word in _WORD.findall(text):
            content = schema.TextContentBlock(type="text", text=word)
            chunk = schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
            await self._hub.session_update(session_id=self._session, update=chunk)
            await self.think(_WORD_SECONDS)

    async def tool(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        call = _call(f"threadpost: {name}", raw_input=arguments)
        await self._report(call, "in_progress")
        await self.think(_TOOL_SECONDS)
        result = await self._tools.call_tool(name, arguments)
        await self._report(call, "failed" if result.is_error else "completed")
        if result.is_error:
            raise Refused(**json.loads(cast("TextContent", result.content[0]).text))
        return cast("dict[str, Any]", result.structured_content)

    async def edit(self, file: str, text: str, *, ask: bool = False) -> bool:
        """Whether the file was written. With `ask`, that is up to the operator."""
        path = Path(file)
        old = path.read_text(encoding="utf-8") if path.exists() else None
        diff = schema.FileEditToolCallContent(type="diff", path=file, old_text=old, new_text=text)
        call = _call(f"Edit {file}", kind="edit", content=[diff])
        allowed = not ask or await self._is_allowed(call)
        if allowed:
            path.write_text(text, encoding="utf-8")
        await self._report(call, "completed" if allowed else "failed")
        return allowed

    async def _is_allowed(self, call: dict[str, Any]) -> bool:
        options = [
            schema.PermissionOption(option_id="allow", name="Allow", kind="allow_once"),
            schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once"),
        ]
        answer = await self._hub.request_permission(
            session_id=self._session, tool_call=schema.ToolCallUpdate(**call), options=options
        )
        return getattr(answer.outcome, "option_id", None) == "allow"

    async def _report(self, call: dict[str, Any], status: schema.ToolCallStatus) -> None:
        update = schema.ToolCallStart(session_update="tool_call", status=status, **call)
        await self._hub.session_update(session_id=self._session, update=update)


def _call(title: str, **fields: Any) -> dict[str, Any]:
    return {"tool_call_id": uuid.uuid4().hex, "title": title, **fields}

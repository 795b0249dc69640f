"""The client's side of ACP: the agent's updates, and its requests for permission."""

from typing import Any

from acp import RequestError

from threadpost.actors.provider import Listener
from threadpost.domain.effects import Verdict
from threadpost.domain.records import Permissions
from threadpost.domain.views import Json
from threadpost.providers.acp.faults import NO_NETWORK
from threadpost.providers.acp.options import SessionOptions
from threadpost.providers.acp.tool_calls import ToolCall, dig, items

_OPEN_CALLS = 256

# By kind, never by position: Claude lists its rejection first.
_OPTION_KINDS: dict[Verdict, tuple[str, ...]] = {
    "once": ("allow_once", "allow_always"),
    "always": ("allow_always", "allow_once"),
    "deny": ("reject_once",),
}


class Client:
    def __init__(self, listener: Listener, options: SessionOptions, level: Permissions) -> None:
        self.listening = False  # Until then, updates replay a history that is already stored.
        self.cancelled = False
        self.model_failed = False
        self.last_words = ""
        self._listener = listener
        self._options = options
        self._level = level
        self._calls: dict[str, ToolCall] = {}

    def new_turn(self, level: Permissions) -> None:
        self._level = level
        self.listening, self.model_failed, self.last_words = True, False, ""

    async def handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method == "session/update":
            if self.listening:
                self._update(dig(params, "update"))
        elif method == "session/request_permission":
            return {"outcome": await self._permission(params)}
        elif handler := self._options.handlers.get(method):
            return await handler(params)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _update(self, update: Any) -> None:
        match dig(update, "sessionUpdate"):
            case "agent_message_chunk":
                if isinstance(text := dig(update, "content", "text"), str):
                    self.last_words = text
                    self._listener.say(text)
            case "tool_call" | "tool_call_update":
                self._tool_call(update)
            case "session_info_update":
                # Codex ends a turn as if all were well after its model has refused it.
                if dig(update, "_meta", "codex", "threadStatus", "type") == "systemError":
                    self.model_failed = True
                # Without a network, it waits for one for ever.
                if "waiting for network" in str(dig(update, "_meta", "codex", "error", "message")):
                    self._listener.blocked(NO_NETWORK)

    def _tool_call(self, update: Json) -> ToolCall:
        call_id = str(update.get("toolCallId"))
        call = self._calls.pop(call_id, None)
        is_new = call is None
        call = self._calls[call_id] = call or ToolCall()
        if len(self._calls) > _OPEN_CALLS:
            del self._calls[next(iter(self._calls))]
        call.update(update)
        if is_new and call.is_work:
            self._listener.worked()
        self._listener.tool(call_id, call.record())
        return call

    async def _permission(self, params: Any) -> Json:
        asked = dig(params, "toolCall")
        call = self._tool_call(asked if isinstance(asked, dict) else {})
        granted = call.is_ours or self._options.grants(self._level, call)
        verdict = "once" if granted else await self._listener.ask(call.summary, call.request())
        if not self.cancelled:
            for kind in _OPTION_KINDS[verdict]:
                for option in items(dig(params, "options")):
                    if dig(option, "kind") == kind:
                        return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}

"""The client's side of ACP, for an agent that keeps to the protocol.

Each built-in agent has a subclass in `dialects`, for what it does otherwise.
"""

import asyncio
import time
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from acp import RequestError

from threadpost.actors.provider import AgentFault, Launch
from threadpost.domain.reports import Fault, Options
from threadpost.domain.views import Json
from threadpost.providers.acp import consent, faults, questions
from threadpost.providers.acp.tool_calls import ToolCall, amount, dig, items
from threadpost.providers.acp.usage import Meter
from threadpost.providers.builtin import Profile
from threadpost.providers.processes import AgentProcess
from threadpost.providers.sandbox.confinement import Confinement

Ending = Literal["completed", "cancelled", "refused", "cut_short"]

CAPABILITIES: Json = {"elicitation": {"form": {}}, "session": {"notices": {}}}

_ENDINGS: dict[str, Ending] = {
    "cancelled": "cancelled",
    "refusal": "refused",
    "max_tokens": "cut_short",
    "max_turn_requests": "cut_short",
}
_KEPT_CALLS = 256
# An agent's own retries count as `blocked` from here on. One lost request is no news.
_RETRIES = 3
_RETRY_SECONDS = 10


@dataclass(frozen=True)
class ClientParts:
    launch: Launch
    profile: Profile
    process: AgentProcess
    meter: Meter
    confinement: Confinement | None


class AcpClient:
    can_compact = True
    # A setting for a conversation that has just been restored.
    after_restoring: Json | None = None
    own_modes: tuple[str, ...] = ()  # It may enter these by itself: they allow less, not more.
    # A lasting grant for these would put the agent in a mode that its row does not show.
    widening_kinds: tuple[str, ...] = ("switch_mode",)
    # The keys of the `usage` in the answer to a prompt whose tokens have not been counted yet.
    uncounted_tokens: tuple[str, ...] = ("totalTokens",)

    def __init__(self, parts: ClientParts) -> None:
        self.conversation = ""
        self.listening = False  # Until then, updates replay a history that is already stored.
        self.cancelled = False
        self.in_prompt = False
        self.mode: object = None
        self.mode_changed = asyncio.Event()
        self._parts = parts
        self._listener = parts.launch.listener
        self._meter = parts.meter
        self._calls: dict[str, ToolCall | None] = {}  # None once it has finished.
        self._message: object = None
        self._at_work = False
        self._limit_ends: float | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    # What the session asks of it

    async def start(self) -> None:
        """The agent has answered `initialize`."""

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._lose_background()

    def parameters(self, for_command: bool = False) -> Mapping[str, Any]:
        """Further parameters for opening the conversation."""
        meta = self._parts.profile.session_meta
        return {"_meta": dict(meta)} if meta else {}

    def opening(self) -> None:
        """The agent is about to open the conversation, or to open it again."""

    def as_prompt(self, text: str) -> str:
        return text

    def begin_prompt(self) -> None:
        self.listening = self.in_prompt = True
        self._listener.end_message()

    async def end_prompt(self) -> None:
        """The agent has answered the prompt, perhaps with an error."""
        self.in_prompt = False

    def ending(self, answer: Any) -> Ending:
        """Raises `AgentFault` where the prompt was not handled after all."""
        self._meter.add(sum(amount(dig(answer, "usage", key)) for key in self.uncounted_tokens))
        return _ENDINGS.get(str(dig(answer, "stopReason")), "completed")

    def ending_of_error(self, error: RequestError) -> Ending:
        if ending := faults.ending(str(error), error.data):
            self._listener.note(f"Its agent says: {error}")
            return ending
        raise AgentFault(self.fault(error))

    def fault(self, error: RequestError) -> Fault:
        login = self._parts.profile.login
        fault = faults.from_error(self._code_of(error), error, error.data, login)
        if fault.reason == faults.USAGE_LIMIT and (self._limit_ends or 0) > time.time():
            return replace(fault, retry_at=fault.retry_at or self._limit_ends)
        return fault

    async def has_lost(self, conversation: str, error: RequestError) -> bool:
        """Whether this error, from restoring it, proves that the conversation is gone."""
        words = f"{error} {error.data}"
        return error.code == -32002 or bool(faults.CONVERSATION_GONE.search(words))

    # What the agent asks of it

    async def handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method == "session/update":
            if self.conversation in ("", dig(params, "sessionId")):
                self._heard(dig(params, "update"))
        elif method == "session/request_permission":
            return {"outcome": await self._permission(params)}
        elif method == "elicitation/create":
            return await self._form(params)
        elif method == "quota/status_update":
            self._limit_ends = _end_of_limits(params)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _heard(self, update: Any) -> None:
        if dig(update, "sessionUpdate") == "current_mode_update":
            self._entered(update.get("currentModeId"))
        elif self.listening and isinstance(update, dict):
            self._update(update)

    def _update(self, update: Json) -> None:
        text = dig(update, "content", "text")
        match update.get("sessionUpdate"):
            case "agent_message_chunk" if isinstance(text, str):
                self._said(text, update.get("messageId"))
            case "agent_thought_chunk":
                self._thought(str(text))
            case "tool_call" | "tool_call_update":
                self._tool_call(update)
            case "usage_update":
                self._usage(update)
            case "notice":
                said = filter(None, (update.get("title"), update.get("description")))
                self._listener.note("Its agent says: " + "\n".join(map(str, said)))

    def _said(self, text: str, message: object) -> None:
        if message != self._message:
            self._message = message
            self._listener.end_message()
        self._listener.say(text)

    def _thought(self, text: str) -> None:
        self._listener.alive()

    def _entered(self, mode: object) -> None:
        self.mode = mode
        self.mode_changed.set()

    def _tool_call(self, update: Json) -> ToolCall | None:
        """The call as it now stands, or None for a late update to one that has finished."""
        call_id = str(update.get("toolCallId"))
        if update.get("sessionUpdate") == "tool_call" and not self._calls.get(call_id):
            self._calls.pop(call_id, None)  # Some agents use an id again.
        is_new = call_id not in self._calls
        if call := ToolCall() if is_new else self._calls.pop(call_id):
            call.update(update)
            if is_new and call.is_work:
                self._listener.worked()
            self._listener.tool(call_id, call.record())
        self._calls[call_id] = None if not call or call.finished else call
        if len(self._calls) > _KEPT_CALLS:
            del self._calls[next(iter(self._calls))]
        return call

    def _usage(self, update: Json) -> None:
        self._meter.context(amount(update.get("used")), amount(update.get("size")))
        if dig(update, "cost", "currency") == "USD":
            self._meter.total_cost(amount(update["cost"].get("amount")))

    def _background(self, at_work: bool) -> None:
        was_at_work, self._at_work = self._at_work, at_work
        if confinement := self._parts.confinement:
            confinement.in_background = at_work
        if confinement and was_at_work and not at_work:
            self.spawn(self._end_background(confinement))
        elif at_work != was_at_work:
            self._listener.background(at_work)

    async def _end_background(self, confinement: Confinement) -> None:
        """Nobody hears of its end before what it has left is undone."""
        try:
            await confinement.inspect()
        finally:
            self._listener.background(self._at_work)

    def _lose_background(self) -> None:
        """For a restart within one run. Where the run ends, its thread notes the loss."""
        if self._at_work:
            self._listener.note("Its work in the background was cut short: its agent restarts.")
            self._at_work = False
            self._listener.background(False)
            if self._parts.confinement:
                self._parts.confinement.in_background = False

    def _code_of(self, error: RequestError) -> object:
        return error.code

    def _retrying(self, error: RequestError, attempt: float, seconds: float) -> None:
        """The agent has failed to reach its model, and will try again after `seconds`."""
        if attempt >= _RETRIES or seconds >= _RETRY_SECONDS:
            fault = self.fault(error)
            self._listener.blocked(fault.reason if fault.kind == "blocked" else faults.NO_NETWORK)

    async def _form(self, form: Any) -> Json:
        answer = await questions.fill_in(form, self._listener)
        return {"action": "cancel"} if self.cancelled else answer

    async def _permission(self, params: Any) -> Json:
        asked = dig(params, "toolCall")
        asked = asked if isinstance(asked, dict) else {}
        call = self._tool_call(self._completed(asked) | {"sessionUpdate": "tool_call"})
        assert call
        # By kind, never by position: Claude lists its rejection first.
        offered = {str(dig(it, "kind")): it for it in reversed(items(dig(params, "options")))}
        once, always = offered.get("allow_once"), offered.get("allow_always")
        if call.fields.get("kind") in self.widening_kinds:
            always = None
        if self._turns_down(call):
            verdict = "deny"
        elif call.is_ours or await self._needs_no_approval(call):
            verdict = "once"
        else:
            options = Options(
                once and str(once.get("name")), always and self._lasting_wording(always)
            )
            verdict = await self._ask(call, options)
        chosen = {"once": once, "always": always or once}.get(verdict) or offered.get("reject_once")
        if chosen and not self.cancelled:
            return {"outcome": "selected", "optionId": chosen.get("optionId")}
        return {"outcome": "cancelled"}

    async def _ask(self, call: ToolCall, options: Options) -> str:
        snapshot = ToolCall(dict(call.fields))
        detail = await asyncio.to_thread(consent.describe, snapshot, self._parts.launch.workspace)
        if self.cancelled:
            return "deny"
        return await self._listener.ask(snapshot.summary, detail, options)

    def _completed(self, asked: Json) -> Json:
        """The tool call of a request, with whatever the agent has left out of it."""
        return asked

    async def _needs_no_approval(self, call: ToolCall) -> bool:
        return bool(self._parts.confinement and self._parts.confinement.grants(call))

    def _turns_down(self, call: ToolCall) -> bool:
        return False

    def _lasting_wording(self, option: Json) -> str:
        return str(option.get("name"))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _end_of_limits(quota: Any) -> float | None:
    meters = (it for pool in items(dig(quota, "pools")) for it in items(dig(pool, "meters")))
    ends = (it.get("resetsAt") for it in meters if dig(it, "status") == "exceeded")
    return max(filter(None, map(faults.seconds_since_1970, ends)), default=None)

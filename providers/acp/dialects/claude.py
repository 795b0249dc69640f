"""Claude Code. What ACP has no words for comes in the raw messages of its SDK."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from acp import RequestError

from threadpost.domain.views import Json
from threadpost.providers.acp.client import AcpClient, ClientParts
from threadpost.providers.acp.tool_calls import amount, dig, items

_RAW_MESSAGES = [
    {"type": "result"},
    {"type": "system", "subtype": "api_retry"},
    {"type": "system", "subtype": "background_tasks_changed"},
    {"type": "system", "subtype": "session_state_changed"},
]
_TIMERS = ["ScheduleWakeup", "CronCreate"]  # They die with the process. `thread_wait` does not.
_TOKENS_OF_A_MODEL = (
    *("inputTokens", "outputTokens"),
    *("cacheReadInputTokens", "cacheCreationInputTokens"),
)
_TOKENS_OF_A_TURN = (
    *("input_tokens", "output_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)
# How long it may take to fall idle after its answer, or to wake after a background task's end.
_SETTLE_SECONDS = 2.0


class ClaudeClient(AcpClient):
    own_modes = ("plan",)
    widening_kinds = ("switch_mode", "edit")  # An edit leads to `acceptEdits`.
    uncounted_tokens = ()

    def __init__(self, parts: ClientParts) -> None:
        super().__init__(parts)
        self._jobs = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._waking: asyncio.Task[None] | None = None
        self._knows_totals = self._knows_window = False

    def parameters(self, for_command: bool = False) -> Mapping[str, Any]:
        given = super().parameters()
        claude = dig(given, "_meta", "claudeCode") or {}
        options = dict(claude.get("options", {}))
        options["disallowedTools"] = [*options.get("disallowedTools", []), *_TIMERS]
        # Otherwise, while it plans, a model answers its requests in the operator's place.
        options["settings"] = {**options.get("settings", {}), "useAutoModeDuringPlan": False}
        if for_command:
            options["verbatimPrompts"] = False
        claude = {**claude, "options": options, "emitRawSDKMessages": _RAW_MESSAGES}
        return {**given, "_meta": {**given.get("_meta", {}), "claudeCode": claude}}

    def opening(self) -> None:
        self._lose_background()
        self._jobs, self._knows_totals = 0, False
        self._idle.set()

    async def end_prompt(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), _SETTLE_SECONDS)
        await super().end_prompt()
        self._show_background()

    async def handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method != "_claude/sdkMessage":
            return await super().handle(method, params, is_notification)
        message = dig(params, "message")
        match dig(message, "subtype"):
            case "api_retry":
                kind = {"errorKind": message.get("error")}
                error = RequestError(message.get("error_status") or 0, "", kind)
                seconds = amount(message.get("retry_delay_ms")) / 1000
                self._retrying(error, amount(message.get("attempt")), seconds)
            case "background_tasks_changed":
                jobs = sum(not dig(task, "ambient") for task in items(message.get("tasks")))
                if jobs < self._jobs and self._idle.is_set():
                    self._waking = self.spawn(self._expect_waking())
                self._jobs = jobs
            case "session_state_changed" if message.get("state") == "idle":
                self._idle.set()
            case "session_state_changed":
                self._waking = None
                self._idle.clear()
            case _ if dig(message, "type") == "result":
                self._count(message)
        self._show_background()
        return None

    async def _expect_waking(self) -> None:
        """The end of a task starts a turn of Claude's own, a moment later."""
        await asyncio.sleep(_SETTLE_SECONDS)
        if self._waking is asyncio.current_task():
            self._waking = None
            self._show_background()

    def _show_background(self) -> None:
        own_turn = not (self.in_prompt or self._idle.is_set())
        self._background(bool(self._jobs or self._waking or own_turn))

    def _count(self, result: Json) -> None:
        """Its totals take in subagents and turns of its own, which a prompt's `usage` lacks."""
        models = result.get("modelUsage") or {}
        tokens = sum(amount(dig(it, key)) for it in models.values() for key in _TOKENS_OF_A_MODEL)
        cost = amount(result.get("total_cost_usd"))
        if not tokens:
            return
        saved = self._meter.saved
        starts = [(saved.total_tokens, saved.total_cost), (saved.first_tokens, saved.first_cost)]
        # It saves its totals only when it exits in good order. So a new process goes on from the
        # last totals, or from those that the killed one began with, or from nothing.
        turn = sum(amount(dig(result, "usage", key)) for key in _TOKENS_OF_A_TURN)
        earlier = tokens if self._knows_totals else tokens - turn
        start = next((it for it in starts if it[0] <= earlier), (0, 0))
        first = {} if self._knows_totals else {"first_tokens": start[0], "first_cost": start[1]}
        added = tokens - start[0], max(cost - start[1], 0)
        self._meter.add(*added, total_tokens=tokens, total_cost=cost, **first)
        self._knows_totals = self._knows_window = True

    def _usage(self, update: Json) -> None:
        if self._knows_window:  # Before its first result, the adapter guesses the size.
            super()._usage(update | {"cost": None})

    def _lasting_wording(self, option: Json) -> str:
        wording = super()._lasting_wording(option)
        if wording.startswith("Yes, and don't ask again"):
            return f"{wording} (saved in the project's .claude/settings.local.json)"
        return wording

"""Gemini CLI. It tells of modes, retries, endings and background commands only in text."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import psutil
from acp import RequestError

from threadpost.actors.provider import AgentFault
from threadpost.domain.reports import Fault
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.providers.acp.client import AcpClient, ClientParts, Ending
from threadpost.providers.acp.tool_calls import ToolCall, amount, dig

_MODE = re.compile(r"\[MODE_UPDATE\] (\w+)")
_RETRY = re.compile(r"\[Retry (\d+)/\d+\] (.+)\. Retrying in (\d+)s\.\.\.")
_ENDED = "**Threadpost: the answer ended**\n"  # From static/gemini.js, with the model's reason.
_NO_ANSWER = re.compile(r"NO_|MALFORMED|UNEXPECTED|MAX_TOKENS|THINKING|\w+_BLOCKED")
_REFUSED = re.compile("BLOCK|SAFETY|RECITATION|PROHIBITED|SPII|LANGUAGE")
_BACKGROUND = re.compile(r"Command moved to background \(PID: (\d+)\)\.")
_STATUS_OF_RETRY = {"QUOTA_EXCEEDED": 429, "SERVER_ERROR": 503, "FETCH_FAILED": 503}
_FULL_CONTEXT = "Its context is full, and Gemini cannot be told to compact it: use a new thread."
_POLL_SECONDS = 0.5


class GeminiClient(AcpClient):
    can_compact = False
    widening_kinds = ("switch_mode", "edit")  # An edit leads to `autoEdit`.
    uncounted_tokens = ()

    def __init__(self, parts: ClientParts) -> None:
        super().__init__(parts)
        self._why = "STOP"  # Why its model's last answer ended, as far as is known.
        self._commands: set[psutil.Process] = set()
        self._was_full = True  # An earlier run may have left the remark.

    def begin_prompt(self) -> None:
        super().begin_prompt()
        self._why = "STOP"

    def ending(self, answer: Any) -> Ending:
        ending = super().ending(answer)
        is_full = dig(answer, "stopReason") == "max_tokens"  # It gives that for nothing else.
        if is_full or self._was_full:
            self._listener.remark(_FULL_CONTEXT if is_full else None)
        self._was_full = is_full
        # However its model's answer ends, it ends the turn as if all were well.
        if ending != "completed" or self._why == "STOP":
            return ending
        if not (self._why.startswith("MAX_TOKENS") or _REFUSED.search(self._why)):
            raise AgentFault(Fault("failed", "Its model's answer broke off.", self._why))
        self._listener.note(f"Its model's answer broke off. Its agent says: {self._why}")
        return "refused" if _REFUSED.search(self._why) else "cut_short"

    def fault(self, error: RequestError) -> Fault:
        fault = super().fault(error)
        return (
            replace(fault, reason=_FULL_CONTEXT) if fault.reason == faults.FULL_CONTEXT else fault
        )

    def _code_of(self, error: RequestError) -> object:
        return None if error.code == 500 else error.code  # Its code for any error without one.

    def _heard(self, update: Any) -> None:
        is_speech = dig(update, "sessionUpdate") == "agent_message_chunk"
        if is_speech and (mode := _MODE.fullmatch(str(dig(update, "content", "text")))):
            self._entered(mode[1])
        else:
            super()._heard(update)

    def _said(self, text: str, message: object) -> None:
        self._why = "STOP"
        super()._said(text, message)

    def _thought(self, text: str) -> None:
        super()._thought(text)
        if text.startswith(_ENDED):
            self._why = text.removeprefix(_ENDED)
        elif retry := _RETRY.fullmatch(text):
            self._listener.end_message()
            attempt, why, seconds = retry.groups()
            if status := _STATUS_OF_RETRY.get(why):
                self._retrying(RequestError(status, why), int(attempt), int(seconds))
            elif _NO_ANSWER.match(why):  # Without our script, there is no word of its last try.
                self._why = why

    def _tool_call(self, update: Json) -> ToolCall | None:
        self._why = "STOP"
        call = super()._tool_call(update)
        if call and call.finished and (moved := _BACKGROUND.match("".join(call.texts))):
            with suppress(psutil.Error):
                command = psutil.Process(int(moved[1]))
                # In a container, the number is that of some other process out here.
                if self._parts.process.pid in (parent.pid for parent in command.parents()):
                    self._commands.add(command)
                    self._background(True)
                    self.spawn(self._outlast(command))
        return call

    async def _outlast(self, command: psutil.Process) -> None:
        while command.is_running():  # It is not our child, so nothing tells us of its end.
            await asyncio.sleep(_POLL_SECONDS)
        self._commands.discard(command)
        self._background(bool(self._commands))

    def _usage(self, update: Json) -> None:
        """One comes for each answer of its model, also in a turn that fails or is cancelled."""
        super()._usage(update)
        self._meter.add(amount(update.get("used")))

    def _turns_down(self, call: ToolCall) -> bool:
        plans = str(call.fields.get("toolCallId")).startswith("enter_plan_mode")
        if plans:
            self._listener.note("Plan mode was declined: in it, Gemini cannot send messages.")
        return plans

"""Follows a terminal's turns through its agent's hooks: what to report, and when to ring."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from threadpost.domain.ids import ENTRY_ID_CHARS
from threadpost.domain.records import Activity
from threadpost.domain.reports import (
    Acting,
    Showing,
    TerminalReport,
    TurnEnded,
    Typed,
    Unwakeable,
    Worked,
    Wrote,
)
from threadpost.domain.views import Json
from threadpost.domain.world import World
from threadpost.providers.acp.tool_calls import ToolCall
from threadpost.terminals import doorbell
from threadpost.terminals.agent import Agent, Hook, failure, fit

_DOUBT_SECONDS = 30.0
_TOOL_CHARS = 4000
_OUTPUT_KEYS = ("stdout", "llmContent", "content", "text", "output")

_NO_HOOK_YET = "Its agent has not reported in: it is starting, shows a dialog, or has hooks off."
_UNANSWERED = "Its agent was rung and has not fetched its mail. It is rung again from time to time."
_MOVED = "The hub has moved to another port, so its agent has lost the tools. Open it again."
_LATER = " Mail stays queued, and arrives with its next turn."


class Tracker:
    """One thread uses it at a time."""

    def __init__(self, agent: Agent, report: Callable[..., None]) -> None:
        self.bell = doorbell.Doorbell()
        self.hub_has_moved = False
        self.ring_failure: str | None = None
        self._agent = agent
        self._report = report
        self._activity: Activity | None = None
        self._conversation = agent.conversation
        self._hooked_at = 0.0
        self._unwakeable: str | None = ""

    def on_hook(self, hook: Hook, now: float) -> Json | None:
        """The answer for the agent."""
        event = hook.event
        if event.get("agent_id"):  # A subagent's, which may work on after the turn.
            return None
        self._agent.on_hook(hook)
        self._hooked_at = now
        match name := event["hook_event_name"]:
            case "SessionStart" if event.get("source") != "compact":
                self._end_turn(TurnEnded("cancelled"))
                self._show(event["session_id"] if event.get("source") == "resume" else None)
                self._act("idle")
            case "UserPromptSubmit" | "BeforeAgent":
                if self._prompted(event) and self.bell.has_mail:
                    return _context(name, self._ring(now))
            case "PostToolUse" | "PostToolUseFailure" | "AfterTool":
                self._used_tool(event)
                if self.bell.is_due(now) and not event["tool_name"].endswith("thread_inbox"):
                    return _context(name, self._ring(now))
            case "PermissionRequest" | "Notification":
                self._act("asking")
            case "Answered":
                self._act("working")
            case "Said":
                self._say(event["text"])
            case "Stop" | "AfterAgent":
                self._say(event.get("last_assistant_message") or event.get("prompt_response"))
                if self._agent.goes_on_when_asked and self.bell.is_due(now):
                    return {"decision": "deny", "reason": self._ring(now)}
                self._end_turn(TurnEnded("completed"))
            case "Interrupt":
                self._end_turn(TurnEnded("cancelled"))
            case "StopFailure":
                words = f"{event['error']} {event.get('last_assistant_message', '')}"
                self._end_turn(failure(words))
        return None

    def on_tick(self, now: float) -> str | None:
        """The text to ring with, where a ring is due."""
        # Where the agent cannot be polled, a long silence may be a turn that ended unseen.
        in_doubt = self._in_turn and not self._poll() and now > self._hooked_at + _DOUBT_SECONDS
        busy = self._in_turn and not in_doubt
        obstacle = None if busy else self._obstacle()
        self._show(self._agent.conversation)
        may_ring = not (busy or obstacle or self.hub_has_moved) and self.bell.is_due(now)
        text = self._ring(now) if may_ring else None
        if not self.bell.waking:
            self.ring_failure = None
        trouble = obstacle or self.ring_failure or (_UNANSWERED if self.bell.unanswered else None)
        unwakeable = _MOVED if self.hub_has_moved else trouble and trouble + _LATER
        if unwakeable != self._unwakeable:
            self._unwakeable = unwakeable
            self._report(Unwakeable(unwakeable))
        return text

    @property
    def _in_turn(self) -> bool:
        return self._activity in ("working", "asking")

    def _obstacle(self) -> str | None:
        if self._activity is None and self._agent.hooks_at_start:
            return _NO_HOOK_YET
        return self._agent.obstacle()

    def _poll(self) -> bool:
        """Whether it could: this reads an agent's private files, which any version may change."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            for report in self._agent.poll():
                if not isinstance(report, Acting):
                    self._end_turn(report)
                    break
                self._act(report.activity)
            return True
        return False

    def _ring(self, now: float) -> str:
        self.bell.rung(now)
        return doorbell.notice()

    def _prompted(self, event: Json) -> bool:
        """Whether it was by anything but our own ring."""
        prompt = event["prompt"]
        self._show(event["session_id"])
        self._act("working")
        if doorbell.is_notice(prompt):
            return False
        if self._agent.is_typed(prompt):
            self._report(Typed(fit(prompt)))
        self.bell.reset()
        return True

    def _used_tool(self, event: Json) -> None:
        self._act("working")
        given = event.get("tool_input")
        output = _plain(event.get("error") or _output(event.get("tool_response")))
        call = ToolCall({"name": event["tool_name"], "status": "completed"})
        call.update({"content": [{"type": "content", "content": {"text": output}}]})
        call.update({"rawInput": given if isinstance(given, dict) else {"input": given}})
        wrote = Wrote(_entry_id(), "tool", fit(call.record(), _TOOL_CHARS))
        self._report(*[Worked()] * call.is_work, wrote)

    def _say(self, text: str | None) -> None:
        if text:
            self._report(Wrote(_entry_id(), "agent", fit(text)))

    def _show(self, conversation: str | None) -> None:
        self._agent.conversation = conversation
        if conversation != self._conversation:
            # A ring may be lost with the conversation that is left, but not in one that it opens.
            if self._conversation is not None:
                self.bell.reset()
            self._conversation = conversation
            self._report(Showing(conversation))

    def _act(self, activity: Activity) -> None:
        if activity != self._activity:
            self._activity = activity
            self._report(Acting(activity))

    def _end_turn(self, end: TerminalReport) -> None:
        if self._in_turn:
            self._activity = "idle"
            self._report(end)


def _context(event_name: str, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def _output(response: Any) -> Any:
    """What the model read of a tool's result, which each tool of each agent wraps differently."""
    if isinstance(response, list):
        return "\n".join(_plain(_output(part)) for part in response)
    if isinstance(response, dict):
        return next((_output(response[key]) for key in _OUTPUT_KEYS if key in response), None)
    return response


def _plain(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _entry_id() -> str:
    return World().new_id("entry", ENTRY_ID_CHARS)

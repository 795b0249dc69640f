"""What a companion makes of its agent's hooks: what to tell the hub, and when to ring."""

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, Literal

from threadpost.cli.client import Json
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, clipped, storable
from threadpost.terminals import doorbell
from threadpost.terminals.interface import Hook, Interface

_DOUBT_SECONDS = 30.0
_TOOL_CHARS = 8000
_TOOL_ARGUMENTS = 20
_OUTPUT_KEYS = ("stdout", "llmContent", "content", "text", "output")

_NO_HOOK_YET = "Its agent has not reported in: it is starting, shows a dialog, or has hooks off."
_UNANSWERED = "Its agent was rung and has not fetched its mail. It is rung again from time to time."
_MOVED = "The hub has moved to another port, so its agent has lost the tools. Open it again."
_LATER = " Mail stays queued, and arrives with its next turn."


class Conduct:
    """One thread uses it at a time."""

    def __init__(self, interface: Interface, report: Callable[..., None]) -> None:
        self.bell = doorbell.Doorbell()
        self.hub_has_moved = False
        self.ring_failure: str | None = None
        self._interface = interface
        self._report = report
        self._activity: Literal["idle", "working", "asking"] | None = None
        self._conversation = interface.conversation
        self._heard_at = 0.0
        self._deaf: str | None = ""

    def on_hook(self, told: Hook, now: float) -> Json | None:
        """The answer for the agent."""
        event = told.event
        if event.get("agent_id"):  # A subagent's, which may work on after the turn.
            return None
        self._interface.hears(told)
        self._heard_at = now
        match name := event["hook_event_name"]:
            case "SessionStart" if event.get("source") != "compact":
                self._end_turn("cancelled")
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
                if self._interface.goes_on_when_asked and self.bell.is_due(now):
                    return {"decision": "deny", "reason": self._ring(now)}
                self._end_turn("completed")
            case "Interrupt":
                self._end_turn("cancelled")
            case "StopFailure":
                self._end_turn(
                    "failed", f"{event['error']} {event.get('last_assistant_message', '')}"
                )
        return None

    def on_tick(self, now: float) -> str | None:
        """The text to ring with, where a ring is due."""
        # Where the signs cannot be read, a long silence may be a turn that ended unseen.
        in_doubt = (
            self._in_turn and not self._read_signs() and now > self._heard_at + _DOUBT_SECONDS
        )
        busy = self._in_turn and not in_doubt
        obstacle = None if busy else self._obstacle()
        self._show(self._interface.conversation)
        may_ring = not (busy or obstacle or self.hub_has_moved) and self.bell.is_due(now)
        text = self._ring(now) if may_ring else None
        if not self.bell.waking:
            self.ring_failure = None
        trouble = obstacle or self.ring_failure or (_UNANSWERED if self.bell.unanswered else None)
        deaf = _MOVED if self.hub_has_moved else trouble and trouble + _LATER
        if deaf != self._deaf:
            self._deaf = deaf
            self._report("deaf", deaf or "")
        return text

    @property
    def _in_turn(self) -> bool:
        return self._activity in ("working", "asking")

    def _obstacle(self) -> str | None:
        if self._activity is None and self._interface.hooks_at_start:
            return _NO_HOOK_YET
        return self._interface.obstacle()

    def _read_signs(self) -> bool:
        """Whether it could: they are in an agent's private files, which any version may change."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            for sign in self._interface.signs():
                if sign.kind == "working" or sign.kind == "asking":
                    self._act(sign.kind)
                else:
                    self._end_turn(sign.kind, sign.text)
                    break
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
        if self._interface.is_typed(prompt):
            self._report("typed", _fit(prompt, OPERATOR_MESSAGE_CHARS))
        self.bell.reset()
        return True

    def _used_tool(self, event: Json) -> None:
        self._act("working")
        given = event.get("tool_input")
        named = given if isinstance(given, dict) else {"input": given}
        arguments = {
            _fit(key, _TOOL_CHARS): _fit(_plain(value), _TOOL_CHARS)
            for key, value in islice(named.items(), _TOOL_ARGUMENTS)
        }
        output = _plain(event.get("error") or _output(event.get("tool_response")))
        self._report(
            "tool", _fit(output, _TOOL_CHARS), tool=event["tool_name"], arguments=arguments
        )

    def _say(self, text: str | None) -> None:
        if text:
            self._report("said", _fit(text, OPERATOR_MESSAGE_CHARS))

    def _show(self, conversation: str | None) -> None:
        self._interface.conversation = conversation
        if conversation != self._conversation:
            # A ring may be lost with the conversation that is left, but not in one that it opens.
            if self._conversation is not None:
                self.bell.reset()
            self._conversation = conversation
            self._report("showing", conversation or "")

    def _act(self, activity: Literal["idle", "working", "asking"]) -> None:
        if activity != self._activity:
            self._activity = activity
            self._report(activity)

    def _end_turn(self, how: str, words: str = "") -> None:
        if self._in_turn:
            self._activity = "idle"
            self._report(how, _fit(words, _TOOL_CHARS))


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


def _fit(text: str, chars: int) -> str:
    return storable(clipped(text, chars))

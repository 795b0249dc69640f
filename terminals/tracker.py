"""Follows a terminal's turns through its agent's hooks: what to report, and when to ring."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from threadpost.domain.records import Activity, Permissions
from threadpost.domain.reports import (
    Acting,
    Background,
    Fault,
    Mode,
    Showing,
    TurnEnded,
    Typed,
    Unwakeable,
)
from threadpost.domain.views import Json
from threadpost.terminals import doorbell
from threadpost.terminals.agent import Hook, TerminalAgent, our_tool
from threadpost.terminals.captions import Captions
from threadpost.terminals.entries import entry, fit

BEFORE_TOOL = ("PreToolUse", "BeforeTool")
_AFTER_TOOL = ("PostToolUse", "PostToolUseFailure", "AfterTool")
_DOUBT_SECONDS = 30.0

_NO_HOOK_YET = "Its agent has not reported in: it is starting, shows a dialog, or has hooks off."
_UNANSWERED = "Its agent was rung and has not fetched its mail. It is rung again from time to time."
_MOVED = "The hub has moved to another port, so its agent has lost the tools. Open it again."
_LATER = " Mail stays queued, and arrives with its next turn."
_LONG_BACKGROUND = (
    "Its work in the background has outlasted limits.background_seconds."
    " That work goes on, but the thread now counts as idle."
)
_NOT_FOR_SUBAGENTS = "This mail is for the main conversation, which will fetch it itself."


class Tracker:
    """One thread uses it at a time. `now` is in seconds of a clock that only goes forward."""

    def __init__(
        self, agent: TerminalAgent, report: Callable[..., None], background_seconds: float
    ) -> None:
        self.bell = doorbell.Doorbell()
        self.hub_has_moved = False
        self.ring_failure: str | None = None
        self._agent = agent
        self._report = report
        self._background_seconds = background_seconds
        self._captions = Captions()
        self._in_turn = False
        self._hooked_at = 0.0
        self._ended_at = 0.0
        # What the hub was last told.
        self._activity: Activity | None = None
        self._conversation = agent.conversation
        self._mode: Permissions | None = None
        self._background = False
        self._unwakeable: str | None = ""

    def on_hook(self, hook: Hook, now: float) -> Json | None:
        """The answer for the agent."""
        event, agent = hook.event, self._agent
        agent.on_hook(hook)
        self._hooked_at = now
        self._poll(now)
        if agent.mode != self._mode:
            self._mode = agent.mode
            self._report(Mode(agent.mode))
        match name := event["hook_event_name"]:
            case "PermissionRequest" | "Notification":
                if answer := agent.consent(event):
                    return answer
                self._set_asking(True)
            case "Answered":
                self._set_asking(False)
            case _ if name in BEFORE_TOOL:
                if our_tool(event) == "thread_inbox" and agent.is_subagents(event):
                    return {"decision": "block", "reason": _NOT_FOR_SUBAGENTS}
            case _ if name in _AFTER_TOOL:
                return self._after_tool(event, now)
            case _ if agent.is_subagents(event):
                pass
            case "SessionStart" if event.get("source") != "compact":
                self._end_turn(TurnEnded("cancelled"), now)
                self._show(event["session_id"] if event.get("source") == "resume" else None)
                self._act("idle")
            case "UserPromptSubmit" | "BeforeAgent":
                if self._prompted(event) and self.bell.has_mail:
                    return _context(name, self._ring(now))
            case "Said":
                self._say(event["text"])
            case "Stop" | "AfterAgent":
                self._say(event.get("last_assistant_message") or event.get("prompt_response"))
                end = agent.ending(event)
                went_well = self._in_turn and end == TurnEnded("completed")
                if went_well and agent.goes_on_when_asked and self.bell.is_due(now):
                    return {"decision": "deny", "reason": self._ring(now)}
                self._end_turn(end, now)
            case "StopFailure":
                self._end_turn(agent.ending(event), now)
            case "Interrupt":
                self._end_turn(TurnEnded("cancelled"), now)
        return None

    def on_tick(self, now: float) -> str | None:
        """The text to ring with, where a ring is due."""
        polled = (self._in_turn or self._agent.has_background) and self._poll(now)
        if self._background and not self._in_turn:
            self._watch_background(now)
        # Where the agent cannot be polled, a long silence may be a turn that ended unseen.
        busy = self._in_turn and (polled or now <= self._hooked_at + _DOUBT_SECONDS)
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

    def _obstacle(self) -> str | None:
        if self._activity is None and self._agent.hooks_at_start:
            return _NO_HOOK_YET
        return self._agent.obstacle()

    def _poll(self, now: float) -> bool:
        """Whether it could: this reads an agent's private files, which any version may change."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            for report in self._agent.poll():
                if isinstance(report, Acting):
                    self._set_asking(report.activity == "asking")
                elif isinstance(report, TurnEnded | Fault):
                    self._end_turn(report, now)
                else:
                    self._report(report)
            return True
        return False

    def _watch_background(self, now: float) -> None:
        """A server may run all day, and those who wait for this thread must not wait that long."""
        if self._agent.has_background:
            if now < self._ended_at + self._background_seconds:
                return
            self._report(entry("hub", _LONG_BACKGROUND))
        self._act("idle")
        self._background = False
        self._report(Background(False))

    def _ring(self, now: float) -> str:
        self.bell.rung(now)
        return doorbell.notice()

    def _prompted(self, event: Json) -> bool:
        """Whether it was by anything but our own ring."""
        prompt = event["prompt"]
        self._show(event["session_id"])
        self._work()
        if doorbell.is_notice(prompt):
            return False
        if prompt and self._agent.is_typed(prompt):
            self._report(Typed(fit(prompt)))
        self.bell.reset()
        return True

    def _after_tool(self, event: Json, now: float) -> Json | None:
        is_own, tool = not self._agent.is_subagents(event), our_tool(event)
        if is_own:
            self._work()
        self._set_asking(False)
        if reports := self._agent.used_tool(event):
            self._report(*reports)
        answer = {}
        if is_own and self.bell.is_due(now) and tool != "thread_inbox":
            answer = _context(event["hook_event_name"], self._ring(now))
        if tool and (caption := self._captions.of(tool, event)):
            answer["systemMessage"] = caption
        return answer

    def _say(self, text: str | None) -> None:
        if text:
            self._report(entry("agent", text))

    def _show(self, conversation: str | None) -> None:
        self._agent.conversation = conversation
        if conversation != self._conversation:
            # A ring may be lost with the conversation that is left, but not in one that it opens.
            if self._conversation is not None:
                self.bell.reset()
            self._conversation = conversation
            self._report(Showing(conversation))

    def _work(self) -> None:
        self._in_turn = True
        self._act("working")

    def _set_asking(self, asking: bool) -> None:
        """A subagent in the background may ask between turns too."""
        if self._in_turn or self._background:
            self._act("asking" if asking else "working" if self._in_turn else "idle")

    def _act(self, activity: Activity) -> None:
        if activity != self._activity:
            self._activity = activity
            goes_on = activity == "idle" and self._background
            self._report(Acting(activity), *[Background(True)] * goes_on)

    def _end_turn(self, end: TurnEnded | Fault, now: float) -> None:
        if not self._in_turn:
            return
        self._in_turn, self._activity, self._ended_at = False, "idle", now
        self._background = self._agent.has_background
        if isinstance(end, TurnEnded):
            self._report(replace(end, background=self._background))
        else:
            self._report(end, *[Background(True)] * self._background)


def _context(event_name: str, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}

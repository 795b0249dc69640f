"""Codex."""

import asyncio
from typing import Any

from acp import RequestError

from threadpost.domain.views import Json
from threadpost.providers.acp import questions
from threadpost.providers.acp.client import AcpClient, ClientParts, Ending
from threadpost.providers.acp.dialects.codex_log import CodexLog
from threadpost.providers.acp.tool_calls import dig

_SAVED_FOR_GOOD = ("accept_execpolicy_amendment", "apply_network_policy_amendment", "allow_always")
_POLL_SECONDS = 1.0


class CodexClient(AcpClient):
    # It “resumes” a conversation whose log has been deleted. Only using it shows that it is gone.
    after_restoring = {"configId": "collaboration_mode", "value": "default"}  # noqa: RUF012
    # Its `totalTokens` jumps to the size of the context when that is full.
    uncounted_tokens = ("inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens")

    def __init__(self, parts: ClientParts) -> None:
        super().__init__(parts)
        self._status: object = None
        self._error = ""
        self._attempts = 0
        self._commands: set[str] = set()
        self._subagents: set[str] = set()
        self._log = CodexLog(parts.process.pid)

    def begin_prompt(self) -> None:
        super().begin_prompt()
        self._status, self._error = None, ""
        self._log.follow(self.conversation)

    async def end_prompt(self) -> None:
        await super().end_prompt()
        self._show_refused_commands()
        # It may answer a prompt just before it says that it is idle.
        self._status = None if self._status == "active" else self._status
        self._show_background()

    def ending(self, answer: Any) -> Ending:
        ending = super().ending(answer)
        # It ends a turn as if all were well after its model has turned it away.
        if self._status == "systemError" and ending != "cancelled":
            return self.ending_of_error(RequestError(0, self._error.strip()))
        return ending

    def _update(self, update: Json) -> None:
        if update.get("sessionUpdate") in ("tool_call", "usage_update"):
            self._attempts = 0
            self._show_refused_commands()
        if status := dig(update, "_meta", "codex", "threadStatus", "type"):
            self._status = status
        elif (error := dig(update, "_meta", "codex", "error")) and dig(error, "willRetry"):
            self._retry(error)
        super()._update(update)
        self._follow_work(update)
        self._show_background()

    def _said(self, text: str, message: object) -> None:
        if message is None and self._status == "systemError":
            self._error = text
            return
        if message != self._message:
            self._show_refused_commands()
        super()._said(text, message)

    def _retry(self, error: Json) -> None:
        self._attempts += 1
        words = f"{error.get('message')} {error.get('additionalDetails')}"
        # Without a network, it waits for one for ever and says so once.
        seconds = float("inf") if "waiting for network" in words else 0
        self._retrying(RequestError(0, words, error), self._attempts, seconds)

    def _follow_work(self, update: Json) -> None:
        call_id = str(update.get("toolCallId"))
        if update.get("status") in ("completed", "failed"):
            self._commands.discard(call_id)
        elif update.get("kind") == "execute" or update.get("name") == "exec_command":
            self._commands.add(call_id)
        subagent = str(dig(update, "rawInput", "agentThreadId"))
        match dig(update, "rawInput", "activityKind"):
            case "started" | "interacted" as how if subagent not in self._subagents:
                if how == "started" or self._log.is_in_reach:
                    self._subagents.add(subagent)
                    self.spawn(self._outlast(subagent))
            case "completed" | "interrupted":
                self._subagents.discard(subagent)

    async def _outlast(self, subagent: str) -> None:
        """Nothing is reported of a subagent that fails, or that a message leaves idle."""
        while subagent in self._subagents:
            await asyncio.sleep(_POLL_SECONDS)
            if self._log.has_finished(subagent):
                self._subagents.discard(subagent)
                self._show_background()

    def _show_background(self) -> None:
        if not self.in_prompt:
            own_turn = self._status == "active"
            self._background(bool(self._commands or self._subagents or own_turn))

    def _show_refused_commands(self) -> None:
        for call_id, text in self._log.refused_commands():
            self._listener.worked()
            self._listener.tool(call_id, text)

    async def _form(self, form: Any) -> Json:
        if dig(form, "_meta", "codex", "delivery") != "async":
            return await super()._form(form)
        for question in questions.questions_in(form).values():
            self._listener.leave_question(question.text, list(question.choices))
        # Any answer here would start a turn that the hub knows nothing of. An error does not.
        raise RequestError.request_cancelled()

    def _lasting_wording(self, option: Json) -> str:
        wording = super()._lasting_wording(option)
        if str(option.get("optionId")).startswith(_SAVED_FOR_GOOD):
            return f"{wording} (saved in your own Codex settings, beyond this thread)"
        return wording

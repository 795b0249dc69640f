"""Codex."""

import asyncio
import re
import shlex
from contextlib import suppress
from typing import Any

import psutil
from acp import RequestError

from threadpost.domain.views import Json
from threadpost.providers.acp import questions
from threadpost.providers.acp.client import AcpClient, ClientParts, Ending
from threadpost.providers.acp.codex_log import CodexLog
from threadpost.providers.acp.codex_outputs import WholeOutputs
from threadpost.providers.acp.tool_calls import ToolCall, dig

_SAVED_FOR_GOOD = ("accept_execpolicy_amendment", "apply_network_policy_amendment", "allow_always")
_SHELL = re.compile(r"(?:/usr)?/bin/(?:ba|z)?sh -l?c ")
_UNWRAPPED_CHARS = 10_000  # shlex takes quadratic time.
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
        self._jobs: set[str] = set()  # Commands, and subagents whose logs are out of reach.
        self._outputs = WholeOutputs()
        environment = {}
        with suppress(psutil.Error):
            environment = psutil.Process(parts.process.pid).environ()
        self._log = CodexLog(environment)

    def begin_prompt(self) -> None:
        if not self.listening:
            self._log.tail.follow(self._log.find(self.conversation))
            self.spawn(self._outlast_subagents())
        super().begin_prompt()
        self._status, self._error = None, ""
        self._outputs.forget()

    async def end_prompt(self) -> None:
        await super().end_prompt()
        self._read_log()
        # It may answer a prompt just before it says that it is idle.
        self._status = None if self._status == "active" else self._status
        self._show_background()

    def ending(self, answer: Any) -> Ending:
        if self._log.tokens:  # The log has them all. ACP lacks those of subagents and of errors.
            answer = {"stopReason": dig(answer, "stopReason")}
        ending = super().ending(answer)
        # Its adapter 2.14 ends a turn as if all were well after its model has turned it away.
        if self._status == "systemError" and ending != "cancelled":
            return self.ending_of_error(RequestError(0, "Codex turn failed."))
        return ending

    def ending_of_error(self, error: RequestError) -> Ending:
        """The error itself says little. Its words have come as a message."""
        words = self._error.strip() or str(error)
        return super().ending_of_error(RequestError(error.code, words, error.data))

    def _update(self, update: Json) -> None:
        if update.get("sessionUpdate") in ("tool_call", "usage_update"):
            self._attempts = 0
            self._read_log()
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
            self._read_log()
        super()._said(text, message)

    def _tool_call(self, update: Json) -> ToolCall | None:
        call = super()._tool_call(_without_shell(update))
        if call and self._outputs.expect(str(update.get("toolCallId")), call):
            self._read_log()
        return call

    def _retry(self, error: Json) -> None:
        self._attempts += 1
        words = f"{error.get('message')} {error.get('additionalDetails')}"
        # Without a network, it waits for one for ever and says so once.
        seconds = float("inf") if "waiting for network" in words else 0
        self._retrying(RequestError(0, words, error), self._attempts, seconds)

    def _follow_work(self, update: Json) -> None:
        call_id = str(update.get("toolCallId"))
        if update.get("status") in ("completed", "failed"):
            self._jobs.discard(call_id)
        elif update.get("kind") == "execute" or update.get("name") == "exec_command":
            self._jobs.add(call_id)
        subagent = str(dig(update, "rawInput", "agentThreadId"))
        match dig(update, "rawInput", "activityKind"):
            case "started" if not self._log.tail.path:
                self._jobs.add(subagent)
            case "completed" | "interrupted":
                self._jobs.discard(subagent)

    async def _outlast_subagents(self) -> None:
        """ACP does not tell of one that fails, that a message leaves idle, or that is nested."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if self._at_work or self._log.has_subagents_at_work:
                self._read_log()
                self._show_background()

    def _show_background(self) -> None:
        if not self.in_prompt:
            own_turn = self._status == "active"
            self._background(bool(self._jobs or self._log.has_subagents_at_work or own_turn))

    def _read_log(self) -> None:
        log, counted = self._log, self._log.tokens
        log.tail.path = log.tail.path or log.find(self.conversation)  # A first prompt begins it.
        for event in log.events():
            self._outputs.take_in(event)
        for call_id, call in self._outputs.completed():
            self._listener.tool(call_id, call.record())
        self._meter.add(log.tokens - counted)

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


def _without_shell(update: Json) -> Json:
    """The command as its model wrote it, before Codex quoted it for the system's shell."""
    command = str(dig(update, "rawInput", "command"))
    if len(command) <= _UNWRAPPED_CHARS and _SHELL.match(command):
        with suppress(ValueError):
            _, _, script = shlex.split(command)
            return update | {"rawInput": update["rawInput"] | {"command": script}}
    return update

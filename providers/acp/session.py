"""One conversation with an agent's process, over ACP."""

import asyncio
from contextlib import suppress
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from threadpost.actors.provider import AgentFault, Launch, blocked
from threadpost.domain.effects import RunTurn
from threadpost.domain.envelope import Letter, prompt_text
from threadpost.domain.reports import Fault, Ready, TurnEnded
from threadpost.domain.text import one_line, storable
from threadpost.domain.version import VERSION
from threadpost.domain.views import Json
from threadpost.providers.acp.client import CAPABILITIES, AcpClient, ClientParts, Ending
from threadpost.providers.acp.dialects import client_for
from threadpost.providers.acp.host import Host
from threadpost.providers.acp.offer import offer_in
from threadpost.providers.acp.pipe import Pipe
from threadpost.providers.acp.prompts import Prompt, may_be_command, prompts_for
from threadpost.providers.acp.tool_calls import dig
from threadpost.providers.acp.usage import Meter
from threadpost.providers.processes import AgentProcess
from threadpost.providers.programs import Program
from threadpost.providers.sandbox.confinement import Confinement

_METHOD_NOT_FOUND = -32601
_CANNOT_EXECUTE = (126, 127)  # From a shell or `env`, as when Node is missing.
_TOOLS_SECONDS = 15.0
_LAST_OUTPUT_SECONDS = 1.0
_MODE_AGAIN_SECONDS = 0.1
_LISTED_MODELS = 20

# An agent turns a steer down until its turn has really begun, a moment after the prompt.
_STEER_WAITS_SECONDS = (0.0, 0.1, 0.5, 1.0)


class Session:
    """Messages stay plain JSON: one update of a kind that the SDK's models lack must not fail."""

    def __init__(
        self,
        program: Program,
        host: Host,
        launch: Launch,
        process: AgentProcess,
        confinement: Confinement | None,
    ) -> None:
        self._profile = program.profile
        self._is_boxed = bool(program.launcher)
        self._level = launch.permissions
        self._host = host
        self._launch = launch
        self._process = process
        self._pipe = Pipe(process, host.pace, self._takes_tool_call)
        self.meter = Meter(launch.listener, launch.state)
        self._parts = ClientParts(launch, self._profile, process, self.meter, confinement)
        self._client = AcpClient(self._parts)  # Until the agent has said which it is.
        self._connection = Connection(self._handle, self._pipe)
        self._tasks = [asyncio.create_task(self._watch())]
        self._hello: Any = None
        self._session = ""
        self.offer = offer_in(None)
        self._model: str | None = None
        self._has_mail = asyncio.Event()
        self._between_turns = asyncio.Event()
        self._cancelling: asyncio.Task[None] | None = None

    async def open(self) -> Ready:
        hello = self._hello = await self._request(
            "initialize",
            protocolVersion=PROTOCOL_VERSION,
            clientCapabilities=CAPABILITIES,
            clientInfo={"name": "threadpost", "version": VERSION},
        )
        self._client = client_for(hello)(self._parts)
        await self._client.start()
        earlier = self._launch.conversation
        opened = await self._restore(earlier) if earlier else None
        if earlier and opened is not None:
            self._session = earlier
        else:
            opened = await self._request("session/new", **self._opening())
            if not isinstance(fresh := dig(opened, "sessionId"), str):
                raise AgentFault(Fault("failed", "Its agent did not open a conversation."))
            self._session = storable(fresh)
            self.meter.forget()
        self._client.conversation = self._session
        self.offer = offer_in(opened)
        self._tasks.append(asyncio.create_task(self._hold_mode()))
        self._between_turns.set()
        return Ready(
            self._session,
            can_steer=dig(hello, "_meta", "steering", "supported") is True,
            forgot=earlier is not None and earlier != self._session,
        )

    async def run(self, turn: RunTurn) -> TurnEnded:
        self._between_turns.clear()
        self._pipe.new_turn()
        self._level = turn.permissions
        *first, last = prompts_for(turn.letters)
        try:
            for prompt in first:
                await self._put(prompt, turn, is_last=False)
            ending = await self._put(last, turn, is_last=True)
            return TurnEnded(ending, lacks_tools=not self._launch.contacted.is_set())
        finally:
            self._client.cancelled = False
            self._has_mail.clear()
            self._between_turns.set()

    async def steer(self, letters: list[Letter]) -> bool:
        if any(may_be_command(letter) or letter.copies for letter in letters):
            return False
        steer = self._prompt(prompt_text(letters))
        steer["_meta"] = {"steering": {"idleBehavior": "promptRequired"}}
        await _first_of(self._has_mail, self._between_turns)
        for seconds in _STEER_WAITS_SECONDS:
            if seconds:
                await _first_of(self._between_turns, seconds=seconds)
            if not self._has_mail.is_set() or self._client.cancelled:
                break
            try:
                answer = await self._connection.send_request("_session/steering", steer)
            except RequestError:
                break
            except ConnectionError:
                await asyncio.Future()  # The run is about to end, and this stays unanswered.
            if dig(answer, "outcome") == "injected":
                return True
        return False

    def cancel(self) -> None:
        self._client.cancelled = True
        self._cancelling = asyncio.create_task(self._send_cancel())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._client.close()
        await self._connection.close()

    async def wait_for_tools(self) -> None:
        """A session opens even where its MCP server was ignored, and could then never reply."""
        if self._profile.lists_tools_at_start:
            seconds = min(_TOOLS_SECONDS, self._host.starter.start_seconds)
            await _first_of(self._launch.contacted, seconds=seconds)
            if not self._launch.contacted.is_set():
                reason = (
                    f"Its agent did not load the Threadpost tools. {self._profile.without_tools}"
                )
                raise blocked(reason, self._process.last_errors)

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        return await self._client.handle(method, params, is_notification)

    def _takes_tool_call(self, message: Json) -> bool:
        """The SDK's two tasks and tracing span for a request would add a tenth to a send."""
        if is_call := self._is_boxed and message.get("method") == "mcp/message" and "id" in message:
            self._client.spawn(self._answer_tool_call(message))
        return is_call

    async def _answer_tool_call(self, message: Json) -> None:
        tools = await asyncio.shield(self._host.piped_tools)
        result = await tools(self._launch.token, message.get("params"))
        with suppress(ConnectionError):
            await self._pipe.send({"jsonrpc": "2.0", "id": message["id"], "result": result})

    def _opening(self, for_command: bool = False) -> Json:
        self._client.opening()
        parameters = self._client.parameters(for_command)
        return {"cwd": self._launch.workspace, "mcpServers": [self._mcp_server()], **parameters}

    def _mcp_server(self) -> Json:
        # An adapter relays the pipe to its agent over HTTP, so without a box that is a detour.
        if self._is_boxed and dig(self._hello, "agentCapabilities", "mcpCapabilities", "acp"):
            return {"type": "acp", "name": "threadpost", "serverId": "threadpost"}
        headers = [{"name": "Authorization", "value": f"Bearer {self._launch.token}"}]
        return {"type": "http", "name": "threadpost", "url": self._host.mcp_url, "headers": headers}

    async def _restore(self, conversation: str) -> Any:
        """The restored session, or None where the agent no longer has it."""
        if self._can("sessionCapabilities", "resume"):
            method = "session/resume"
        elif self._can("loadSession"):
            method = "session/load"
        else:
            return None
        try:
            which = {"sessionId": conversation}
            opened = await self._send(method, self._opening() | which)
            if setting := self._client.after_restoring:
                await self._send("session/set_config_option", setting | which)
            return opened or {}
        except RequestError as error:
            if await self._client.has_lost(conversation, error):
                return None
            # Giving up a conversation cannot be undone, so no other error does it.
            fault = self._client.fault(error)
            if fault.kind == "failed":
                fault = Fault(
                    "failed", "Its agent could not restore its conversation.", fault.detail
                )
            raise AgentFault(fault) from None

    def _can(self, *capability: str) -> bool:
        return dig(self._hello, "agentCapabilities", *capability) not in (None, False)

    async def _put(self, prompt: Prompt, turn: RunTurn, is_last: bool) -> Ending:
        """The mail counts as seen with its last prompt, so that a cancel loses none."""
        client, listener = self._client, self._launch.listener
        if not prompt.compacts or client.cancelled:
            return await self._converse(prompt, turn, is_last)
        if not client.can_compact or prompt.compacts == self.meter.saved.compacted:
            if not client.can_compact:
                listener.note("Its agent has no `/compact`. It compacts when it sees fit.")
            if is_last:
                listener.prompted()
            return "completed"
        reopens = client.parameters(for_command=True) != client.parameters()
        if reopens:
            await self._reopen(for_command=True)
        ending = await self._converse(prompt, turn, is_last)
        if ending == "completed":
            self.meter.add(compacted=prompt.compacts)
        if reopens:
            await self._reopen(for_command=False)
        return ending

    async def _reopen(self, for_command: bool) -> None:
        """Claude takes `/` commands, or takes all text as text, as its session was opened."""
        await self._request("session/resume", sessionId=self._session, **self._opening(for_command))
        self._client.mode = self._model = None

    async def _converse(self, prompt: Prompt, turn: RunTurn, is_last: bool) -> Ending:
        client = self._client
        # Before the first prompt of every run, too: some agents forget these on a restore.
        await self._set_mode()
        await self._choose_model(turn.model)
        if client.cancelled:
            return "cancelled"
        client.begin_prompt()
        if is_last:
            self._launch.listener.prompted()
            if not prompt.compacts:
                asyncio.get_running_loop().call_soon(self._has_mail.set)
        try:
            answer = await self._send("session/prompt", self._prompt(client.as_prompt(prompt.text)))
        except RequestError as error:
            await client.end_prompt()
            return client.ending_of_error(error)
        self._has_mail.clear()
        await client.end_prompt()
        return client.ending(answer)

    async def _set_mode(self) -> None:
        mode = self._profile.modes.get(self._level)
        if mode != self._client.mode and mode in self.offer.modes:
            self._client.mode = mode
            await self._request("session/set_mode", sessionId=self._session, modeId=mode)

    async def _hold_mode(self) -> None:
        """An agent that leaves the mode of its thread's permissions is put back at once."""
        client = self._client
        try:
            while await client.mode_changed.wait():
                client.mode_changed.clear()
                if client.mode not in client.own_modes:
                    await self._set_mode()
                    if client.mode_changed.is_set():  # It may be bouncing back.
                        await asyncio.sleep(_MODE_AGAIN_SECONDS)
        except AgentFault as error:
            self._launch.listener.broke(error.fault)

    async def _choose_model(self, model: str | None) -> None:
        if model and model != self._model:
            await self._set_model(model)
            self.meter.add(chose_model=True)
        elif not model and self.meter.saved.chose_model:
            if self.offer.model and (default := await self._default_model()):
                await self._set_model(default)
            self.meter.add(chose_model=False)
        self._model = model

    async def _default_model(self) -> str | None:
        """A restored conversation may keep its model, so only a new one shows the default."""
        blank = await self._request("session/new", cwd=self._launch.workspace, mcpServers=[])
        if self._can("sessionCapabilities", "close"):
            await self._request("session/close", sessionId=dig(blank, "sessionId"))
        return offer_in(blank).model

    async def _set_model(self, model: str) -> None:
        ways = {
            "session/set_config_option": {"configId": "model", "value": model},
            "session/set_model": {"modelId": model},
        }
        for method, setting in ways.items():
            try:
                await self._send(method, setting | {"sessionId": self._session})
            except RequestError as error:
                fault = self._client.fault(error)
                if fault.kind == "blocked":
                    raise AgentFault(fault) from None
                if error.code != _METHOD_NOT_FOUND:
                    break
            else:
                return
        reason = (
            f"Its agent does not take the model “{one_line(model)}”:"
            f" run `threadpost set {self._launch.thread} --model NAME`."
        )
        if self.offer.models:
            reason += f" It has: {', '.join(self.offer.models[:_LISTED_MODELS])}."
        raise blocked(reason, fault.detail)

    def _prompt(self, text: str) -> Json:
        # One block, so that nothing but the first character of all can start a `/` command.
        return {"sessionId": self._session, "prompt": [{"type": "text", "text": text}]}

    async def _send_cancel(self) -> None:
        if self._client.in_prompt and self._client.cancelled:
            with suppress(ConnectionError):
                cancel = {"sessionId": self._session}
                await self._connection.send_notification("session/cancel", cancel)

    async def _request(self, method: str, **params: Any) -> Any:
        try:
            return await self._send(method, params)
        except RequestError as error:
            raise AgentFault(self._client.fault(error)) from None

    async def _send(self, method: str, params: Json) -> Any:
        try:
            return await self._connection.send_request(method, params)
        except ConnectionError:
            raise AgentFault(await self._death()) from None

    async def _death(self) -> Fault:
        if self._pipe.fault:
            return self._pipe.fault
        await _first_of(self._process.exited, seconds=_LAST_OUTPUT_SECONDS)
        await asyncio.sleep(0.02)  # Its last words on standard error come by another pipe.
        status, errors = self._process.status, self._process.last_errors
        if not self._session and status in _CANNOT_EXECUTE:
            reason = "Its agent needs a program that is missing. See `threadpost doctor`."
            return Fault("blocked", reason, errors)
        if status is None:
            how = "closed its connection"
        else:
            how = (
                f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            )
        return Fault("interrupted" if self._session else "failed", f"Its agent {how}.", errors)

    async def _watch(self) -> None:
        await _first_of(self._pipe.ended, self._process.exited)
        await _first_of(self._pipe.ended, seconds=_LAST_OUTPUT_SECONDS)
        await self._connection.close()  # A request under way now reports the death itself.
        await self._between_turns.wait()
        self._launch.listener.broke(await self._death())


async def _first_of(*events: asyncio.Event, seconds: float | None = None) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()

"""One conversation with an agent's process, over ACP."""

import asyncio
from contextlib import suppress
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from threadpost.actors.provider import AgentFault, Launch
from threadpost.domain.effects import RunTurn
from threadpost.domain.envelope import Letter, prompt_text
from threadpost.domain.reports import Fault, Ready, TurnEnded
from threadpost.domain.text import one_line, storable
from threadpost.domain.version import VERSION
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.providers.acp.client import Client
from threadpost.providers.acp.host import Host
from threadpost.providers.acp.options import SessionOptions, http_server
from threadpost.providers.acp.pipe import Pipe
from threadpost.providers.acp.tool_calls import dig, items
from threadpost.providers.builtin import Profile
from threadpost.providers.processes import AgentProcess

_METHOD_NOT_FOUND = -32601
_CANNOT_EXECUTE = (126, 127)  # From a shell or `env`, as when Node is missing.
_TOOLS_SECONDS = 15.0
_RESTORE_AGAIN_SECONDS = 1.0
_LAST_OUTPUT_SECONDS = 1.0

# An agent turns a steer down until its turn has really begun, a moment after the prompt.
_STEER_WAITS_SECONDS = (0.0, 0.1, 0.5, 1.0)


class Session:
    """Messages stay plain JSON: one update of a kind that the SDK's models lack must not fail."""

    def __init__(
        self,
        profile: Profile,
        host: Host,
        launch: Launch,
        process: AgentProcess,
        options: SessionOptions | None = None,
    ) -> None:
        self._options = options or SessionOptions(
            lambda _hello: http_server(host.mcp_url, launch.token),
            {"_meta": dict(profile.session_meta)} if profile.session_meta else {},
            profile.modes,
        )
        self._profile = profile
        self._host = host
        self._launch = launch
        self._process = process
        self._pipe = Pipe(process, host.pace)
        self._client = Client(launch.listener, self._options, launch.permissions)
        self._connection = Connection(self._client.handle, self._pipe)
        self._watcher = asyncio.create_task(self._watch())
        self._session = ""
        self._modes: list[Any] = []
        self._mode: str | None = None
        self._model: str | None = None
        self._prompted = asyncio.Event()
        self._between_turns = asyncio.Event()
        self._cancelling: asyncio.Task[None] | None = None

    async def open(self) -> Ready:
        hello = await self._request(
            "initialize",
            protocolVersion=PROTOCOL_VERSION,
            clientCapabilities={},
            clientInfo={"name": "threadpost", "version": VERSION},
        )
        earlier = self._launch.conversation
        session = await self._restore(earlier, hello) if earlier else None
        if earlier and session is not None:
            self._session = earlier
        else:
            session = await self._request("session/new", **self._session_settings(hello))
            if not isinstance(fresh := dig(session, "sessionId"), str):
                raise AgentFault(Fault("failed", "Its agent did not open a conversation."))
            self._session = storable(fresh)
        self._modes = [dig(mode, "id") for mode in items(dig(session, "modes", "availableModes"))]
        self._between_turns.set()
        return Ready(
            self._session,
            can_steer=dig(hello, "_meta", "steering", "supported") is True,
            forgot=earlier is not None and earlier != self._session,
        )

    async def run(self, turn: RunTurn) -> TurnEnded:
        self._between_turns.clear()
        client = self._client
        try:
            await self._apply_settings(turn)
            if client.cancelled:
                return TurnEnded("cancelled")
            client.new_turn(turn.permissions)
            self._launch.listener.prompted()
            self._pipe.new_turn()
            asyncio.get_running_loop().call_soon(self._prompted.set)
            answer = await self._request("session/prompt", **self._prompt(turn.letters))
            if client.model_failed:
                raise AgentFault(
                    faults.from_error(None, client.last_words, None, self._profile.login)
                )
            cancelled = dig(answer, "stopReason") == "cancelled"
            lacks_tools = not self._launch.contacted.is_set()
            return TurnEnded("cancelled" if cancelled else "completed", lacks_tools)
        finally:
            client.cancelled = False
            self._prompted.clear()
            self._between_turns.set()
            if self._cancelling:
                self._cancelling.cancel()

    async def steer(self, letters: list[Letter]) -> bool:
        idle = {"steering": {"idleBehavior": "promptRequired"}}
        await _first_of(self._prompted, self._between_turns)
        for seconds in _STEER_WAITS_SECONDS:
            if seconds:
                await _first_of(self._between_turns, seconds=seconds)
            if self._between_turns.is_set() or self._client.cancelled:
                break
            try:
                answer = await self._connection.send_request(
                    "_session/steering", self._prompt(letters) | {"_meta": idle}
                )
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
        self._watcher.cancel()
        await self._connection.close()

    async def wait_for_tools(self) -> None:
        """A session opens even where its MCP server was ignored, and could then never reply."""
        if self._profile.lists_tools_at_start:
            seconds = min(_TOOLS_SECONDS, self._host.start_seconds)
            await _first_of(self._launch.contacted, seconds=seconds)
            if not self._launch.contacted.is_set():
                reason = (
                    f"Its agent did not load the Threadpost tools. {self._profile.without_tools}"
                )
                raise AgentFault(Fault("blocked", reason, self._process.last_errors))

    def _session_settings(self, hello: Any) -> Json:
        servers = [self._options.mcp_server(hello)]
        return {"cwd": self._launch.workspace, "mcpServers": servers, **self._options.parameters}

    async def _restore(self, conversation: str, hello: Any) -> Any:
        """The restored session, or None where the agent no longer has it."""
        capabilities = dig(hello, "agentCapabilities")
        if dig(capabilities, "sessionCapabilities", "resume") is not None:
            method = "session/resume"
        elif dig(capabilities, "loadSession"):
            method = "session/load"
        else:
            return None
        settings = self._session_settings(hello) | {"sessionId": conversation}
        # Giving up a conversation cannot be undone, so an unknown error gets a retry.
        for seconds in (0, _RESTORE_AGAIN_SECONDS):
            await asyncio.sleep(seconds)
            try:
                return await self._send(method, settings) or {}
            except RequestError as error:
                fault = self._fault(error)
                if faults.conversation_is_gone(error.code, fault):
                    break
                if fault.kind == "blocked":
                    raise AgentFault(fault) from None
        return None

    async def _apply_settings(self, turn: RunTurn) -> None:
        """Before the first turn of every run, too: some agents forget these on a restore."""
        mode = self._options.modes.get(turn.permissions)
        if mode != self._mode and mode in self._modes:
            await self._request("session/set_mode", sessionId=self._session, modeId=mode)
            self._mode = mode
        if turn.model and turn.model != self._model:
            await self._set_model(turn.model)
            self._model = turn.model

    async def _set_model(self, model: str) -> None:
        ways = {
            "session/set_config_option": {"configId": "model", "value": model},
            "session/set_model": {"modelId": model},
        }
        for method, setting in ways.items():
            try:
                await self._send(method, setting | {"sessionId": self._session})
            except RequestError as error:
                fault = self._fault(error)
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
        raise AgentFault(Fault("blocked", reason, fault.detail))

    def _prompt(self, letters: list[Letter]) -> Json:
        # One block, so that nothing but the first character of all can start a `/` command.
        block = {"type": "text", "text": prompt_text(letters)}
        return {"sessionId": self._session, "prompt": [block]}

    async def _send_cancel(self) -> None:
        await self._prompted.wait()
        with suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": self._session})

    async def _request(self, method: str, **params: Any) -> Any:
        try:
            return await self._send(method, params)
        except RequestError as error:
            raise AgentFault(self._fault(error)) from None

    async def _send(self, method: str, params: Json) -> Any:
        try:
            return await self._connection.send_request(method, params)
        except ConnectionError:
            raise AgentFault(await self._death()) from None

    def _fault(self, error: RequestError) -> Fault:
        return faults.from_error(error.code, error, error.data, self._profile.login)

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

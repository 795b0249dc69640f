"""opencode.

Over ACP it drops its subagents' requests, all usage but that of a turn's last step, its retries,
and the status of its errors. The HTTP server that `opencode acp` always runs has them all.
"""

import asyncio
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx2
import psutil
from acp import RequestError

from threadpost.actors.provider import AgentFault
from threadpost.domain.reports import Fault
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.providers.acp.client import AcpClient, ClientParts, Ending
from threadpost.providers.acp.dialects import opencode_rules
from threadpost.providers.acp.start_again import StartAgain
from threadpost.providers.acp.tool_calls import ToolCall, amount, dig, items

_COMMAND = re.compile(r"\s*/(\S+)")
_KINDS = {"bash": "execute", "edit": "edit", "read": "read", "grep": "search", "glob": "search"}
_OPTIONS = [
    {"optionId": "once", "kind": "allow_once", "name": "Allow once"},
    {"optionId": "always", "kind": "allow_always", "name": "Always allow"},
    {"optionId": "reject", "kind": "reject_once", "name": "Reject"},
]
_TOKENS = (("input",), ("output",), ("reasoning",), ("cache", "read"), ("cache", "write"))
_LAST_EVENTS_SECONDS = 2.0
_LONGEST_RETRY_SECONDS = 60  # For a longer wait the thread rests, and frees its agent's place.


class OpencodeClient(AcpClient):
    def __init__(self, parts: ClientParts) -> None:
        super().__init__(parts)
        self._server: httpx2.AsyncClient | None = None
        self._commands = {"compact"}
        self._idle = asyncio.Event()
        self._idle.set()
        self._status: object = None  # Of the last error.
        self._ran_out = False
        self._requests: dict[str, asyncio.Task[None]] = {}

    async def start(self) -> None:
        if found := await asyncio.to_thread(_server_of, self._parts.process.pid):
            server, environment = found
            connected = asyncio.Event()
            self.spawn(self._follow(server, connected))
            await connected.wait()
            must_ask = self._parts.launch.permissions != "allow" and self._parts.profile.env_to_ask
            if must_ask and self._server:  # What listens may be a launcher instead.
                await self._check_that_it_asks(environment)

    async def _check_that_it_asks(self, environment: Mapping[str, str]) -> None:
        """Only opencode knows all its settings, and it reads them only when it starts."""
        try:
            config = (await self._call("GET", "/config")).raise_for_status().json()
        except httpx2.HTTPError as error:
            fault = Fault("failed", "Its agent did not give its settings.", str(error))
            raise AgentFault(fault) from None
        if variables := opencode_rules.variables_to_ask(config, environment):
            raise StartAgain(variables)

    def as_prompt(self, text: str) -> str:
        # It silently drops a prompt that starts like a command which it lacks, as a path does.
        command = _COMMAND.match(text)
        return f"The user writes: {text}" if command and command[1] not in self._commands else text

    def begin_prompt(self) -> None:
        super().begin_prompt()
        self._status, self._ran_out = None, False
        if self._server:
            self._idle.clear()

    async def end_prompt(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), _LAST_EVENTS_SECONDS)
        for request in list(self._requests.values()):
            request.cancel()
        await super().end_prompt()

    def ending(self, answer: Any) -> Ending:
        # Its server has reported those of each step.
        self.uncounted_tokens = () if self._server else AcpClient.uncounted_tokens
        ending = super().ending(answer)
        if ending != "completed":
            return ending
        # It says `end_turn` also where it was cancelled between two tries.
        return "cancelled" if self.cancelled else "cut_short" if self._ran_out else ending

    async def has_lost(self, conversation: str, error: RequestError) -> bool:
        """Over ACP, a lost conversation and any other failure give the same error."""
        if self._server:
            with suppress(httpx2.HTTPError):
                return (await self._call("GET", f"/session/{conversation}")).status_code == 404
        return await super().has_lost(conversation, error)

    def _code_of(self, error: RequestError) -> object:
        return self._status if self._status and dig(error.data, "errorName") else error.code

    def _heard(self, update: Any) -> None:
        self._commands.update(
            str(dig(it, "name")) for it in items(dig(update, "availableCommands"))
        )
        super()._heard(update)

    def _usage(self, update: Json) -> None:
        super()._usage(update | {"cost": None})

    def _completed(self, asked: Json) -> Json:
        """Its request would blank the arguments that its updates have given."""
        known = self._calls.get(str(asked.get("toolCallId")))
        return asked | {"rawInput": known.arguments | asked.get("rawInput", {})} if known else asked

    async def _needs_no_approval(self, call: ToolCall) -> bool:
        """Our rules make a request even of what the user's rules deny."""
        if not await super()._needs_no_approval(call):
            return False
        if not self._server:
            return True  # It is behind a launcher, and so are those rules.
        try:
            default_agent, *_ = (await self._call("GET", "/agent")).raise_for_status().json()
            requests = (await self._call("GET", "/permission")).raise_for_status().json()
        except httpx2.HTTPError:
            return False
        return not any(
            opencode_rules.denies(default_agent["permission"], request["permission"], pattern)
            for request in requests
            if call.fields.get("toolCallId") in (request["id"], dig(request, "tool", "callID"))
            for pattern in request["patterns"]
        )

    def _lasting_wording(self, option: Json) -> str:
        covers = "every use of this tool, or commands that start alike, until its agent stops"
        return f"{option.get('name')} ({covers})"

    async def _follow(self, server: httpx2.AsyncClient, connected: asyncio.Event) -> None:
        try:
            async with server, server.stream("GET", "/global/event") as events:
                events.raise_for_status()
                async for line in events.aiter_lines():
                    self._server = server
                    connected.set()
                    if line.startswith("data:"):
                        event = dig(json.loads(line.removeprefix("data:")), "payload")
                        self._event(dig(event, "type"), dig(event, "properties"))
        except httpx2.HTTPError, ValueError:
            pass  # It has exited, which the session reports.
        finally:
            self._server = None
            self._idle.set()
            connected.set()

    def _event(self, kind: object, event: Any) -> None:
        is_main = dig(event, "sessionID") == self.conversation
        match kind:
            case "permission.asked" if not is_main:
                self._requests[event["id"]] = self.spawn(self._ask_for_subagent(event))
            case "permission.replied" if request := self._requests.pop(event["requestID"], None):
                request.cancel()  # One answer may settle several requests.
            case "message.part.updated" if dig(event, "part", "type") == "step-finish":
                step = event["part"]
                tokens = sum(amount(dig(step, "tokens", *path)) for path in _TOKENS)
                self._meter.add(tokens, amount(step.get("cost")))
                self._listener.alive()
                if is_main:
                    self._ran_out = step.get("reason") == "length"
            case "session.error" if is_main:
                self._status = dig(event, "error", "data", "statusCode")
            case "session.status" if dig(event, "status", "type") == "retry":
                self._retry(event["status"])
            case "session.status" if is_main and dig(event, "status", "type") == "idle":
                self._idle.set()

    def _retry(self, retry: Json) -> None:
        words, next_at = str(retry.get("message")), amount(retry.get("next")) / 1000
        if (seconds := next_at - time.time()) > _LONGEST_RETRY_SECONDS:
            # It waits so long only where the service has told it to.
            reason = faults.blocking_reason(None, words, None) or faults.USAGE_LIMIT
            self._listener.broke(Fault("blocked", reason, words, next_at))
        else:
            self._retrying(RequestError(0, words), amount(retry.get("attempt")), seconds)

    async def _ask_for_subagent(self, request: Json) -> None:
        name, given = request["permission"], request.get("metadata") or {}
        patterns = ", ".join(items(request.get("patterns")))
        files = [dig(it, "filePath") for it in items(given.get("files"))] or [given.get("filepath")]
        moved = [dig(it, "movePath") for it in items(given.get("files"))]
        call = {
            "toolCallId": request["id"],
            "name": name,
            "title": f"{name} {patterns}",
            "kind": _KINDS.get(name, "other"),
            "rawInput": {key: value for key, value in given.items() if key != "files"},
            "locations": [{"path": path} for path in (*files, *moved) if path],
        }
        outcome = await self._permission({"toolCall": call, "options": _OPTIONS})
        self._requests.pop(request["id"], None)
        reply = {"reply": outcome.get("optionId", "reject")}
        with suppress(httpx2.HTTPError):
            await self._call("POST", f"/permission/{request['id']}/reply", reply)

    async def _call(self, method: str, path: str, body: Json | None = None) -> httpx2.Response:
        if not self._server:
            raise httpx2.ConnectError("The server is gone")
        where = {"directory": self._parts.launch.workspace}
        return await self._server.request(method, path, params=where, json=body)


def _server_of(pid: int) -> tuple[httpx2.AsyncClient, Mapping[str, str]] | None:
    """The agent's own server, and its variables. In a container, none is found."""
    with suppress(psutil.Error):
        started = psutil.Process(pid)
        for process in (started, *started.children(recursive=True)):
            for socket in process.net_connections("tcp4"):
                if socket.status == psutil.CONN_LISTEN:
                    environment = process.environ()
                    server = httpx2.AsyncClient(
                        base_url=f"http://127.0.0.1:{socket.laddr.port}",
                        auth=(
                            environment.get("OPENCODE_SERVER_USERNAME", "opencode"),
                            environment.get("OPENCODE_SERVER_PASSWORD", ""),
                        ),
                        timeout=None,
                        trust_env=False,
                        verify=False,  # It speaks no TLS, and loading certificates takes time.
                    )
                    return server, environment
    return None

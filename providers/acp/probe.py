"""Starts an agent only to see that it speaks ACP and, where it can tell, that it is logged in."""

import asyncio
import secrets
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from threadpost.actors.provider import AgentFault
from threadpost.domain.records import Place
from threadpost.domain.text import one_line
from threadpost.providers.acp.pipe import Pace, Pipe
from threadpost.providers.acp.tool_calls import dig
from threadpost.providers.programs import Program
from threadpost.providers.starter import Starter

_LOGIN_SECONDS = 10.0  # With some providers of models, an agent never finds out.


async def problem_with(program: Program, starter: Starter, place: Place) -> str | None:
    """What is wrong, with the remedy."""
    try:
        process = await starter.start_agent(program, place, f"doctor_{secrets.token_hex(4)}", {})
    except AgentFault as error:
        return error.fault.reason
    told: asyncio.Future[Any] = asyncio.Future()

    async def hear(method: str, params: Any, _is_notification: bool) -> None:
        if method == "auth/status_update" and _is_known(params) and not told.done():
            told.set_result(params)

    connection = Connection(hear, Pipe(process, Pace()))
    try:
        async with asyncio.timeout(starter.start_seconds):
            hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
            answer = await connection.send_request("initialize", hello)
            if dig(answer, "agentCapabilities", "auth", "status") is None:
                return None
            login = await connection.send_request("auth/status", {})
        if not _is_known(login):  # Codex says so after 100 ms, and goes on looking.
            await asyncio.wait([told], timeout=_LOGIN_SECONDS)
            login = told.result() if told.done() else login
    except ConnectionError, RequestError, TimeoutError:
        login = None
    finally:
        await connection.close()
        await process.end()
    if login is None:
        said = f" It said: {one_line(process.last_errors, 300)}" if process.last_errors else ""
        return f"It does not answer over ACP: {program.remedy}.{said}"
    if dig(login, "state") == "unauthenticated":
        return f"It is not logged in: {program.profile.login}."
    return None


def _is_known(login: Any) -> bool:
    return bool(dig(login, "state") != "unknown")

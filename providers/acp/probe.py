"""Starts an agent only to see that it speaks ACP and, where it can tell, that it is logged in."""

import asyncio

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from threadpost.domain.text import one_line
from threadpost.providers.acp.pipe import Pace, Pipe
from threadpost.providers.acp.tool_calls import dig
from threadpost.providers.processes import Processes
from threadpost.providers.programs import Program

_SECONDS = 20.0


async def problem_with(program: Program, processes: Processes, folder: str) -> str | None:
    """What is wrong, with the remedy."""
    remedy = (
        f"Run `threadpost install {program.name}`."
        if program.profile.package
        else f"Mend providers.{program.name}.command in config.toml."
    )
    try:
        process = await processes.start(program.command(), folder, program.environment)
    except OSError as error:
        return f"Its program cannot be run: {error.strerror}. {remedy}"
    connection = Connection(_ignore, Pipe(process, Pace()))
    try:
        async with asyncio.timeout(_SECONDS):
            hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
            answer = await connection.send_request("initialize", hello)
            if dig(answer, "agentCapabilities", "auth", "status") is None:
                return None
            login = await connection.send_request("auth/status", {})
    except (ConnectionError, RequestError, TimeoutError):
        login = None
    finally:
        await connection.close()
        await process.end()
    if login is None:
        said = f" It said: {one_line(process.last_errors, 300)}" if process.last_errors else ""
        return f"It does not answer over ACP. {remedy}{said}"
    if dig(login, "state") == "unauthenticated":
        return f"It is not logged in: {program.profile.login}."
    return None


async def _ignore(*_: object) -> None:
    return None

"""A provider that starts an ACP agent's process for each thread."""

import asyncio
import importlib
from dataclasses import replace
from typing import TYPE_CHECKING

from threadpost.actors.provider import AgentFault, Launch
from threadpost.domain.effects import RunTurn
from threadpost.domain.envelope import Letter
from threadpost.domain.records import Permissions
from threadpost.domain.reports import Fault, Ready, TurnEnded
from threadpost.providers.acp.host import Host
from threadpost.providers.git.command import REPOSITORY_VARIABLES
from threadpost.providers.processes import AgentProcess
from threadpost.providers.programs import Program

if TYPE_CHECKING:
    from threadpost.providers.acp.session import Session


class AcpProvider:
    runs_process = True

    def __init__(self, program: Program, host: Host) -> None:
        self._program = program
        self._host = host

    def missing(self) -> str | None:
        return self._program.missing()

    def agent(self, launch: Launch) -> "AcpAgent":
        return AcpAgent(self._program, self._host, launch)


class AcpAgent:
    """The process, and the session with it."""

    def __init__(self, program: Program, host: Host, launch: Launch) -> None:
        self._program = program
        self._host = host
        self._launch = launch
        self._permissions: Permissions = launch.permissions
        self._process: AgentProcess | None = None
        self._session: Session | None = None

    async def start(self) -> Ready:
        host, launch = self._host, self._launch
        process = self._process = await self._spawn()
        # The SDK takes half a second to load, which is better spent beside the agent's own start.
        module = await asyncio.to_thread(importlib.import_module, f"{__package__}.session")
        session: Session = module.Session(self._program.profile, host, launch, process)
        self._session = session
        try:
            async with asyncio.timeout(host.start_seconds):
                ready = await session.open()
        except TimeoutError:
            reason = f"Its agent did not start in {host.start_seconds:g} s (limits.start_seconds)."
            raise AgentFault(Fault("failed", reason, process.last_errors)) from None
        await session.wait_for_tools()
        self._launch = replace(launch, conversation=ready.conversation)
        return ready

    async def run(self, turn: RunTurn) -> TurnEnded:
        if self._program.profile.env_to_ask and turn.permissions != self._permissions:
            await self._start_again(turn.permissions)
        assert self._session
        return await self._session.run(turn)

    async def steer(self, letters: list[Letter]) -> bool:
        assert self._session
        return await self._session.steer(letters)

    def cancel(self) -> None:
        assert self._session
        self._session.cancel()

    async def close(self) -> None:
        try:
            if self._session:
                await self._session.close()
        finally:
            if self._process:
                await self._process.end()

    async def _start_again(self, permissions: Permissions) -> None:
        """An agent reads its environment only at its start."""
        await self.close()
        self._permissions = permissions
        if (await self.start()).forgot:
            raise AgentFault(Fault("interrupted", "Its agent lost the conversation on a restart."))

    async def _spawn(self) -> AgentProcess:
        program, launch = self._program, self._launch
        unwanted = {"THREADPOST_TOKEN", *REPOSITORY_VARIABLES}
        environment = {k: v for k, v in program.environment.items() if k not in unwanted}
        if self._permissions == "ask":
            environment |= program.profile.env_to_ask
        environment["THREADPOST_THREAD"] = launch.thread
        try:
            return await self._host.processes.start(
                program.command(), launch.workspace, environment
            )
        except OSError as error:
            reason = (
                f"Its agent's program cannot be run: {error.strerror}. See `threadpost doctor`."
            )
            raise AgentFault(Fault("blocked", reason)) from None

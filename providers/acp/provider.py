"""A provider that starts an ACP agent's process for each thread."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from threadpost.actors.provider import AgentFault, Launch
from threadpost.domain.effects import RunTurn
from threadpost.domain.envelope import Letter
from threadpost.domain.records import Permissions
from threadpost.domain.reports import Fault, Ready, TurnEnded
from threadpost.providers.acp.host import Host
from threadpost.providers.acp.offer import ListedModels
from threadpost.providers.acp.start_again import StartAgain
from threadpost.providers.git.layout import checkout_place
from threadpost.providers.processes import AgentProcess
from threadpost.providers.programs import Program
from threadpost.providers.sandbox.confinement import Confinement
lazy from threadpost.providers.acp.session import Session


class AcpProvider:
    runs_process = True

    def __init__(self, program: Program, host: Host) -> None:
        self.program = program
        self.host = host
        self._listed = ListedModels(program.profile.model_sources)

    @property
    def is_boxed(self) -> bool:
        return bool(self.program.launcher)

    def missing(self) -> str | None:
        return self.program.missing(self.host.starter.environments.search_path())

    def models(self, project: str) -> Sequence[str]:
        """The only models that it would take there. Empty where that is not known."""
        return self._listed.of(project, self._variables(project))

    def remember_models(self, project: str, models: Sequence[str]) -> None:
        self._listed.remember(project, self._variables(project), models)

    def agent(self, launch: Launch) -> AcpAgent:
        return AcpAgent(self, launch)

    def _variables(self, project: str) -> dict[str, str]:
        return self.host.starter.variables(self.program, checkout_place(project))


class AcpAgent:
    """The process, and the session with it."""

    def __init__(self, provider: AcpProvider, launch: Launch) -> None:
        self._provider = provider
        self._launch = launch
        self._process: AgentProcess | None = None
        self._session: Session | None = None
        self._confinement: Confinement | None = None
        self._cancelled = False

    async def start(self) -> Ready:
        try:
            return await self._start({})
        except StartAgain as again:
            await self.close()
            return await self._start(again.variables)

    async def _start(self, variables: Mapping[str, str]) -> Ready:
        program, host, launch = self._provider.program, self._provider.host, self._launch
        profile, self._confinement = program.profile, None
        if launch.permissions == "workspace":
            self._confinement = Confinement(program, launch)
            profile = await self._confinement.prepare(host.starter.variables(program, launch.place))
        settings = {} if launch.permissions == "allow" else {**profile.env_to_ask, **variables}
        process = await host.starter.start_agent(program, launch.place, launch.thread, settings)
        self._process = process
        # The SDK takes half a second to load, which is better spent beside the agent's own start.
        await asyncio.to_thread(lambda: Session)
        session = self._session = Session(
            replace(program, profile=profile), host, launch, process, self._confinement
        )
        try:
            async with asyncio.timeout(seconds := host.starter.start_seconds):
                ready: Ready = await session.open()
        except TimeoutError:
            reason = f"Its agent did not start in {seconds:g} s (limits.start_seconds)."
            raise AgentFault(Fault("failed", reason, process.last_errors)) from None
        await session.wait_for_tools()
        if launch.conversation is None:  # A restored one lists its own model for the default.
            self._provider.remember_models(launch.place.project, session.offer.models)
        self._launch = replace(launch, conversation=ready.conversation)
        return ready

    async def run(self, turn: RunTurn) -> TurnEnded:
        old, new = self._launch.permissions, turn.permissions
        env_to_ask = self._provider.program.profile.env_to_ask
        try:
            changes_level = old != new and ("workspace" in (old, new) or env_to_ask)
            if changes_level or (self._confinement and await self._confinement.is_outdated()):
                await self._start_again(new)
                if self._cancelled:
                    self.cancel()  # It went to the session that has just been closed.
            assert self._session
            async with self._confinement.turn() if self._confinement else nullcontext():
                return await self._session.run(turn)
        finally:
            self._cancelled = False

    async def steer(self, letters: list[Letter]) -> bool:
        assert self._session
        return await self._session.steer(letters)

    def cancel(self) -> None:
        assert self._session
        self._cancelled = True
        self._session.cancel()

    async def close(self) -> None:
        try:
            if self._session:
                await self._session.close()
        finally:
            if self._process:
                await self._process.end()
            if self._confinement:
                await self._confinement.close()

    async def _start_again(self, permissions: Permissions) -> None:
        """An agent reads its environment and its sandbox's settings only at its start."""
        await self.close()
        assert self._session
        state = self._session.meter.state
        self._launch = replace(self._launch, permissions=permissions, state=state)
        if (await self.start()).forgot:
            raise AgentFault(Fault("interrupted", "Its agent lost the conversation on a restart."))

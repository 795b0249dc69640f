"""One run of an agent under `workspace`."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from threadpost.actors.provider import Launch, blocked
from threadpost.providers.acp.tool_calls import ToolCall
from threadpost.providers.builtin import Profile
from threadpost.providers.json_settings import merged
from threadpost.providers.programs import Program
from threadpost.providers.sandbox import agents
from threadpost.providers.sandbox.agents import Plan, SandboxSettings
from threadpost.providers.sandbox.boundary import Boundary, is_confinable, safe_search_path
from threadpost.providers.sandbox.controls import nested_controls
from threadpost.providers.sandbox.hard_links import linked_outside
from threadpost.providers.sandbox.repository import git_settings, inherited_change, own_branch
from threadpost.providers.sandbox.system import SANDBOXED_AGENTS, sandbox_problem
from threadpost.providers.sandbox.upkeep import Upkeep, finish_interrupted

_MOST_PROTECTED = 200  # They all go into one argument of a command, whose size Linux limits.


class Confinement:
    def __init__(self, program: Program, launch: Launch) -> None:
        self.in_background = self._in_turn = False
        self._lock = asyncio.Lock()
        self._program = program
        self._place = launch.place
        self._note = launch.listener.note
        self._scratch = program.home / "sandboxes" / launch.thread
        self._boundary: Boundary | None = None
        self._upkeep: Upkeep | None = None  # Only where commands run unasked.

    async def prepare(self, environment: Mapping[str, str]) -> Profile:
        """How to run the agent, given the variables that it would otherwise get."""
        profile = self._program.profile
        settings = await self._settings(environment)
        mode = settings.mode or profile.modes.get("ask")
        return replace(
            profile,
            env_to_ask={**profile.env_to_ask, **settings.env},
            session_meta=merged(profile.session_meta, settings.meta),
            modes={"workspace": mode} if mode else {},
        )

    def grants(self, call: ToolCall) -> bool:
        granted = self._boundary is not None and self._boundary.allows(call)
        if self._upkeep and not granted:
            self._upkeep.requests.append(call)
        return granted

    async def is_outdated(self) -> bool:
        async with self._lock:
            return self._upkeep is not None and await self._upkeep.is_outdated()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """After a turn that fails, the agent is closed, and `close` does the rest."""
        async with self._lock:
            self._in_turn = True
            if self._upkeep:
                await self._upkeep.begin_turn()
        yield
        self._in_turn = False
        await self.inspect()

    async def inspect(self) -> None:
        """After a turn, and after the work that it left in the background."""
        async with self._lock:
            if self._upkeep and not self._in_turn:
                await self._upkeep.end_turn(goes_on=self.in_background)

    async def close(self) -> None:
        """Once the process has ended."""
        async with self._lock:
            upkeep, self._upkeep = self._upkeep, None
            if upkeep:
                await upkeep.close()

    async def _settings(self, environment: Mapping[str, str]) -> SandboxSettings:
        program, place, workspace = self._program, self._place, Path(self._place.workspace)
        if not is_confinable(place, program.home, environment):
            self._note("Its workspace holds your settings or git's, so it asks as under `ask`.")
            return SandboxSettings()
        own = own_branch(place)
        await finish_interrupted(self._scratch, place, own, self._note)
        search_path = {"PATH": safe_search_path(workspace, environment)}
        environment = {**environment, **search_path}
        git = await git_settings(place)
        controls = await asyncio.to_thread(nested_controls, workspace)
        has_sandbox = program.agent in SANDBOXED_AGENTS and not program.launcher
        linked = await asyncio.to_thread(linked_outside, workspace) if has_sandbox else []
        more = [*git.sources, *controls, *linked]
        boundary = Boundary.around(place, program.home, environment, more)
        self._boundary = boundary
        if commit := await inherited_change(place, boundary.protected):
            reason = (
                f"Its worktree has a thread's commit, {commit[:12]}, that changes what git or an"
                " agent runs outside the sandbox. Read it, and merge it into a branch of yours."
            )
            raise blocked(reason)
        if program.launcher:  # Of the far side, the hub knows neither the sandbox nor the PATH.
            environment, search_path = program.profile.env, {}
        if program.agent == "opencode":
            rules = agents.opencode(environment, program.profile.env_to_ask)
            return SandboxSettings(env=search_path | rules)
        if not has_sandbox:
            return SandboxSettings(env=search_path)
        assert program.agent
        problem = await sandbox_problem(program.agent, environment)
        if problem := problem or _unfit(boundary, program.agent):
            self._note(f"Its commands ask for permission. {problem}")
            return SandboxSettings(env=search_path)

        plan = Plan(place, boundary, own, self._scratch, environment)
        # In the user's own folder stand-ins would be in the way, and Claude can do without.
        for_claude = plan.read_only if own else []
        mount_points = agents.codex_mount_points(plan) if program.agent == "codex" else for_claude
        self._upkeep = Upkeep(plan, controls, mount_points, self._note)
        for_git = await self._upkeep.open(git.ignore_file)
        if program.agent == "claude":
            settings = agents.claude(plan)
        else:
            first, *rest = program.profile.command
            path = program.path(environment["PATH"]) or first
            settings = agents.codex(plan, [*program.interpreter(path), path, *rest])
        return replace(settings, env={**search_path, **for_git, **settings.env})


def _unfit(boundary: Boundary, agent: str) -> str | None:
    if len(boundary.protected) > _MOST_PROTECTED:
        return "Its workspace holds too many repositories or hard links for a sandbox to protect."
    for path in (boundary.workspace, boundary.hub_home, *boundary.protected):
        if re.search(r"[*?[\]]", str(path)):
            return f"Its sandbox would read the path {path} as a pattern. Rename that folder."
    for name in agents.CODEX_GUARDS if agent == "codex" else ():
        if (boundary.workspace / name).is_symlink():
            return f"Its sandbox does not start in a workspace where {name} is a link."
    return None

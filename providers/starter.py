"""Starts a provider's agent, or a worktree's set-up: here, or behind the provider's launcher."""

import asyncio
import base64
import codecs
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from threadpost.actors.provider import blocked
from threadpost.domain.records import Place
from threadpost.domain.text import one_line
from threadpost.providers import launchers
from threadpost.providers.environments import Environments
from threadpost.providers.launchers import FarCommand
from threadpost.providers.processes import AgentProcess, Processes
from threadpost.providers.programs import Program
from threadpost.providers.proxies import bypassing_proxies

_READ_BYTES = 64 * 1024
_CAUSE_CHARS = 200
_LAST_OUTPUT_SECONDS = 1.0


@dataclass(frozen=True)
class Starter:
    """Whatever cannot be started raises an `AgentFault` that is `blocked`, and names the cause."""

    programs: Mapping[str, Program]
    environments: Environments
    processes: Processes
    port: int
    start_seconds: float

    def variables(self, program: Program, place: Place) -> dict[str, str]:
        """The user's environment in that place, with the provider's on top."""
        return self.environments.of(place) | dict(program.profile.env)

    async def start_agent(
        self, program: Program, place: Place, thread: str, settings: Mapping[str, str]
    ) -> AgentProcess:
        """`settings` are further variables."""
        profile, variables = program.profile, self.variables(program, place)
        settings = {**profile.env_in(place, variables), **settings, "THREADPOST_THREAD": thread}
        if program.launcher:
            return await self._launch(program, FarCommand(profile.command, place, thread, settings))
        path = _path(program, variables)
        command = [*program.interpreter(path), path, *profile.command[1:]]
        try:
            environment = bypassing_proxies(_with_script(program, variables | settings))
            return await self.processes.start(command, place.workspace, environment)
        except OSError as error:
            name = os.path.basename(command[0])
            raise blocked(f"`{name}` cannot be run ({error.strerror}): {program.remedy}.") from None

    async def run(
        self, provider: str, place: Place, command: Sequence[str], output: Callable[[str], None]
    ) -> int:
        """Run a command where that provider's agent would run, and return its exit status."""
        program = self.programs.get(provider)
        if program and program.launcher:
            thread = os.path.basename(place.workspace)  # A worktree is named after its thread.
            job = FarCommand(command, place, thread, {}, converses=False)
            process = await self._launch(program, job)
        else:
            process = await self._start_command(command, place)
        copying = asyncio.create_task(_copy(process.output, output))
        try:
            await process.exited.wait()
            # What it left running may keep its output open.
            await asyncio.wait([copying], timeout=_LAST_OUTPUT_SECONDS)
        finally:
            copying.cancel()
            await process.end()
        if process.last_errors:  # These are the launcher's own.
            output(f"{process.last_errors}\n")
        assert process.status is not None
        return process.status

    async def _start_command(self, command: Sequence[str], place: Place) -> AgentProcess:
        words = [os.path.expanduser(command[0]), *command[1:]]
        try:
            process = await self.processes.start(
                words, place.workspace, self.environments.of(place), errors=subprocess.STDOUT
            )
        except OSError as error:
            raise blocked(f"`{one_line(command[0])}` cannot be run: {error.strerror}.") from None
        process.close_input()
        return process

    async def _launch(self, program: Program, job: FarCommand) -> AgentProcess:
        # Of the user's variables, only those that the config gives go to the far side.
        configured = self.environments.settings(job.place.project).env | dict(program.profile.env)
        variables = {**configured, **job.variables}
        job = replace(
            job, variables=_with_script(program, variables) if job.converses else variables
        )
        users = self.environments.of(job.place)
        command = [_path(program, users), *launchers.arguments(program.launcher, job, self.port)]
        try:
            environment = launchers.environment(program.launcher, users)
            # Not in the workspace, where a relative path would name a file that the agent can edit.
            process = await self.processes.start(command, os.sep, environment, is_launcher=True)
        except OSError as error:
            cause = error.strerror
            raise blocked(f"Its launcher cannot be run ({cause}): {program.remedy}.") from None
        try:
            if problem := await self._run_script(process, job):
                raise blocked(problem, process.last_errors)
        except BaseException:
            await process.end()
            raise
        return process

    async def _run_script(self, process: AgentProcess, job: FarCommand) -> str | None:
        """Why the job's program has not started on the far side."""
        try:
            process.write(launchers.script(job))
            answer = await asyncio.wait_for(launchers.answer(process.output), self.start_seconds)
        except ConnectionError:
            answer = None
        except TimeoutError:
            return (
                f"Its launcher got no answer from the far side in {self.start_seconds:g} s"
                " (limits.start_seconds)."
            )
        match answer:
            case "started":
                return None
            case "no-folder":
                return (
                    f"The far side of its launcher lacks the folder {job.place.workspace}."
                    " Mount or share it there, under the same path."
                )
            case "no-program":
                return (
                    f"The far side of its launcher lacks `{one_line(job.command[0])}`."
                    " Install it there, on the PATH that `sh` gets."
                )
        return await _why_it_ended(process)


async def _why_it_ended(launcher: AgentProcess) -> str:
    await launcher.end()
    if said := launcher.last_errors:
        return f"Its launcher failed: {one_line(' '.join(said.splitlines()[-3:]), _CAUSE_CHARS)}"
    if launcher.status:
        return f"Its launcher failed with status {launcher.status}."
    return "Its launcher must run the command that follows it, and pass on its input (`docker -i`)."


async def _copy(stream: asyncio.StreamReader, output: Callable[[str], None]) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    while data := await stream.read(_READ_BYTES):
        output(decoder.decode(data))


def _with_script(program: Program, variables: dict[str, str]) -> dict[str, str]:
    """The script itself goes into the variable, since a far side lacks our files."""
    if not (script := program.profile.node_script):
        return variables
    url = f"data:text/javascript;base64,{base64.b64encode(script.read_bytes()).decode()}"
    return variables | {"NODE_OPTIONS": f"{variables.get('NODE_OPTIONS', '')} --import={url}"}


def _path(program: Program, variables: Mapping[str, str]) -> str:
    search_path = variables.get("PATH", os.defpath)
    if path := program.path(search_path):
        return path
    raise blocked(str(program.missing(search_path)))

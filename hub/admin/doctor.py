"""Finds what is wrong with a home and its agents, and says how to mend it."""

import asyncio
import os
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from threadpost.domain.config import Config
from threadpost.domain.records import Place
from threadpost.domain.refusals import Refused
from threadpost.hub.admin.install import node_problem, outdated
from threadpost.hub.config_file import read_config
from threadpost.hub.home import Home
from threadpost.persistence import files, inspection, schema
from threadpost.providers.acp.probe import problem_with
from threadpost.providers.environments import Environments
from threadpost.providers.git.projects import Projects
from threadpost.providers.processes import Processes
from threadpost.providers.programs import Program, programs
from threadpost.providers.sandbox.system import SANDBOXED_AGENTS, sandbox_problem
from threadpost.providers.starter import Starter

_LOW_DISK_BYTES = 50 * 1024 * 1024
_ANY_PORT = 20_000  # For a launcher to forward, where this home has not had a hub yet.


class Finding(NamedTuple):
    """`absent` is something optional that is not there."""

    check: str
    result: Literal["ok", "absent", "fault"]
    detail: str


def examine(home: Home) -> list[Finding]:
    try:
        config = read_config(home)
        where = str(home.config) if home.config.exists() else "There is none: the defaults apply."
        findings = [Finding("config", "ok", where)]
    except Refused as refusal:
        config, findings = Config(), [Finding("config", "fault", refusal.detail)]
    if config.on_pending and not shutil.which(os.path.expanduser(config.on_pending[0])):
        detail = f"`{config.on_pending[0]}` is not installed. Install it, or mend config.toml."
        findings.append(Finding("on_pending", "fault", detail))
    known = programs(config, home.path)
    agents = asyncio.run(_agents(home, config, known))
    return [*_home(home), *findings, *_journal(home), _git(), _node(known), *agents]


def _home(home: Home) -> Iterator[Finding]:
    nearest = next(folder for folder in (home.path, *home.path.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        detail = f"{nearest} is not a folder that you can write. Set THREADPOST_HOME to one."
        yield Finding("home", "fault", detail)
    elif shutil.disk_usage(nearest).free < _LOW_DISK_BYTES:
        yield Finding("home", "fault", f"The disk of {home.path} is nearly full. Free some space.")
    else:
        yield Finding("home", "ok", str(home.path))


def _journal(home: Home) -> Iterator[Finding]:
    if not home.journal.exists():
        yield Finding("journal", "ok", "There is none yet: the first start makes it.")
        return
    try:
        current = files.format_of(home.journal) == schema.format_version()
        with inspection.read_only(home.journal) as connection:
            damage = inspection.damage(connection)
            blocked = inspection.blocked_threads(connection) if current and not damage else []
    except schema.TooNew as error:
        yield Finding("journal", "fault", f"{home.journal} cannot be used: {error}.")
        return
    except sqlite3.Error as error:
        damage = str(error)
    if damage:
        remedy = "Run `threadpost backup --restore FILE`, or move it away to start afresh."
        yield Finding("journal", "fault", f"{home.journal} is damaged ({damage}). {remedy}")
        return
    yield Finding("journal", "ok", f"{home.journal} is intact.")
    for thread, reason in blocked:
        yield Finding(thread, "fault", reason)


def _git() -> Finding:
    if path := shutil.which("git"):
        return Finding("git", "ok", path)
    return Finding(
        "git", "fault", "git is not installed, so worktrees are not one project. Install it."
    )


def _node(known: dict[str, Program]) -> Finding:
    if problem := node_problem():
        needed = any(
            p.is_installable and not p.own_node() and p.path(os.environ.get("PATH", ""))
            for p in known.values()
        )
        return Finding("node", "fault" if needed else "absent", problem)
    return Finding("node", "ok", str(shutil.which("node")))


async def _agents(home: Home, config: Config, known: dict[str, Program]) -> list[Finding]:
    """Each is started as a thread in this folder would be."""
    environments, processes = Environments(home.path, config, os.environ), Processes(home.path)
    port = home.last_port() or _ANY_PORT
    starter = Starter(known, environments, processes, port, config.limits.start_seconds)
    place = await _here(home)
    search_path = environments.of(place).get("PATH", os.defpath)

    async def check(program: Program) -> Finding:
        if missing := program.missing(search_path):
            wanted = program.name in (config.default_provider, *config.providers)
            return Finding(program.name, "fault" if wanted else "absent", missing)
        problem = await problem_with(program, starter, place)
        path = str(program.path(search_path))
        detail = problem or (f"Behind {path}" if program.launcher else path)
        if program.agent and program.is_installable and (advice := outdated(program.agent, home)):
            detail += f" ({advice})"
        return Finding(program.name, "fault" if problem else "ok", detail)

    try:
        findings = await asyncio.gather(*map(check, known.values()))
    finally:
        await processes.close()
    if all(finding.result == "absent" for finding in findings):
        detail = "No agent is installed. Run `threadpost install claude`, or another of these."
        findings.append(Finding("agents", "fault", detail))
    for name in SANDBOXED_AGENTS:
        if not known[name].launcher and known[name].path(search_path):
            problem = await sandbox_problem(name, starter.variables(known[name], place))
            outcome = f"ask. {problem}" if problem else "run unasked."
            detail = f"Under `workspace`, its commands {outcome}"
            findings.append(Finding(f"{name} sandbox", "absent" if problem else "ok", detail))
    return findings


async def _here(home: Home) -> Place:
    folder = str(Path.cwd())
    try:
        return await Projects(home.path).locate(folder)
    except Refused:
        return Place(folder, folder, "folder")

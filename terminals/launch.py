"""Forks a companion for this process, and becomes the agent."""

import logging
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from threadpost.domain.refusals import Refused
from threadpost.domain.views import Json
from threadpost.providers.proxies import bypassing_proxies
from threadpost.terminals.agent import TOKEN_VARIABLE, Run, TerminalAgent
from threadpost.terminals.claude import Claude
from threadpost.terminals.codex import Codex
from threadpost.terminals.companion import Companion
from threadpost.terminals.gemini import Gemini
from threadpost.terminals.hook import SOCKET_VARIABLE
from threadpost.terminals.link import Link
from threadpost.terminals.opencode import Opencode

AGENTS: dict[str, type[TerminalAgent]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "opencode": Opencode,
}

_LONGEST_TEMPORARY_FOLDER = 70  # A socket's whole path may have 103 bytes on macOS.


def find_program(name: str, installed: Callable[[], str | None]) -> str:
    """Refuses an agent that could not start, before a thread is made for it."""
    if name not in AGENTS:
        raise Refused("invalid", f"“{name}” has no terminal. Choose from {', '.join(AGENTS)}.")
    if not (program := shutil.which(name) or installed()):
        raise Refused("invalid", f"`{name}` is not on your PATH. Install the agent itself first.")
    AGENTS[name].check(os.environ)
    return os.path.abspath(program)


def become(
    name: str,
    program: str,
    arguments: Sequence[str],
    ready: Json,
    link: Link,
    start_log: Callable[[], None],
) -> NoReturn:
    """`ready` is the last step of `terminal_start`."""
    start, environment = ready["start"], os.environ | ready["variables"]
    os.chdir(start["folder"])
    scratch = _scratch()
    conversation, token = start["conversation"], start["token"]
    run = Run(program, scratch, f"{ready['url']}/mcp", token, conversation, environment)
    agent = AGENTS[name](run)
    ours, variables = agent.prepare()
    if conversation:
        ours += [agent.resume_option, conversation]
    if start["model"] and not {"--model", "-m"} & {word.partition("=")[0] for word in arguments}:
        ours += ["--model", start["model"]]
    with socket.create_server(str(scratch / "hooks"), family=socket.AF_UNIX) as hooks:
        _fork(Companion(agent, link, hooks, ready["backgroundSeconds"]), start_log)
    variables |= {
        "PWD": start["folder"],
        "THREADPOST_THREAD": start["threadId"],
        TOKEN_VARIABLE: token,
        SOCKET_VARIABLE: str(scratch / "hooks"),
    }
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program, [program, *ours, *arguments], bypassing_proxies(environment | variables))


def _scratch() -> Path:
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
    return Path(tempfile.mkdtemp(prefix="threadpost-", dir=None if fits else "/tmp"))


def _fork(companion: Companion, start_log: Callable[[], None]) -> None:
    """It stays the agent's child: with permissions off, Claude takes a ring from no one else."""
    agent = os.getpid()
    if os.fork():
        return
    try:
        os.setsid()  # The terminal's signals are not for it.
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in range(3):
            os.dup2(nothing, descriptor)
        start_log()
        companion.accompany(agent)
    except Exception:
        logging.getLogger(__name__).exception("A terminal's companion failed")
    finally:
        os._exit(0)

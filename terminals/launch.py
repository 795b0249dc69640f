"""Opens a thread for this process, forks its companion, and becomes the agent."""

import logging
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from threadpost.cli.launcher import connect
from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home
from threadpost.hub.log import log_to
from threadpost.terminals.claude import Claude
from threadpost.terminals.codex import Codex
from threadpost.terminals.companion import Companion
from threadpost.terminals.gemini import Gemini
from threadpost.terminals.hook import SOCKET_VARIABLE
from threadpost.terminals.interface import TOKEN_VARIABLE, Interface, Run
from threadpost.terminals.link import Link
from threadpost.terminals.opencode import Opencode

INTERFACES: dict[str, type[Interface]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "opencode": Opencode,
}

_LONGEST_TEMPORARY_FOLDER = 70  # A socket's whole path may have 103 bytes on macOS.


def become(
    agent: str,
    arguments: Sequence[str],
    home: Home,
    folder: str,
    thread: str | None,
    title: str | None,
) -> NoReturn:
    program = _program(agent, home)
    INTERFACES[agent].check(os.environ)
    with closing(connect(home)) as hub:
        start = hub.call(
            "terminal_open", agent=agent, pid=os.getpid(), folder=folder, thread=thread, title=title
        )
    os.chdir(start["folder"])
    scratch = _scratch()
    conversation, token = start["conversation"], start["token"]
    run = Run(program, scratch, f"{start['url']}/mcp", token, conversation, dict(os.environ))
    interface = INTERFACES[agent](run)
    ours, variables = interface.prepare()
    if conversation:
        ours += [interface.resume_option, conversation]
    if start["model"] and not {"--model", "-m"} & {word.partition("=")[0] for word in arguments}:
        ours += ["--model", start["model"]]
    with socket.create_server(str(scratch / "hooks"), family=socket.AF_UNIX) as hooks:
        link = Link(home, start["threadId"], start["process"])
        _fork(Companion(interface, link, hooks), home)
    variables |= {
        "PWD": start["folder"],
        "THREADPOST_THREAD": start["threadId"],
        TOKEN_VARIABLE: token,
        SOCKET_VARIABLE: str(scratch / "hooks"),
    }
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program, [program, *ours, *arguments], os.environ | variables)


def _program(agent: str, home: Home) -> str:
    if agent not in INTERFACES:
        raise Refused("invalid", f"“{agent}” has no terminal. Choose from {', '.join(INTERFACES)}.")
    if program := shutil.which(agent):
        return os.path.abspath(program)
    from threadpost.hub.admin.install import installed_program

    if program := installed_program(agent, home):
        return program
    raise Refused("invalid", f"`{agent}` is not on your PATH. Install the agent itself first.")


def _scratch() -> Path:
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
    return Path(tempfile.mkdtemp(prefix="threadpost-", dir=None if fits else "/tmp"))


def _fork(companion: Companion, home: Home) -> None:
    """It stays the agent's child: with permissions off, Claude takes a ring from no one else."""
    agent = os.getpid()
    if os.fork():
        return
    try:
        os.setsid()  # The terminal's signals are not for it.
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in range(3):
            os.dup2(nothing, descriptor)
        log_to(home.log)
        companion.accompany(agent)
    except Exception:
        logging.getLogger(__name__).exception("A terminal's companion failed")
    finally:
        os._exit(0)

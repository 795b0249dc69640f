"""Whether this machine can run an agent's sandbox."""

import asyncio
import os
import shutil
import sys
from collections.abc import Mapping

from threadpost.domain.text import one_line

# What each agent's sandbox needs on Linux. Codex brings a bubblewrap, for where there is none.
_NEEDS = {"claude": {"bwrap": "bubblewrap", "socat": "socat"}, "codex": {}}
_TRIAL = ("--unshare-user", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/")

SANDBOXED_AGENTS = tuple(_NEEDS)


def find(program: str, environment: Mapping[str, str]) -> str | None:
    folders = filter(os.path.isabs, os.get_exec_path(environment))
    return shutil.which(program, path=os.pathsep.join(folders))


async def sandbox_problem(agent: str, environment: Mapping[str, str]) -> str | None:
    """Why one of `SANDBOXED_AGENTS` cannot sandbox its commands here, with the remedy."""
    if sys.platform == "darwin":  # Its sandbox is part of the system.
        return None
    lacking = [package for name, package in _NEEDS[agent].items() if not find(name, environment)]
    if lacking:
        return (
            f"Its sandbox needs {' and '.join(lacking)}."
            f" On Debian or Ubuntu, run `sudo apt install {' '.join(lacking)}`."
        )
    if bwrap := find("bwrap", environment):
        trial = await asyncio.create_subprocess_exec(
            *(bwrap, *_TRIAL, "--proc", "/proc", "/bin/sh", "-c", ":"),
            stdin=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        _, error = await trial.communicate()
        if trial.returncode:
            return (
                f"bubblewrap cannot start a sandbox ({one_line(error.decode(errors='replace'))})."
                " Allow it to make user namespaces: Ubuntu needs an AppArmor profile for that."
            )
    return None

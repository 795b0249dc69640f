"""Running git."""

import asyncio
import os
from typing import NamedTuple

# These would make git answer for the repository of whatever started the hub, such as a hook.
REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}
)


class Outcome(NamedTuple):
    ok: bool
    output: str
    error: str


async def git(folder: str, *arguments: str) -> Outcome:
    """Raises `FileNotFoundError` where git is not installed."""
    environment = {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES}
    process = await asyncio.create_subprocess_exec(
        *("git", "-C", folder, *arguments),
        env=environment | {"LC_ALL": "C"},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, error = await process.communicate()
    return Outcome(
        process.returncode == 0,
        os.fsdecode(output).removesuffix("\n"),
        error.decode(errors="replace").strip(),
    )

"""Running git, and the hooks that it would run."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from threadpost.domain.text import both_ends, one_line

# These would make git answer for the repository of whatever started the hub, such as a hook.
REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}
)

_FOR_A_PROGRAM = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}
_LIMIT_SECONDS = 120  # git waits for ever on a named pipe that stands in a file's place.
_ERROR_CHARS = 4000
_CAUSE_CHARS = 400

_waiters = ThreadPoolExecutor(1000)  # In asyncio's small pool, slow checkouts would hold up all.

# Its input is a pipe from the hub, which closes when the hub dies. Then its whole group is killed.
_WHILE_THE_HUB_LIVES = """
exec 3<&0 </dev/null
(read -r _ <&3; kill -KILL 0) &
"$@" 3<&-
status=$?
kill $!
exit $status
"""


class GitError(Exception):
    """`reason` is a sentence for the operator, and `detail` is what a command printed."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


class GitMissing(GitError):
    pass


class Ran(NamedTuple):
    ok: bool
    output: str
    error: str

    def checked(self) -> str:
        if not self.ok:
            raise GitError(f"git failed: {self.cause}", self.error)
        return self.output

    def found(self) -> str:
        """For a command that fails in silence where nothing matches."""
        return self.checked() if self.error else self.output

    @property
    def cause(self) -> str:
        _, _, last = self.error.rpartition("fatal: ")
        return one_line(last, _CAUSE_CHARS)


async def git(
    folder: str,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    slow: bool = False,
    given: str = "",
    max_bytes: int = -1,
) -> Ran:
    """Without `env`, it has the hub's. A `slow` command has no time limit, and no input."""
    if env is None:
        env = {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES}
    command = [_program(), "-C", folder, *arguments]
    environment = {**env, **_FOR_A_PROGRAM}
    if slow:
        return await run_slow(command, os.sep, environment)
    try:
        async with asyncio.timeout(_LIMIT_SECONDS):
            return await _run(command, os.sep, environment, given, max_bytes)
    except TimeoutError:
        return Ran(False, "", f"it gave no answer in {_LIMIT_SECONDS} s.")


async def run_slow(command: Sequence[str], folder: str, environment: Mapping[str, str]) -> Ran:
    """It dies with the hub, so it never works beside the next hub's second try."""
    return await _run(["/bin/sh", "-c", _WHILE_THE_HUB_LIVES, "sh", *command], folder, environment)


async def _run(
    command: Sequence[str],
    folder: str,
    environment: Mapping[str, str],
    given: str | None = None,
    max_bytes: int = -1,
) -> Ran:
    # Files, because what a hook or a filter leaves running would keep a pipe open.
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        tempfile.TemporaryFile() if given else open(os.devnull, "wb+") as source,
    ):
        source.write(os.fsencode(given or ""))
        source.seek(0)
        # uvloop would fork the whole hub for each command, which adds a twentieth to a worktree.
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE if given is None else source,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        ended = asyncio.wrap_future(_waiters.submit(process.wait))
        with process.stdin or contextlib.nullcontext():
            try:
                status = await asyncio.shield(ended)
            except asyncio.CancelledError:
                await _end(process.pid, ended)
                raise
        output.seek(0)
        errors.seek(0)
        return Ran(
            status == 0,
            os.fsdecode(output.read(max_bytes)).removesuffix("\n"),
            both_ends(errors.read().decode(errors="replace").strip(), _ERROR_CHARS),
        )


async def _end(group: int, ended: asyncio.Future[int]) -> None:
    """On SIGTERM, git removes its lock files and whatever it has half made."""
    for sign in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError):
            os.killpg(group, sign)
            await asyncio.wait([ended], timeout=1)


def _program() -> str:
    """The hub's own git. A project's PATH may lead into a folder that an agent can write."""
    if found := shutil.which("git"):
        return found
    raise GitMissing("git is not installed.")

"""Agent processes: each in a group of its own, and none outliving its thread or the hub."""

import asyncio
import contextlib
import hashlib
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from threadpost.providers import sweep

_ANSWER_SECONDS = 0.002
_ERROR_TAIL_BYTES = 2000
_EXIT_SECONDS = 1.0  # For each of: closing its input, SIGTERM, SIGKILL.
_FLOOD_PAUSE_SECONDS = 0.02
_LAST_WORDS_SECONDS = 0.2  # A daemon that it started may keep the pipe open.


class AgentProcess(asyncio.SubprocessProtocol):
    """asyncio's own `Process.wait` would also wait for every child that has kept a pipe open."""

    def __init__(self, mark: str | None) -> None:
        """A launcher has no mark."""
        self.exited = asyncio.Event()
        self.output = asyncio.StreamReader()
        self._mark = mark
        self._errors = b""
        self._errors_ended = asyncio.Event()
        self._transport: asyncio.SubprocessTransport

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def status(self) -> int | None:
        return self._transport.get_returncode()

    @property
    def last_errors(self) -> str:
        """The end of its standard error. A word that was cut, perhaps a token, is left out."""
        tail = self._errors.decode(errors="replace")
        return (tail.partition(" ")[2] if len(self._errors) == _ERROR_TAIL_BYTES else tail).strip()

    def write(self, data: bytes) -> None:
        pipe = self._pipe(0)
        if pipe.is_closing():
            raise ConnectionError("The agent has closed its input")
        pipe.write(data)

    def unwritten_bytes(self) -> int:
        return int(self._pipe(0).get_write_buffer_size())

    def close_input(self) -> None:
        self._pipe(0).close()

    async def end(self) -> None:
        try:
            if self._mark is None:
                await self._stop(sweep.LAUNCHER_SECONDS)
            else:
                family = []
                if not self.exited.is_set():
                    family = await asyncio.to_thread(sweep.descendants, self.pid)
                await self._stop(_EXIT_SECONDS)
                sweep.kill_groups(family)
                await asyncio.to_thread(sweep.sweep, self._mark)
            if self._pipe(2):  # Its exit can be noticed before its last words are read.
                await _wait_at_most(_LAST_WORDS_SECONDS, self._errors_ended)
        finally:
            self._transport.close()

    async def _stop(self, seconds_to_save: float) -> None:
        """Ask, then tell, then force. Agents save their conversation when their input closes."""
        self.close_input()
        await _wait_at_most(seconds_to_save, self.exited)
        for sign in (signal.SIGTERM, signal.SIGKILL):
            # Once it has exited, its id may become another's. The sweep then finds its children.
            if not self.exited.is_set():
                self._signal_group(sign)
            await _wait_at_most(_EXIT_SECONDS, self.exited)

    def _signal_group(self, sign: signal.Signals) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, sign)

    def _pipe(self, descriptor: int) -> Any:
        return self._transport.get_pipe_transport(descriptor)

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self.output.set_transport(self._pipe(1))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.output.feed_data(data)
            return
        self._errors = (self._errors + data[-_ERROR_TAIL_BYTES:])[-_ERROR_TAIL_BYTES:]
        if len(data) > _ERROR_TAIL_BYTES:
            self._pipe(2).pause_reading()
            asyncio.get_running_loop().call_later(_FLOOD_PAUSE_SECONDS, self._read_errors_again)

    def _read_errors_again(self) -> None:
        if (pipe := self._pipe(2)) and not pipe.is_closing():
            pipe.resume_reading()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.output.feed_eof()
        elif fd == 2:
            self._errors_ended.set()

    def process_exited(self) -> None:
        self.exited.set()
        # Children that dropped the mark are still in its group, whose id they keep taken.
        if self._mark:
            self._signal_group(signal.SIGKILL)


async def _wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


class Processes:
    """Starts the agents of one hub."""

    def __init__(self, home: Path) -> None:
        self._home_mark = f"{hashlib.sha256(os.fsencode(home)).hexdigest()[:16]}/"
        self._hub_mark = f"{self._home_mark}{secrets.token_hex(8)}/"
        self._runs = count(1)
        self._watcher: subprocess.Popen[bytes] | None = None

    async def end_leftovers(self) -> None:
        """End what the agents of this home's earlier hubs left. Call it under the home's lock."""
        await asyncio.to_thread(sweep.sweep, self._home_mark)

    async def start(
        self,
        command: Sequence[str],
        folder: str,
        environment: Mapping[str, str],
        *,
        errors: int = subprocess.PIPE,
        is_launcher: bool = False,
    ) -> AgentProcess:
        """All that it starts ends with it, except a launcher's: ssh and podman share daemons."""
        mark = None if is_launcher else f"{self._hub_mark}{next(self._runs)}/"
        if mark:
            environment = {**environment, sweep.MARK: mark}
        # A start holds the loop for milliseconds, so the call that caused it is answered first.
        await asyncio.sleep(_ANSWER_SECONDS)
        watcher = self._running_watcher()
        _, process = await asyncio.get_running_loop().subprocess_exec(
            lambda: AgentProcess(mark),
            *command,
            cwd=folder,
            env={**environment, "PWD": folder},
            stderr=errors,
            start_new_session=True,
        )
        assert watcher.stdin
        with contextlib.suppress(BrokenPipeError):  # The next start replaces a killed watcher.
            watcher.stdin.write(f"{'agent' if mark else 'launcher'} {process.pid}\n".encode())
        return process

    def _running_watcher(self) -> subprocess.Popen[bytes]:
        if self._watcher is None or self._watcher.poll() is not None:
            self._watcher = subprocess.Popen(
                [sys.executable, "-P", sweep.__file__, self._hub_mark],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        return self._watcher

    async def close(self) -> None:
        if self._watcher:
            await asyncio.to_thread(self._watcher.communicate)

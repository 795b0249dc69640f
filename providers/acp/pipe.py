"""The SDK's `Transport` over an agent's pipes, with the bounds that its own one lacks."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable

from threadpost.domain.reports import Fault
from threadpost.domain.views import Json
from threadpost.providers.processes import AgentProcess

LINE_BYTES = 64 * 1024 * 1024  # One message. A tool's result may hold a picture.
TURN_BYTES = 512 * 1024 * 1024
TURN_LINES = 2_000_000
_READ_BYTES = 16 * 1024

# A model writes a few hundred updates a second. The burst is for a history that is replayed.
_LINES_PER_SECOND = 10_000
_BURST_LINES = 1000
_BYTES_PER_LINE = 4096  # Reading this much costs about as much as handling a line.
_SLICE_LINES = 10


class Pace:
    """Shared by all pipes: however fast agents write, their output leaves the loop to sends."""

    def __init__(self) -> None:
        self._next_at = 0.0

    async def wait(self, lines: float) -> None:
        now = time.monotonic()
        earliest = now - _BURST_LINES / _LINES_PER_SECOND
        self._next_at = max(self._next_at, earliest) + lines / _LINES_PER_SECOND
        await asyncio.sleep(max(self._next_at - now, 0))


class Pipe:
    def __init__(
        self, process: AgentProcess, pace: Pace, takes: Callable[[Json], bool] = lambda _: False
    ) -> None:
        """A message that `takes` is true of has been dealt with, and does not reach the SDK."""
        self.fault: Fault | None = None
        self.ended = asyncio.Event()
        self._process = process
        self._pace = pace
        self._takes = takes
        self._lines: deque[bytes] = deque()
        self._unfinished = bytearray()
        self._bytes = self._line_count = 0
        self._unpaced_lines = 0.0

    def new_turn(self) -> None:
        self._bytes = self._line_count = 0

    async def send(self, message: Json) -> None:
        if self._process.unwritten_bytes() > LINE_BYTES:
            self._give_up("has stopped reading its input")
            raise ConnectionError("The agent does not read")
        self._process.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        while not self.fault and (self._lines or await self._read()):
            self._unpaced_lines += 1
            if self._unpaced_lines >= _SLICE_LINES:
                await self._pace.wait(self._unpaced_lines)
                self._unpaced_lines = 0
            if (
                self._lines
                and (message := _parsed(self._lines.popleft()))
                and not self._takes(message)
            ):
                return message
        self.ended.set()
        return None

    async def close(self) -> None:
        """The process is ended by its owner."""

    async def _read(self) -> bool:
        data = await self._process.output.read(_READ_BYTES)
        self._unpaced_lines += len(data) / _BYTES_PER_LINE
        first, *others = data.split(b"\n")
        self._unfinished += first
        if others:
            self._lines.append(bytes(self._unfinished))
            self._unfinished = bytearray(others.pop())
            # Agents, and the scripts that wrap them, print banners and warnings too.
            self._lines.extend(line for line in others if b"{" in line)
        self._bytes += len(data)
        self._line_count += data.count(b"\n")
        if len(self._unfinished) > LINE_BYTES:
            self._give_up(f"wrote a message of more than {LINE_BYTES >> 20} MB")
        elif self._bytes > TURN_BYTES or self._line_count > TURN_LINES:
            self._give_up("flooded its output")
        return bool(data)

    def _give_up(self, what_it_did: str) -> None:
        self.fault = Fault("failed", f"Its agent {what_it_did}.")
        self.ended.set()


def _parsed(line: bytes) -> Json | None:
    if not line.lstrip().startswith(b"{"):
        return None
    try:
        message: Json = json.loads(line.decode(errors="replace"))
    except ValueError, RecursionError:
        return None
    return message if message.get("jsonrpc") == "2.0" else None

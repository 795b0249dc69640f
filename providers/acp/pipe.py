"""The SDK's `Transport` over an agent's pipes, with the bounds that its own one lacks."""

import asyncio
import json
import time
from collections import deque

from threadpost.domain.reports import Fault
from threadpost.domain.views import Json
from threadpost.providers.processes import AgentProcess

LINE_BYTES = 64 * 1024 * 1024  # One message. A tool's result may hold a picture.
TURN_BYTES = 512 * 1024 * 1024
TURN_LINES = 2_000_000
_READ_BYTES = 16 * 1024

# However fast agents write, sends get the loop for a pause after each slice of their output.
_SLICE_SECONDS = 0.0005
_PAUSE_SECONDS = 0.001


class Pace:
    """Shared by all pipes, so that their slices take turns and never add up."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def give_way(self) -> None:
        async with self._turn:
            await asyncio.sleep(_PAUSE_SECONDS)


class Pipe:
    def __init__(self, process: AgentProcess, pace: Pace) -> None:
        self.fault: Fault | None = None
        self.ended = asyncio.Event()
        self._process = process
        self._pace = pace
        self._lines: deque[bytes] = deque()
        self._unfinished = bytearray()
        self._bytes = self._line_count = 0
        self._backlog_since = 0.0

    def new_turn(self) -> None:
        self._bytes = self._line_count = 0

    async def send(self, message: Json) -> None:
        if self._process.unwritten_bytes() > LINE_BYTES:
            self._give_up("has stopped reading its input")
            raise ConnectionError("The agent does not read")
        self._process.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        while not self.fault and (self._lines or await self._read()):
            if time.monotonic() - self._backlog_since > _SLICE_SECONDS:
                await self._pace.give_way()
                self._backlog_since = time.monotonic()
            if self._lines and (message := _parsed(self._lines.popleft())):
                return message
        self.ended.set()
        return None

    async def close(self) -> None:
        """The process is ended by its owner."""

    async def _read(self) -> bool:
        data = await self._process.output.read(_READ_BYTES)
        if len(data) < _READ_BYTES:  # It has caught up.
            self._backlog_since = time.monotonic()
        first, *others = data.split(b"\n")
        self._unfinished += first
        if others:
            self._lines.append(bytes(self._unfinished))
            self._unfinished = bytearray(others.pop())
            self._lines.extend(others)
        self._bytes += len(data)
        self._line_count += len(self._lines)
        if len(self._unfinished) > LINE_BYTES:
            self._give_up(f"wrote a message of more than {LINE_BYTES >> 20} MB")
        elif self._bytes > TURN_BYTES or self._line_count > TURN_LINES:
            self._give_up("flooded its output")
        return bool(data)

    def _give_up(self, what_it_did: str) -> None:
        self.fault = Fault("failed", f"Its agent {what_it_did}.")
        self.ended.set()


def _parsed(line: bytes) -> Json | None:
    """Agents, and the scripts that wrap them, print banners and warnings too."""
    if not line.lstrip().startswith(b"{"):
        return None
    try:
        message: Json = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return message if message.get("jsonrpc") == "2.0" else None

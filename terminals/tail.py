"""Reads the file in which an agent keeps its conversation, one JSON record to a line."""

import json
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Tail:
    """The records that the agent adds from now on."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._position = 0

    def follow(self, path: str | None) -> None:
        if path and Path(path) != self.path:
            self.path = Path(path)
            self._position = self.path.stat().st_size if self.path.exists() else 0

    def records(self) -> Iterator[Any]:
        if not (self.path and self.path.exists()):
            return
        self._position = min(self._position, self.path.stat().st_size)  # It may be rewritten.
        with self.path.open("rb") as file:
            file.seek(self._position)
            for line in file:
                if line.endswith(b"\n"):
                    self._position += len(line)
                    yield json.loads(line)


def last_record(path: Path, *types: str) -> Any:
    """The last whole record with one of these types, at any depth, or None."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        end = text.rfind(b"\n")
        # Inside a string its quotes would be escaped, so nobody's text can match.
        at = max(text.rfind(f'"type":"{it}"'.encode(), 0, end) for it in types)
        if at < 0:
            return None
        return json.loads(text[text.rfind(b"\n", 0, at) + 1 : text.find(b"\n", at)])

"""Reads the file in which an agent keeps its conversation, one JSON record to a line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any


class Tail:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._position = 0

    def follow(self, path: str | Path | None) -> None:
        """What the file holds by now is history."""
        if path and Path(path) != self.path:
            self.path = Path(path)
            self._position = self.path.stat().st_size if self.path.exists() else 0

    def records(self) -> Iterator[Any]:
        """Those that have been added since the last call."""
        if not self.path:
            return
        with suppress(OSError), self.path.open("rb") as file:
            self._position = min(self._position, self.path.stat().st_size)  # It may be rewritten.
            file.seek(self._position)
            for line in file:
                if line.endswith(b"\n"):
                    self._position += len(line)
                    with suppress(ValueError):
                        yield json.loads(line)

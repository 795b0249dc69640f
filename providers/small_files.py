"""Small records in home, which other processes may read at any moment."""

import json
import os
import threading
from pathlib import Path


def read_record[Record](path: Path, record: type[Record]) -> Record | None:
    """None where it is missing or damaged, since each is written anew when it is needed."""
    try:
        return record(**json.loads(path.read_bytes()))
    except FileNotFoundError, NotADirectoryError, ValueError, TypeError:
        return None


def write_privately(path: Path, text: str, *, sync: bool = False) -> None:
    """Readers see the old file or the new one, never a part, even with two writers at once."""
    unfinished = path.with_name(f"{path.name}.{threading.get_native_id()}.new")
    unfinished.touch(0o600)
    with unfinished.open("w", encoding="utf-8") as file:
        file.write(text)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    unfinished.replace(path)

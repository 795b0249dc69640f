"""git's loose objects, among which a command that may commit can write.

git does not write an object whose file is there, and checks out a file without testing its hash.
So a false object could stand in for something that the user commits or fetches later.
"""

import hashlib
import re
import stat
import zlib
from contextlib import suppress
from pathlib import Path

_NAME = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_CHUNK_BYTES = 16 * 1024  # It can unpack to a thousand times that.


def false_objects(objects: Path, since: float) -> list[Path]:
    """Of those that have changed since then, the ones whose name is not their hash."""
    found = []
    for path in objects.glob("??/*"):
        name = path.parent.name + path.name
        with suppress(FileNotFoundError):  # It has just been packed.
            info = path.lstat()
            if _NAME.fullmatch(name) and info.st_ctime >= since and not stat.S_ISDIR(info.st_mode):
                found += [] if stat.S_ISREG(info.st_mode) and _has_hash(path, name) else [path]
    return found


def _has_hash(path: Path, name: str) -> bool:
    digest, unpacker = hashlib.new("sha1" if len(name) == 40 else "sha256"), zlib.decompressobj()
    with suppress(zlib.error, PermissionError), path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(unpacker.decompress(chunk))
    return digest.hexdigest() == name

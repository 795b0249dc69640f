"""Files of a workspace that also have a name outside it, as the packages of uv and pnpm do.

A sandbox goes by paths, so to write one of these would change the file outside too.
"""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from threadpost.providers.sandbox.controls import is_control

_INSTALLED = re.compile(r"(.*?/)??(\.[^/]+|node_modules|site-packages)/")


def linked_outside(workspace: Path, protected: Collection[Path] = ()) -> list[Path]:
    """What has to be read-only besides `protected`. Installed packages count as one folder."""
    skipped = set(map(str, protected))
    names: defaultdict[tuple[int, int, int], list[str]] = defaultdict(list)
    for folder, folders, files in os.walk(workspace):
        folders[:] = [it for it in folders if not (is_control(it) or f"{folder}/{it}" in skipped)]
        for path in {f"{folder}/{name}" for name in files} - skipped:
            with suppress(OSError):
                if (info := os.lstat(path)).st_nlink > 1 and stat.S_ISREG(info.st_mode):
                    names[info.st_dev, info.st_ino, info.st_nlink].append(path)
    groups, top = defaultdict(list), len(f"{workspace}/")
    for (*_, links), paths in names.items():
        for path in paths if len(paths) < links else ():
            installed = _INSTALLED.match(path, top)
            groups[installed[0] if installed else path].append(path)
    return [Path(os.path.commonpath(paths)) for paths in groups.values()]

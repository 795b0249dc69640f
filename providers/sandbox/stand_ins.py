"""Empty files in the place of protected ones that are missing.

On Linux a sandbox protects a path by mounting over it, so something has to be there. Claude sees
to that for each command. So does Codex, but its commands then remove each other's.
The hub's last for a whole turn.
"""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from threadpost.providers.sandbox.controls import AT_THE_TOP

_FOLDERS = (".agents", ".aws", ".claude", ".codex", ".gemini", ".git", ".opencode")
_ALSO_MADE_BY_CLAUDE = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc"),
    *(".gitconfig", ".gitmodules", ".idea", ".ripgreprc", ".vscode"),
)

_users: Counter[Path] = Counter()  # Threads can share a workspace.


def make(protected: Iterable[Path]) -> list[str]:
    """Returns what to `release`."""
    made = []
    for path in protected:
        if not _is_missing(path):
            continue
        with suppress(OSError):  # Then the sandbox cannot make the real one either.
            if path.name in _FOLDERS:
                path.mkdir(exist_ok=True)
            else:
                path.touch()
            _users[path] += 1
            made.append(str(path))
    return made


def release(made: Iterable[str]) -> None:
    """One that someone has filled meanwhile stays."""
    for path in map(Path, made):
        _users[path] -= 1
        if _users[path] <= 0:
            del _users[path]
            with suppress(OSError):
                if path.is_dir():
                    path.rmdir()
                elif not path.stat().st_size:
                    path.unlink()


def ignore_rules(workspace: Path, protected: Iterable[Path]) -> bytes:
    """Keeps them out of `git add -A`. An empty file may be Codex's own, from between turns."""
    paths = (*protected, *(workspace / name for name in _ALSO_MADE_BY_CLAUDE))
    missing = (
        path.relative_to(workspace) for path in paths if _is_missing(path) or _is_empty(path)
    )
    return b"".join(b"\n/" + os.fsencode(path) for path in missing)


def is_stand_in(workspace: str, name: str) -> bool:
    """Whether an untracked path is one of these, and so no work of the agent's."""
    path = Path(workspace, name)
    return (path in _users or name in (*AT_THE_TOP, *_ALSO_MADE_BY_CLAUDE)) and _is_empty(path)


def _is_empty(path: Path) -> bool:
    try:
        return not path.lstat().st_size
    except OSError:
        return False


def _is_missing(path: Path) -> bool:
    return path in _users or not os.path.lexists(path)

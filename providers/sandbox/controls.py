"""The files in a workspace that tell git or an agent what to run, outside any sandbox."""

import os
from pathlib import Path

# Any of the agents may be started in this folder later, so each is kept from all of these.
SETTINGS = (
    ".agents",
    ".claude",
    ".codex",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
)
# Gemini takes its own variables from `.env`, and Codex guards `.aws` with or without us.
AT_THE_TOP = (".git", ".env", ".aws", *SETTINGS)
# These steer git or its hooks, in a project that has them.
WHERE_PRESENT = (
    ".gitmodules",
    ".husky",
    ".lefthook",
    ".lefthook.yml",
    ".pre-commit-config.yaml",
    "lefthook-local.yml",
    "lefthook.yaml",
    "lefthook.yml",
)

_NAMES = frozenset({".git", *SETTINGS})


def is_control(name: str) -> bool:
    return name.casefold() in _NAMES  # A file system may ignore case.


def nested_controls(workspace: Path) -> list[Path]:
    """Repositories and agents' settings in the folders below the top."""
    top = str(workspace)
    found: list[Path] = []

    def try_by_name(error: OSError) -> None:
        """A folder that cannot be listed may still be entered."""
        paths = (Path(error.filename, name) for name in _NAMES)
        found.extend(filter(os.path.lexists, paths))

    for folder, folders, files in os.walk(top, onerror=try_by_name):
        names = [*folders, *files]
        folders[:] = [name for name in folders if not is_control(name)]
        if "HEAD" in files and ("refs" in names or "commondir" in files):
            found.append(Path(folder))  # git takes it for a repository, whatever its name.
            if folder != top:
                folders.clear()
        elif folder != top:
            found += (Path(folder, name) for name in names if is_control(name))
    return found

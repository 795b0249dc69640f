"""Where an agent may write under `workspace`, whichever sandbox enforces it."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path

from threadpost.domain.records import Place
from threadpost.providers.acp.tool_calls import ToolCall, dig, items
from threadpost.providers.sandbox.controls import AT_THE_TOP, SETTINGS, WHERE_PRESENT, is_control

_SETTINGS_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "GIT_CONFIG_GLOBAL",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
)
_SYSTEM_FOLDERS = ("/dev", "/proc", "/sys")


@dataclass(frozen=True)
class Boundary:
    workspace: Path
    protected: tuple[Path, ...]  # In the workspace, yet not to be written. Some do not exist.
    hub_home: Path  # It holds the operator's secret, so it is not to be read either.
    user_home: Path

    @classmethod
    def around(
        cls, place: Place, hub_home: Path, environment: Mapping[str, str], more: Iterable[Path]
    ) -> Boundary:
        workspace = Path(place.workspace)
        wanted = [
            *more,
            *(workspace / name for name in AT_THE_TOP),
            *(link for name in SETTINGS for link in _links_in(workspace / name)),
            *(workspace / name for name in WHERE_PRESENT if (workspace / name).exists()),
            *(it for top in _users_settings(environment) for it in (top, *top.glob("*"))),
            # The agent itself runs programs from these, outside its sandbox, and so does the hub.
            *map(Path, os.get_exec_path(environment)),
            Path(sys.prefix),
            hub_home,
        ]
        spellings = {Path(spell(path)) for path in wanted for spell in (os.path.abspath, realpath)}
        inside = {_first_missing(path) for path in spellings if workspace in path.parents}
        protected = sorted(path for path in inside if inside.isdisjoint(path.parents))
        return cls(workspace, tuple(protected), hub_home, user_home(environment))

    def allows(self, call: ToolCall) -> bool:
        """Whether a request is only to read, or only to edit the workspace's own files."""
        named = [*items(call.fields.get("locations"))]
        named += (part for part in items(call.fields.get("content")) if dig(part, "type") == "diff")
        paths = [dig(it, "path") for it in named]
        if not paths or not all(isinstance(path, str) and os.path.isabs(path) for path in paths):
            return False
        try:
            match call.fields.get("kind"):
                case "read":
                    return all(map(self._may_read, paths))
                case "edit":
                    return all(map(self._may_edit, paths))
        except OSError, ValueError:  # No file can have that name.
            pass
        return False

    def _may_read(self, name: str) -> bool:
        path = Path(realpath(name))
        if any(map(path.is_relative_to, (str(self.hub_home), *_SYSTEM_FOLDERS))) or path.is_dir():
            return False
        if self.workspace in path.parents or self.user_home not in path.parents:
            return True
        return not path.relative_to(self.user_home).parts[0].startswith(".")  # Keys and logins.

    def _may_edit(self, name: str) -> bool:
        path = Path(name)
        if name != realpath(name) or self.workspace not in path.parents:
            return False
        if any(map(is_control, path.relative_to(self.workspace).parts)):
            return False
        if any(Path(name.casefold()).is_relative_to(str(it).casefold()) for it in self.protected):
            return False
        if path.name.casefold() == "head":  # It could make a repository of its folder.
            return False
        try:
            return path.stat().st_nlink == 1
        except FileNotFoundError:  # `exists` would hide every other error too.
            return True


def is_confinable(place: Place, hub_home: Path, environment: Mapping[str, str]) -> bool:
    """False where the workspace's own files are the user's settings, or git's, or the hub's."""
    workspace = Path(place.workspace)
    if place.kind == "folder" and Path(place.project, "HEAD").is_file():
        return False
    around = map(realpath, (hub_home, *_users_settings(environment)))
    holds_home = user_home(environment).is_relative_to(workspace)
    return not (holds_home or any(map(workspace.is_relative_to, around)))


def _users_settings(environment: Mapping[str, str]) -> list[Path]:
    """A repository of dotfiles may hold these, or what they link to."""
    home = user_home(environment)
    config = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    return [
        *(home / name for name in SETTINGS),
        *(config / name for name in ("git", "opencode")),
        *(Path(environment[name]) for name in _SETTINGS_VARIABLES if environment.get(name)),
    ]


def user_home(environment: Mapping[str, str]) -> Path:
    return Path(realpath(environment.get("HOME") or Path.home()))


def safe_search_path(workspace: Path, environment: Mapping[str, str]) -> str:
    """The PATH without those folders of the workspace that cannot be protected."""

    def is_safe(folder: str) -> bool:
        path = Path(realpath(folder))
        return path != workspace and (path.is_dir() or workspace not in path.parents)

    return os.pathsep.join(filter(is_safe, filter(os.path.isabs, os.get_exec_path(environment))))


def _links_in(settings: Path) -> Iterable[Path]:
    """Projects share their hooks and skills between agents by links."""
    return filter(Path.is_symlink, (*settings.glob("*"), *settings.glob("*/*")))


def _first_missing(path: Path) -> Path:
    """The path, or the folder on the way to it that could be made or swapped to get at it."""
    for parent in reversed(path.parents):
        if parent.is_symlink() or not parent.is_dir():
            return parent
    return path

"""The environment variables that each project's agents get.

From the bottom up: the hub's base, the shell in which the operator last started work in that
project, and the project's `env` in the config.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from threadpost.domain.config import Config, ProjectConfig
from threadpost.domain.records import Place
from threadpost.providers.git.command import REPOSITORY_VARIABLES
from threadpost.providers.git.layout import checkout_of
from threadpost.providers.small_files import read_record, write_privately

# These describe one shell, one git command or one thread, and are wrong in any other.
_NOT_PASSED_ON = REPOSITORY_VARIABLES | {
    *("_", "PWD", "OLDPWD", "SHLVL"),
    *("THREADPOST_THREAD", "THREADPOST_TOKEN", "THREADPOST_RUN", "THREADPOST_COMPANION"),
}
# These decide whose code runs, and where builds land. Others may name a file that only the checkout
# has, such as a key.
_CODE_PATHS = (
    *("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "MYPYPATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"),
    *("CONDA_PREFIX", "PIXI_PROJECT_ROOT", "PIXI_PROJECT_MANIFEST"),
    *("GEM_HOME", "GEM_PATH", "BUNDLE_GEMFILE", "BUNDLE_PATH", "RUBYLIB"),
    *("NODE_PATH", "PERL5LIB", "CLASSPATH", "GOBIN", "CARGO_TARGET_DIR"),
)
_SYSTEM_PATH = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin"


class Shell(NamedTuple):
    """The operator's shell in a project, and the checkout or worktree that it stood in."""

    workspace: str
    variables: dict[str, str]


class Environments:
    """It reads its files at each use, because `restart` writes them from outside the hub."""

    def __init__(self, home: Path, config: Config, base: Mapping[str, str] | None) -> None:
        """`base` is None in a hub that started by itself, whose own variables are one project's."""
        self._home = home
        self._folder = home / "environments"
        self._config = config
        self._base = base
        self.has_base = base is not None

    def of(self, place: Place) -> dict[str, str]:
        """All the variables for an agent, a set-up command or git in this place."""
        shell = self._shell(place.project)
        return shell.variables | self._overrides(shell, place)

    def overrides(self, place: Place) -> dict[str, str]:
        """Those that differ from the operator's own shell, which a terminal has already."""
        return self._overrides(self._shell(place.project), place)

    def settings(self, project: str) -> ProjectConfig:
        """What the config says of a project, under any path that leads to it."""
        for path, settings in self._config.projects.items():
            if checkout_of(os.path.realpath(os.path.expanduser(path))) == checkout_of(project):
                return settings
        return ProjectConfig()

    def search_path(self) -> str:
        """Where a program may be that some project can run. An agent starts on its own `PATH`."""
        shells = filter(None, (read_record(it, Shell) for it in self._folder.glob("*.json")))
        configured = (settings.env for settings in self._config.projects.values())
        known = [os.environ, *(shell.variables for shell in shells), *configured]
        paths = os.pathsep.join(variables.get("PATH", os.defpath) for variables in known)
        return os.pathsep.join(dict.fromkeys(paths.split(os.pathsep)))

    def knows(self, project: str) -> bool:
        return read_record(self._file(project), Shell) is not None

    def remember(self, place: Place, variables: Mapping[str, str]) -> None:
        shell, path = Shell(place.workspace, _passed_on(variables)), self._file(place.project)
        if shell != read_record(path, Shell):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_privately(path, json.dumps(shell._asdict()), sync=True)

    def _shell(self, project: str) -> Shell:
        """With the base beneath it."""
        base = _passed_on(self._base or {})
        if shell := read_record(self._file(project), Shell):
            return Shell(shell.workspace, base | shell.variables)
        if not self.has_base:
            base = {k: os.environ[k] for k in ("HOME", "USER", "LOGNAME") if k in os.environ}
            base["PATH"] = _SYSTEM_PATH
        return Shell(checkout_of(project), base)

    def _overrides(self, shell: Shell, place: Place) -> dict[str, str]:
        moved = {}
        if shell.workspace != place.workspace:
            # Where the user's home is itself a checkout, the programs in it are not that project's.
            roots = {shell.workspace, checkout_of(place.project), place.workspace}
            roots.discard(os.path.realpath(Path.home()))
            moved = {
                name: _moved(shell.variables[name], roots, place.workspace)
                for name in _CODE_PATHS
                if name in shell.variables
            }
        return moved | self.settings(place.project).env | {"THREADPOST_HOME": str(self._home)}

    def _file(self, project: str) -> Path:
        name = hashlib.sha256(os.fsencode(checkout_of(project))).hexdigest()[:16]
        return self._folder / f"{name}.json"


def _passed_on(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in _NOT_PASSED_ON}


def _moved(paths: str, roots: set[str], workspace: str) -> str:
    """The same list of paths, where each that lies in one of `roots` now lies in `workspace`."""

    def move(entry: str) -> str:
        if os.path.isabs(entry):
            for path in (Path(os.path.normpath(entry)), Path(os.path.realpath(entry))):
                # The innermost, since a worktree may lie inside the checkout.
                if root := next((it for it in (path, *path.parents) if str(it) in roots), None):
                    return str(workspace / path.relative_to(root))
        return entry

    return os.pathsep.join(map(move, paths.split(os.pathsep)))

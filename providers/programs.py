"""The agent programs that a hub can start: the built-in ones, as the config extends them."""

import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from threadpost.domain.config import Config, ProviderConfig
from threadpost.domain.records import EXTERNAL
from threadpost.domain.refusals import Refused
from threadpost.providers import launchers
from threadpost.providers.builtin import BEHIND_LAUNCHER, BUILT_IN, Profile


@dataclass(frozen=True)
class Program:
    name: str
    agent: str | None  # The built-in agent whose settings it has.
    profile: Profile
    launcher: tuple[str, ...]
    home: Path

    @property
    def local_command(self) -> tuple[str, ...]:
        """What the hub itself starts."""
        return self.launcher or self.profile.command

    @property
    def is_installable(self) -> bool:
        return bool(self.profile.package) and not self.launcher

    @property
    def remedy(self) -> str:
        """The end of a sentence."""
        if self.is_installable:
            return f"run `threadpost install {self.agent}`"
        key = f"providers.{self.name}.{'launcher' if self.launcher else 'command'}"
        return f"mend {key} in config.toml, then run `threadpost restart`"

    def path(self, search_path: str) -> str | None:
        """Looked up each time, so that installing an agent needs no restart."""
        word = os.path.expanduser(self.local_command[0])
        if os.sep in word:
            return shutil.which(str(self.home / word))
        if not self.launcher:
            search_path = self.profile.env.get("PATH", search_path)
        folders = search_path.split(os.pathsep)
        if self.agent and self.is_installable:
            folders.insert(0, str(adapter_programs(self.home, self.agent)))
        # A relative folder would find a program of that name in whatever is being worked on.
        return shutil.which(word, path=os.pathsep.join(filter(os.path.isabs, folders)))

    def interpreter(self, path: str) -> list[str]:
        """The words before `path`, where that is an adapter in home which Node runs."""
        folder = adapter_folder(self.home, self.agent or self.name)
        if not self.profile.runs_on_node or not Path(path).is_relative_to(folder):
            return []
        # It saves Gemini a seventh of its start. NODE_COMPILE_CACHE would reach its commands too.
        cache = json.dumps(str(folder / "compiled"))
        module = quote(f'import it from "node:module"; it.enableCompileCache?.({cache})')
        return [self.own_node() or "node", f"--import=data:text/javascript,{module}"]

    def own_node(self) -> str | None:
        """The Node that it was installed with, since a project's PATH may have an older one."""
        return shutil.which(str(adapter_node(self.home, self.agent or self.name)))

    def missing(self, search_path: str) -> str | None:
        if self.path(search_path):
            return None
        if self.is_installable:
            return f"{self.agent} is not installed. Run `threadpost install {self.agent}`."
        what = "launcher" if self.launcher else "program"
        return (
            f"The {what} of {self.name}, `{self.local_command[0]}`, is not installed."
            f" Install it, or {self.remedy}."
        )


def adapter_folder(home: Path, agent: str) -> Path:
    return home / "agents" / agent


def adapter_node(home: Path, agent: str) -> Path:
    return adapter_folder(home, agent) / "node"


def adapter_programs(home: Path, agent: str) -> Path:
    return adapter_folder(home, agent) / "node_modules" / ".bin"


def programs(config: Config, home: Path) -> dict[str, Program]:
    """Raises `invalid`, with the key that is wrong."""
    known = dict.fromkeys(BUILT_IN, ProviderConfig()) | config.providers
    return {name: _program(name, given, home) for name, given in known.items()}


def _program(name: str, given: ProviderConfig, home: Path) -> Program:
    agent = _agent(name, given)
    built_in = BEHIND_LAUNCHER if given.launcher else BUILT_IN
    profile = built_in[agent] if agent else Profile(command=())
    if given.command:
        # What stands in for a built-in agent may ask for our tools only once it is prompted.
        command = tuple(given.command)
        profile = replace(
            profile, command=command, package="", lists_tools_at_start=False, model_sources=()
        )
    if given.launcher:
        if problem := launchers.misspelling(given.launcher):
            raise Refused("invalid", f"`providers.{name}.launcher`: {problem}")
        profile = _behind_launcher(profile)
    to_ask = {key: value for key, value in profile.env_to_ask.items() if key not in given.env}
    profile = replace(profile, env={**profile.env, **given.env}, env_to_ask=to_ask)
    return Program(name, agent, profile, tuple(given.launcher or ()), home)


def _agent(name: str, given: ProviderConfig) -> str | None:
    key = f"providers.{name}"
    if name == EXTERNAL:
        raise Refused("invalid", f"`{key}`: that name is taken. Choose another.")
    if given.agent is not None and given.agent not in BUILT_IN:
        raise Refused("invalid", f"`{key}.agent` should be one of {', '.join(BUILT_IN)}.")
    if name not in BUILT_IN:
        if not given.agent and not given.command:
            raise Refused("invalid", f"`{key}.command` is required, or else `{key}.agent`.")
        return given.agent
    if given.agent not in (None, name):
        raise Refused("invalid", f"`{key}.agent`: {name} is built in. Choose another name.")
    return name


def _behind_launcher(profile: Profile) -> Profile:
    forward = "Unless it takes them over its pipe, its launcher must forward the hub's `{port}`."
    return replace(
        profile,
        model_sources=(),  # They lie on the far side.
        login=f"on the far side of its launcher, {profile.login}",
        without_tools=f"{forward} {profile.without_tools}",
    )

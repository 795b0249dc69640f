"""The agent programs that a hub can start: the built-in ones, as the config extends them."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from threadpost.domain.config import Config
from threadpost.domain.records import EXTERNAL
from threadpost.domain.refusals import Refused
from threadpost.providers.builtin import BUILT_IN, Profile


@dataclass(frozen=True)
class Program:
    name: str
    profile: Profile
    environment: Mapping[str, str]
    home: Path

    def path(self) -> str | None:
        """Looked up each time, so that installing an agent needs no restart."""
        word = os.path.expanduser(self.profile.command[0])
        if os.sep in word:
            return shutil.which(self.home / word)
        folders = self.environment.get("PATH", os.defpath).split(os.pathsep)
        if self.profile.package:
            folders.insert(0, str(adapter_programs(self.home, self.name)))
        # A relative folder would find a program of that name in whatever is being worked on.
        return shutil.which(word, path=os.pathsep.join(filter(os.path.isabs, folders)))

    def command(self) -> list[str]:
        return [self.path() or self.profile.command[0], *self.profile.command[1:]]

    def missing(self) -> str | None:
        if self.path():
            return None
        if self.profile.package:
            return f"{self.name} is not installed. Run `threadpost install {self.name}`."
        return (
            f"The program of {self.name}, `{self.profile.command[0]}`, is not installed."
            f" Install it, or mend providers.{self.name}.command in config.toml."
        )


def adapter_folder(home: Path, agent: str) -> Path:
    return home / "agents" / agent


def adapter_programs(home: Path, agent: str) -> Path:
    return adapter_folder(home, agent) / "node_modules" / ".bin"


def programs(config: Config, home: Path, environment: Mapping[str, str]) -> dict[str, Program]:
    profiles = dict(BUILT_IN)
    for name, given in config.providers.items():
        if name == EXTERNAL:
            raise Refused("invalid", f"`providers.{name}`: that name is taken. Choose another.")
        if name not in profiles and not given.command:
            raise Refused("invalid", f"`providers.{name}.command` is required.")
        profile = profiles.get(name, Profile(command=()))
        if given.command:
            # What stands in for a built-in agent may ask for our tools only once it is prompted.
            command = tuple(given.command)
            profile = replace(profile, command=command, package="", lists_tools_at_start=False)
        to_ask = {key: value for key, value in profile.env_to_ask.items() if key not in given.env}
        profiles[name] = replace(profile, env={**profile.env, **given.env}, env_to_ask=to_ask)
    return {
        name: Program(name, profile, {**environment, **profile.env}, home)
        for name, profile in profiles.items()
    }

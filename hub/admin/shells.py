"""Gives a project this process's environment, whether or not a hub runs, and of any version."""

import asyncio
import os

from threadpost.domain.config import Config
from threadpost.hub.home import Home
from threadpost.providers.environments import Environments
from threadpost.providers.git.projects import Projects


def remember_this_shell(home: Home, config: Config, folder: str) -> None:
    environments = Environments(home.path, config, None)
    place = asyncio.run(Projects(home.path).locate(folder))
    environments.remember(place, os.environ)

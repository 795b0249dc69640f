"""Reading `config.toml`."""

import tomllib
from os.path import expanduser, isabs

from threadpost.domain.config import Config
from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home
from threadpost.providers.programs import programs


def read_config(home: Home) -> Config:
    """Raises `invalid`, with the file and the key or line that is wrong."""
    try:
        config = Config.parse(tomllib.loads(home.config.read_text(encoding="utf-8-sig")))
        known = programs(config, home.path)
    except FileNotFoundError:
        return Config()
    except Refused as refusal:
        problem = refusal.detail
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text. Save it as UTF-8."
    except tomllib.TOMLDecodeError as error:
        problem = f"it is not valid TOML: {error}."
    except OSError as error:
        problem = f"{error.strerror}."
    else:
        if relative := [key for key in config.projects if not isabs(expanduser(key))]:
            problem = f"`projects.{relative[0]}` should be a folder's whole path, or begin with ~."
        elif config.default_provider not in (None, *known):
            problem = f"`default_provider` should be one of {', '.join(known)}."
        else:
            return config
    raise Refused("invalid", f"{home.config}: {problem}")

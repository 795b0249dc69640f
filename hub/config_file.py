"""Reading `config.toml`."""

import tomllib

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
        if config.default_provider in (None, *known):
            return config
        problem = f"`default_provider` should be one of {', '.join(known)}."
    raise Refused("invalid", f"{home.config}: {problem}")

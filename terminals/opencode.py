"""opencode: a plugin of its interface both tells what happens and takes a ring.

A plugin of its server would make it wait for npm at every start, and `--port` is open to everyone.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from threadpost.domain.refusals import Refused
from threadpost.domain.views import Json
from threadpost.terminals.agent import TOKEN_VARIABLE, Agent, CannotRing, connect

_PLUGIN = Path(__file__).with_name("static") / "opencode.js"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_TUI_CONFIG = "OPENCODE_TUI_CONFIG"


class Opencode(Agent):
    resume_option = "--session"

    @classmethod
    def check(cls, environment: Mapping[str, str]) -> None:
        _users_config(environment)
        _users_tui_config(environment)

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        return [], {_CONFIG: json.dumps(self._config()), _TUI_CONFIG: str(self._tui_config())}

    def ring(self, text: str) -> None:
        with connect(self.run.scratch / "bell") as connection:
            connection.sendall(text.encode())
            if connection.recv(16) != b"rung":
                raise CannotRing("opencode turned a prompt down, so it cannot be woken.")

    def _config(self) -> Json:
        config = _users_config(self.run.environment)
        headers = {"Authorization": f"Bearer {{env:{TOKEN_VARIABLE}}}"}
        server = {"type": "remote", "url": self.run.mcp_url, "headers": headers, "oauth": False}
        rules = config.get("permission", {})
        rules = {"*": rules} if isinstance(rules, str) else rules
        return config | {
            "mcp": {**config.get("mcp", {}), "threadpost": server},
            "permission": {**rules, "threadpost_thread_*": "allow"},
        }

    def _tui_config(self) -> Path:
        config = _users_tui_config(self.run.environment)
        return self.write("tui.json", config | {"plugin": [*config["plugin"], _PLUGIN.as_uri()]})


def _users_config(environment: Mapping[str, str]) -> Json:
    return _settings(environment.get(_CONFIG), _CONFIG)


def _users_tui_config(environment: Mapping[str, str]) -> Json:
    path = Path(environment.get(_TUI_CONFIG, "")).absolute()
    config = _settings(path.read_bytes() if path.is_file() else None, _TUI_CONFIG)
    plugins = [
        str(path.parent / it) if isinstance(it, str) and it.startswith(".") else it
        for it in config.get("plugin", [])
    ]
    return config | {"plugin": plugins}


def _settings(text: str | bytes | None, variable: str) -> Json:
    try:
        if isinstance(settings := json.loads(text or "{}"), dict):
            return settings
    except ValueError:
        pass
    raise Refused(
        "invalid", f"`run` adds to the settings of {variable}, so they must be a plain JSON object."
    )

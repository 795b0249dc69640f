"""opencode: a plugin of its interface both tells what happens and takes a ring.

A plugin of its server would make it wait for npm at every start, and `--port` is open to everyone.
"""

import json
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Fault, Retrying, TerminalReport, TurnEnded
from threadpost.domain.views import Json
from threadpost.providers.acp import faults
from threadpost.providers.acp.tool_calls import dig
from threadpost.terminals.agent import (
    TOKEN_VARIABLE,
    CannotRing,
    Hook,
    Run,
    TerminalAgent,
    connect,
    failure,
)

_PLUGIN = Path(__file__).with_name("static") / "opencode.js"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_TUI_CONFIG = "OPENCODE_TUI_CONFIG"
_RETRYING = "Its model's service has turned it away, and it keeps trying by itself."
# By an error's name, or by the reason for which the last answer ended.
_ENDINGS: dict[str, Literal["cancelled", "refused", "cut_short"]] = {
    "MessageAbortedError": "cancelled",
    "ContentFilterError": "refused",
    "MessageOutputLengthError": "cut_short",
    "length": "cut_short",
}


class Opencode(TerminalAgent):
    resume_option = "--session"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._unreported: list[TerminalReport] = []

    @classmethod
    def check(cls, environment: Mapping[str, str]) -> None:
        _users_config(environment)
        _users_tui_config(environment)

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        tui = _users_tui_config(self.run.environment)
        tui_file = self.write("tui.json", tui | {"plugin": [*tui["plugin"], _PLUGIN.as_uri()]})
        return [], {_CONFIG: json.dumps(self._config()), _TUI_CONFIG: str(tui_file)}

    def on_hook(self, hook: Hook) -> None:
        event = hook.event
        self.has_background = event["has_background"]
        if "rules" in event:
            unasked = all(_allows(event["rules"], tool) for tool in ("bash", "edit"))
            self.mode = "allow" if unasked else "ask"
        if event["hook_event_name"] == "Retrying":
            # It waits out a usage limit within its turn, which can take hours.
            reason = faults.blocking_reason(None, event["message"], None)
            self._unreported.append(Retrying(reason or _RETRYING))

    def ending(self, event: Json) -> TurnEnded | Fault:
        name, data = dig(event, "error", "name"), dig(event, "error", "data")
        if how := _ENDINGS.get(name or event.get("finish", "")):
            return TurnEnded(how)
        if name:
            return failure(dig(data, "message") or name, dig(data, "statusCode"), errorName=name)
        return TurnEnded("completed")

    def poll(self) -> Iterator[TerminalReport]:
        reports, self._unreported = self._unreported, []
        return iter(reports)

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
        experimental = config.get("experimental", {})
        not_for_subagents = [*experimental.get("primary_tools", []), "threadpost_thread_inbox"]
        return config | {
            "experimental": experimental | {"primary_tools": not_for_subagents},
            "mcp": {**config.get("mcp", {}), "threadpost": server},
            "permission": {**rules, "threadpost_thread_*": "allow"},
        }


def _allows(rules: list[Json], tool: str) -> bool:
    """Whether nothing limits the tool. The last rule that matches a call decides it."""
    for rule in reversed(rules):
        if fnmatchcase(tool, rule["permission"]):
            if rule["action"] != "allow":
                return False
            if rule["pattern"] == "*":
                return True
    return False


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

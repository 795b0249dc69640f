"""opencode's permission rules. The last one that matches wins."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from threadpost.actors.provider import blocked
from threadpost.domain.text import one_line
from threadpost.domain.views import Json
from threadpost.providers.json_settings import extended, merged

_CONFIG = "OPENCODE_CONFIG_CONTENT"
# These change nothing. A subagent that `task` starts has rules of its own.
_HARMLESS = {
    *("read", "glob", "grep", "list", "lsp", "skill", "task", "todoread", "todowrite"),
    *("question", "plan_enter", "plan_exit", "doom_loop", "external_directory"),
}


def denies(rules: list[Json], permission: str, pattern: str) -> bool:
    """Rules that ask are left out, since ours are among them."""
    for rule in reversed(rules):
        pairs = (permission, rule["permission"]), (pattern, rule["pattern"])
        matches = all(fnmatchcase(text, wanted.replace("[", "[[]")) for text, wanted in pairs)
        if matches and rule["action"] != "ask":
            return bool(rule["action"] == "deny")
    return False


def variables_to_ask(config: Json, environment: Mapping[str, str]) -> dict[str, str]:
    """What makes its own agents ask, whose rules outrank ours. Empty where they ask already."""
    changes: Json = {}
    for agent, settings in config.get("agent", {}).items():
        if rules := _asking(settings.get("permission", {})):
            # `mode` is an older word for `agent`, and is read later.
            section = "mode" if agent in config.get("mode", {}) else "agent"
            change = {section: {agent: {"permission": rules}}}
            if extended(environment, _CONFIG, change) == extended(environment, _CONFIG, {}):
                raise blocked(
                    f"A plugin or a managed setting lets opencode's agent `{one_line(agent)}` use"
                    f" `{one_line(next(iter(rules)))}` unasked, and the hub cannot override that."
                    " Remove the rule, or set the thread's permissions to `allow`."
                )
            changes = merged(changes, change)
    return extended(environment, _CONFIG, changes) if changes else {}


def _asking(rules: Json) -> Json:
    """Only the rules that allow a change, which now ask. Merged in, each keeps its place."""
    asking: Json = {}
    for tool, rule in rules.items():
        if tool in _HARMLESS:
            continue
        if rule == "allow":
            asking[tool] = "ask"
        elif isinstance(rule, dict) and "allow" in rule.values():
            asking[tool] = {pattern: "ask" for pattern, it in rule.items() if it == "allow"}
    return asking

"""The built-in agents, and how they differ. docs/agents.md says what each setting is for."""

import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from threadpost.domain.records import Permissions, Place
from threadpost.providers import gemini_trust
from threadpost.providers.sandbox.agents import CODEX_PAGES, codex_variables

NODE_VERSION = 26

# The last rule that matches wins, and a key that the user's rules also have keeps its early place.
# So these keys have a star that users do not write.
_OPENCODE_ASKS = {"**": "ask", "threadpost_thread_*": "allow"}

_CLAUDE_ASKS = [
    # Otherwise a rule of the user's that allows a command would also let it out of the sandbox.
    "Bash(dangerouslyDisableSandbox:true)",
    # These make a worktree and a branch in the user's checkout, and work there.
    "EnterWorktree",
    "Agent(isolation:worktree)",
    "Workflow",
]


@dataclass(frozen=True)
class Profile:
    """How to run an ACP agent."""

    command: tuple[str, ...]
    package: str = ""  # The pinned npm package.
    version_command: tuple[str, ...] = ()  # It fails unless the package's native program runs.
    runs_on_node: bool = False
    node_script: Path | None = None  # Node loads it first.
    env: Mapping[str, str] = field(default_factory=dict)
    env_to_ask: Mapping[str, str] = field(default_factory=dict)  # Unless under `allow`.
    # Further variables for a place, given those that the user has there.
    env_in: Callable[[Place, Mapping[str, str]], Mapping[str, str]] = lambda _place, _env: {}
    session_meta: Mapping[str, Any] = field(default_factory=dict)
    modes: Mapping[Permissions, str] = field(default_factory=dict)
    # Where it takes only the models that it lists: the files that decide which those are.
    model_sources: tuple[str, ...] = ()
    lists_tools_at_start: bool = False
    login: str = "log in to it"
    without_tools: str = "Check that its settings allow the MCP server `threadpost`."


BUILT_IN: dict[str, Profile] = {
    "claude": Profile(
        command=("claude-agent-acp",),
        # From 0.119.2 on, Claude passes over our bubblewrap script (sandbox/agents.py), so its
        # commits would ask.
        package="@agentclientprotocol/claude-agent-acp@0.117.1",
        version_command=("claude-agent-acp", "--cli", "--version"),
        runs_on_node=True,
        # Without verbatimPrompts, `@path` in a sibling's text is replaced by that file's contents.
        session_meta={
            "claudeCode": {
                "options": {
                    "allowedTools": ["mcp__threadpost"],
                    "verbatimPrompts": True,
                    "settings": {"permissions": {"ask": _CLAUDE_ASKS}},
                }
            }
        },
        # It starts in `auto`, where a model decides in the operator's place.
        modes={"ask": "default", "allow": "default"},
        lists_tools_at_start=True,
        login="run `claude` and log in",
    ),
    "codex": Profile(
        command=("codex-acp",),
        package="@agentclientprotocol/codex-acp@2.18.0",
        version_command=("codex", "--version"),
        runs_on_node=True,
        env={"INITIAL_AGENT_MODE": "read-only"},
        env_in=codex_variables,
        # Codex asks only to leave its sandbox, so under `ask` the sandbox allows no change.
        modes={"ask": "read-only", "allow": "workspace-write"},
        model_sources=(
            *(f"$CODEX_HOME/{name}" for name in ("config.toml", "auth.json", "models_cache.json")),
            ".codex/config.toml",
        ),
        lists_tools_at_start=True,
        login="run `codex login`",
        without_tools="If its config.toml has an MCP server named `threadpost`, rename that.",
    ),
    "gemini": Profile(
        command=("gemini", "--acp"),
        package="@google/gemini-cli@0.72.0",
        version_command=("gemini", "--version"),
        runs_on_node=True,
        # Otherwise it loads itself twice, to raise Node's memory limit and for its own interface.
        env={"GEMINI_CLI_NO_RELAUNCH": "true"},
        env_in=gemini_trust.inherited,
        node_script=Path(__file__).parent / "acp/static/gemini.js",
        modes={"ask": "default", "allow": "default"},
        lists_tools_at_start=True,
        login="run `gemini` and log in",
        without_tools=(
            "Gemini ignores MCP servers in a folder that it does not trust: run `gemini` once in"
            " the project's checkout, and trust it. That covers the worktrees that the hub makes."
        ),
    ),
    "opencode": Profile(
        command=("opencode", "acp"),
        package="opencode-ai@1.19.6",
        version_command=("opencode", "--version"),
        # It asks for nothing unless told to. This also makes a request of what the user's own
        # rules deny, which `allow` would then grant.
        env_to_ask={"OPENCODE_PERMISSION": json.dumps(_OPENCODE_ASKS)},
        # It always serves HTTP too, where anyone on this machine could answer its requests.
        env_in=lambda _place, _env: {"OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe()},
        model_sources=(
            *(
                f"{folder}/opencode.{kind}"
                for folder in ("$XDG_CONFIG_HOME/opencode", ".", ".opencode")
                for kind in ("json", "jsonc")
            ),
            "$OPENCODE_CONFIG",
            "$XDG_DATA_HOME/opencode/auth.json",
            "$XDG_CACHE_HOME/opencode/models.json",
        ),
        lists_tools_at_start=True,
        login="run `opencode auth login`",
    ),
}

BEHIND_LAUNCHER: dict[str, Profile] = BUILT_IN | {
    # Its own sandbox cannot start in most containers, and `allow` would let it leave anyway.
    "codex": replace(
        BUILT_IN["codex"],
        env={**BUILT_IN["codex"].env, "CODEX_CONFIG": json.dumps(CODEX_PAGES)},
        env_in=lambda _place, _env: {},
        modes={**BUILT_IN["codex"].modes, "allow": "agent-full-access"},
    ),
    # A subagent's requests come only through its HTTP server, which is then out of reach.
    "opencode": replace(
        BUILT_IN["opencode"],
        env={"OPENCODE_PERMISSION": json.dumps({"task*": "deny"})},
        env_to_ask={"OPENCODE_PERMISSION": json.dumps(_OPENCODE_ASKS | {"task*": "deny"})},
    ),
}

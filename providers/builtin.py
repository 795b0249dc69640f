"""The built-in agents, and how they differ. docs/agents.md says what each setting is for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from threadpost.domain.records import Permissions

NODE_VERSION = 22


@dataclass(frozen=True)
class Profile:
    """How to run an ACP agent."""

    command: tuple[str, ...]
    package: str = ""  # The pinned npm package.
    env: Mapping[str, str] = field(default_factory=dict)
    env_to_ask: Mapping[str, str] = field(default_factory=dict)  # Only under `ask`.
    session_meta: Mapping[str, Any] = field(default_factory=dict)
    modes: Mapping[Permissions, str] = field(default_factory=dict)
    lists_tools_at_start: bool = False
    login: str = "log in to it"
    without_tools: str = "Check that its settings allow the MCP server `threadpost`."


BUILT_IN: dict[str, Profile] = {
    "claude": Profile(
        command=("claude-agent-acp",),
        package="@agentclientprotocol/claude-agent-acp@0.117.1",
        # Without verbatimPrompts, `@path` in a sibling's text is replaced by that file's contents.
        session_meta={
            "claudeCode": {
                "options": {"allowedTools": ["mcp__threadpost"], "verbatimPrompts": True}
            }
        },
        # It starts in `auto`, where a model decides in the operator's place.
        modes={"ask": "default", "allow": "default"},
        lists_tools_at_start=True,
        login="run `claude` and log in",
    ),
    "codex": Profile(
        command=("codex-acp",),
        package="@agentclientprotocol/codex-acp@2.14.1",
        env={"INITIAL_AGENT_MODE": "read-only"},
        # Codex asks only to leave its sandbox, so under `ask` the sandbox allows no change.
        modes={"ask": "read-only", "allow": "workspace-write"},
        lists_tools_at_start=True,
        login="run `codex login`",
    ),
    "gemini": Profile(
        command=("gemini", "--acp"),
        package="@google/gemini-cli@0.72.0",
        modes={"ask": "default", "allow": "default"},
        lists_tools_at_start=True,
        login="run `gemini` and log in",
        without_tools=(
            "Gemini ignores MCP servers in a folder that it does not trust:"
            " run `gemini` there once, and trust the folder."
        ),
    ),
    "opencode": Profile(
        command=("opencode", "acp"),
        package="opencode-ai@1.19.5",
        # It asks for nothing unless told to. The last rule that matches wins, so this also makes a
        # request of what the user's own rules deny, which `allow` would then grant.
        env_to_ask={
            "OPENCODE_PERMISSION": json.dumps({"*": "ask", "threadpost_thread_*": "allow"})
        },
        lists_tools_at_start=True,
        login="run `opencode auth login`",
    ),
}

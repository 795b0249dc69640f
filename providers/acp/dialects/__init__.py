"""How each built-in agent departs from plain ACP."""

from typing import Any

from threadpost.providers.acp.client import AcpClient
from threadpost.providers.acp.dialects.claude import ClaudeClient
from threadpost.providers.acp.dialects.codex import CodexClient
from threadpost.providers.acp.dialects.gemini import GeminiClient
from threadpost.providers.acp.dialects.opencode import OpencodeClient
from threadpost.providers.acp.tool_calls import dig

_CLIENTS: dict[str, type[AcpClient]] = {
    "@agentclientprotocol/claude-agent-acp": ClaudeClient,
    "@agentclientprotocol/codex-acp": CodexClient,
    "gemini-cli": GeminiClient,
    "OpenCode": OpencodeClient,
}


def client_for(hello: Any) -> type[AcpClient]:
    """Goes by the agent's answer to `initialize`, whatever its provider is called."""
    return _CLIENTS.get(str(dig(hello, "agentInfo", "name")), AcpClient)

"""Tells an agent that cannot run for now (`blocked`) from a turn that went wrong (`failed`)."""

import json
import re
from typing import Any

from threadpost.domain.reports import Fault
from threadpost.providers.acp.tool_calls import dig

NO_NETWORK = "Its agent cannot reach its model: the network or the service is down."
USAGE_LIMIT = "Its agent has hit a usage limit."

# ACP has codes for these, and Gemini passes on the HTTP status. The others only say it in words.
_LOGIN_CODES = (-32000, 401, 403)
_LIMIT_CODES = (-32003, 402, 429)
_NETWORK_CODES = (-32004, 500, 502, 503, 504, 529)
_LOGIN = re.compile(
    r"\b401\b|unauthori[sz]ed|authenticat|api[ _-]?key|not logged in|\blog ?in\b"
    r"|token.{0,20}expired|ProviderAuthError",
    re.IGNORECASE,
)
_LIMIT = re.compile(
    r"\b429\b|too many requests|rate[ _]limit|usage[ _]limit|quota|credit balance|billing",
    re.IGNORECASE,
)
_NETWORK = re.compile(
    r"ECONN|ENOTFOUND|ENETUNREACH|EAI_AGAIN|ETIMEDOUT|network|fetch failed|overloaded|server_error"
    r"|(?:cannot|unable to) connect|connection (?:error|failed|refused)|stream disconnected"
    r"|status:? 5\d\d|high demand",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"context (?:length|window)|too long|too large", re.IGNORECASE)
_CONVERSATION_GONE = re.compile(
    r"not found|no rollout|invalid session|no previous session|unknown session", re.IGNORECASE
)


def from_error(code: object, message: object, data: Any, login: str) -> Fault:
    words = f"{message} {json.dumps(data)}" if data else str(message)
    if code in _LOGIN_CODES:
        reason = _not_logged_in(login)
    elif code in _LIMIT_CODES or _LIMIT.search(words):
        reason = USAGE_LIMIT
    elif _LOGIN.search(words):
        reason = _not_logged_in(login)
    elif code in _NETWORK_CODES or _NETWORK.search(words):
        reason = NO_NETWORK
    elif dig(data, "reason") == "thread_active_writer":
        reason = "Its conversation is open in another program: close it there."
    elif dig(data, "errorName") == "APIError" and not _TOO_LONG.search(words):
        # opencode drops the status, and keeps only whatever the service said.
        reason = "Its model's service turns it away, as for a login or a usage limit."
    else:
        return Fault("failed", "Its agent answered with an error.", words)
    return Fault("blocked", reason, words)


def conversation_is_gone(code: object, fault: Fault) -> bool:
    return code == -32002 or bool(_CONVERSATION_GONE.search(fault.detail))


def _not_logged_in(login: str) -> str:
    return f"Its agent is not logged in, or its key was refused: {login}."

"""Tells an agent that cannot run for now (`blocked`) from a turn that went wrong (`failed`).

The agent's own name for an error counts first, then its code or HTTP status, and last the sentences
that the agents and their services really write. A single word proves nothing: it may be in a path.
"""

import json
import re
import time
from datetime import datetime
from typing import Any, Literal

from threadpost.domain.reports import Fault
from threadpost.providers.acp.tool_calls import dig

NOT_LOGGED_IN = "Its agent is not logged in, or its key was refused."
USAGE_LIMIT = "Its agent has hit a usage limit."
NO_NETWORK = "Its agent cannot reach its model: the network or the service is down."
FULL_CONTEXT = "Its context is full: send it `/compact`, or go on in a new thread."
_NO_MODEL = "Its service does not offer its model: choose another with `threadpost set --model`."
_OPEN_ELSEWHERE = "Its conversation is open in another program: close it there."
_TURNED_AWAY = "Its model's service turns it away, as for a login or a usage limit."

_NAME_FIELDS = ("errorKind", "codexErrorInfo", "errorName", "reason")
_NAMES = {
    NOT_LOGGED_IN: "authentication_failed oauth_org_not_allowed account_on_hold"
    " verification_required cloud_credential_error unauthorized ProviderAuthError",
    USAGE_LIMIT: "rate_limit billing_error usageLimitExceeded rateLimitExceeded",
    NO_NETWORK: "overloaded server_error serverOverloaded internalServerError",
    FULL_CONTEXT: "contextWindowExceeded ContextOverflowError",
    _NO_MODEL: "model_not_found",
    _OPEN_ELSEWHERE: "thread_active_writer",
}
_CODES = {
    NOT_LOGGED_IN: (-32000, 401, 403),
    USAGE_LIMIT: (-32003, 402, 429),
    NO_NETWORK: (-32004, 408, *range(500, 600)),
}
_SENTENCES = {
    FULL_CONTEXT: r"prompt is too long|ran out of room in the model's context window"
    r"|exceeds the (?:context window|maximum number of tokens allowed)|maximum context length",
    USAGE_LIMIT: r"you.ve hit your [\w -]*limit|usage limit reached|quota exceeded\."
    r"|(?:exceeded|exhausted) your (?:\w+ )?(?:quota|capacity)|rate limit (?:exceeded|reached)"
    r"|credit balance is too low|workspace is out of credits|you hit your spend cap",
    NOT_LOGGED_IN: r"not logged in|run /login|(?:invalid|incorrect) api key|api key not valid"
    r"|access token could not be refreshed|missing environment variable: `\w+_key`",
    NO_NETWORK: r"\b(?:ECONNREFUSED|ECONNRESET|ENOTFOUND|ENETUNREACH|EAI_AGAIN|ETIMEDOUT)\b"
    r"|fetch failed|(?:cannot|unable to) connect to api|connection (?:error\.|failed:)"
    r"|request timed out|stream disconnected before completion|waiting for network"
    r"|model is at capacity|capacity is unavailable|currently experiencing high demand",
}
_STATUS = re.compile(r'(?:API Error:|unexpected status|last status:|"code":) ?([45]\d\d)\b')
_REFUSED = re.compile(r"reason: content_filter|flagged (?:for possible|as potentially violating)")
_CUT_SHORT = re.compile(r"reason: max_output_tokens")
CONVERSATION_GONE = re.compile(
    r"session not found|thread not found:|no rollout found for thread"
    r"|no conversation found with session"
    r"|invalid session identifier|no previous sessions found",
    re.IGNORECASE,
)
_RESET = re.compile(
    r"(?:quota will reset after|Please retry in) (?:(\d{1,4})h)?(?:(\d{1,4})m)?(\d+(?:\.\d+)?)s"
)


def from_error(code: object, message: object, data: Any, login: str) -> Fault:
    words = f"{message} {json.dumps(data)}" if data else str(message)
    reason = blocking_reason(code, words, data)
    if reason is None:
        return Fault("failed", "Its agent answered with an error.", words)
    if reason == NOT_LOGGED_IN:
        reason = f"{reason.removesuffix('.')}: {login}."
    return Fault("blocked", reason, words, _reset(words, data) if reason == USAGE_LIMIT else None)


def blocking_reason(code: object, words: str, data: Any) -> str | None:
    names = [dig(data, field) for field in _NAME_FIELDS]
    for reason, known in _NAMES.items():
        if any(name in known.split() for name in names):
            return reason
    status = _STATUS.search(words)
    for number in (code, status and int(status[1])):
        for reason, numbers in _CODES.items():
            if number in numbers:
                return reason
    for reason, sentences in _SENTENCES.items():
        if re.search(sentences, words, re.IGNORECASE):
            return reason
    # opencode's name for whatever the service said, where its status is not known.
    return _TURNED_AWAY if "APIError" in names and code not in range(400, 600) else None


def ending(message: str, data: Any) -> Literal["refused", "cut_short"] | None:
    """Some errors say that the model had the prompt, and declined or ran out of tokens."""
    if _REFUSED.search(message):
        return "refused"
    if dig(data, "errorKind") == "max_output_tokens" or _CUT_SHORT.search(message):
        return "cut_short"
    return None


def seconds_since_1970(iso_time: object) -> float | None:
    try:
        return datetime.fromisoformat(str(iso_time)).timestamp()
    except ValueError:
        return None


def _reset(words: str, data: Any) -> float | None:
    if found := _RESET.search(words):
        hours, minutes, seconds = map(float, found.groups("0"))
        return time.time() + hours * 3600 + minutes * 60 + seconds
    return seconds_since_1970(dig(data, "resetsAt"))

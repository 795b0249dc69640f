"""Ids and tokens: how they look, and how they are read from text."""

import hashlib
import re
import string

OPERATOR = "operator"
HUB = "hub"
NOT_THREADS = frozenset({OPERATOR, HUB})

# Message ids close envelopes and tokens are credentials, so both are too long to guess.
THREAD_ID_CHARS = 8
PENDING_ID_CHARS = 6
MESSAGE_ID_CHARS = 20
ENTRY_ID_CHARS = 12
TOKEN_CHARS = 40

CONTINUES = "_more"  # Ends the id of an entry in which the speech of the one before it goes on.

_WRAPPING = string.whitespace + "`#"
_MENTION = re.compile(r"(?<![\w/&])#(thread_[a-z0-9]+)(?![a-z0-9])", re.IGNORECASE | re.ASCII)
_TOKEN = re.compile(rf"tpt_[a-z0-9]{{{TOKEN_CHARS}}}")


def normal_id(typed: str) -> str:
    """The id that was meant, without the case and wrapping that models add."""
    return typed.strip().strip(_WRAPPING).lower()


def mentions(text: str) -> list[str]:
    """The ids that `text` names as `#thread_abc`."""
    return [found.lower() for found in _MENTION.findall(text)]


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def without_tokens(text: str) -> str:
    return _TOKEN.sub("[token]", text)

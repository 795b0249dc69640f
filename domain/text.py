"""Making other people's text safe to store, and short enough to show on one line."""

import json
import re

from threadpost.domain.refusals import Refused

TITLE_CHARS = 80
OPERATOR_MESSAGE_CHARS = 200_000
PAGE_BYTES = 39_000  # Codex, the strictest agent, cuts a tool's result at 40,000.

_as_json = json.JSONEncoder(ensure_ascii=False).encode

# Control characters, line breaks of every kind, and marks that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def check_message(text: str, limit_chars: int) -> None:
    if not text or text.isspace():
        raise Refused("blank", "The message is empty. Say what the recipient should know or do.")
    if len(text) > limit_chars:
        raise Refused(
            "oversized",
            f"The message has {len(text):,} characters, and the limit is {limit_chars:,}."
            " Put long content in a file, and send its path.",
        )


def one_line(text: str, chars: int = TITLE_CHARS) -> str:
    line = " ".join(_UNPRINTABLE.sub(" ", text.lstrip()[: chars * 8]).split())
    return line if len(line) <= chars else line[: chars - 1].rstrip() + "…"


def first_line(text: str) -> str:
    return one_line(text.lstrip().partition("\n")[0])


def both_ends(text: str, chars: int) -> str:
    """A command's output says what it is at its start, and how it went at its end."""
    if len(text) <= chars:
        return text
    half = (chars - 50) // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters are left out …]\n{text[-half:]}"


def result_bytes(value: object) -> int:
    """A tool's result holds it twice: as JSON, and as that JSON inside a string."""
    encoded = _as_json(value).encode()
    return 2 * len(encoded) + encoded.count(b'"') + encoded.count(b"\\")


def storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which SQLite cannot."""
    return text.encode(errors="replace").decode()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"

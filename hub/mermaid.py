"""A conversation as the source of a Mermaid sequence diagram."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from threadpost.domain.ids import HUB, OPERATOR
from threadpost.domain.text import one_line

_LABEL_CHARS = 100
_OUR_NAMES = {OPERATOR: "Operator", HUB: "Threadpost"}
_HARMLESS = frozenset(" .,!?'/()=+-")
_ARROWS = {"failed": "-x", "denied": "-x", "queued": "-->>", "held": "-->>"}


class Arrow(NamedTuple):
    sender: str
    to: str
    text: str
    state: str = "done"


def sequence_diagram(arrows: Iterable[Arrow], titles: Mapping[str, str]) -> str:
    """Mail that has not arrived is dotted or crossed, and its label says why."""
    aliases: dict[str, str] = {}
    lines = []
    for sender, to, text, state in arrows:
        # Aliases of our own, since a party's name could be one of Mermaid's keywords.
        start, end = (aliases.setdefault(party, f"p{len(aliases) + 1}") for party in (sender, to))
        note = f" ({state})" if state in _ARROWS else ""
        lines.append(f"{start}{_ARROWS.get(state, '->>')}{end}: {_label(text)}{note}")
    parties = [
        f"{'actor' if party == OPERATOR else 'participant'} {alias}"
        f" as {_label(_OUR_NAMES.get(party) or titles.get(party, party))}"
        for party, alias in aliases.items()
    ]
    return "\n    ".join(["sequenceDiagram", *parties, *lines])


def _label(text: str) -> str:
    """Any punctuation may be syntax, markup or a directive, so most becomes an entity code."""
    return "".join(
        char if char.isalnum() or char in _HARMLESS or not char.isascii() else f"#{ord(char)};"
        for char in one_line(text, _LABEL_CHARS) or "…"
    )

"""Unified diffs in close to linear time. `difflib` can take minutes over a large file."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_CONTEXT_LINES = 3


class _Change(NamedTuple):
    """The lines from `old` to `old_end` became those from `new` to `new_end`."""

    old: int
    old_end: int
    new: int
    new_end: int


def unified(path: str, old_text: str, new_text: str) -> str:
    # Parts of files seldom end with a line break, so a missing one is news only where it changes.
    if not (old_text.endswith("\n") or new_text.endswith("\n")):
        old_text, new_text = (text and f"{text}\n" for text in (old_text, new_text))
    old, new = _lines(old_text), _lines(new_text)
    hunks: list[list[_Change]] = []
    for change in _changes(old, new):
        if not hunks or change.old - hunks[-1][-1].old_end > 2 * _CONTEXT_LINES:
            hunks.append([])
        hunks[-1].append(change)
    body = (line for hunk in hunks for line in _hunk(old, new, hunk))
    return "\n".join([f"--- {path}", f"+++ {path}", *body])


def _lines(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [*lines, f"{last}\n\\ No newline at end of file"] if last else lines


def _changes(old: list[str], new: list[str]) -> Iterator[_Change]:
    i = j = 0
    for anchor_i, anchor_j in (*_anchors(old, new), (len(old), len(new))):
        i_end, j_end = anchor_i, anchor_j
        while i < i_end and j < j_end and old[i] == new[j]:
            i, j = i + 1, j + 1
        while i < i_end and j < j_end and old[i_end - 1] == new[j_end - 1]:
            i_end, j_end = i_end - 1, j_end - 1
        if i < i_end or j < j_end:
            yield _Change(i, i_end, j, j_end)
        i, j = anchor_i + 1, anchor_j + 1


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The most lines that occur once in each text and keep their order, as in a patience diff."""
    in_old, in_new = Counter(old), Counter(new)
    in_both = {line: i for i, line in enumerate(old) if in_old[line] == in_new[line] == 1}
    places = {in_both[line]: j for j, line in enumerate(new) if line in in_both}
    ends: list[int] = []  # For each length, the lowest end of a rising run that is so long.
    before: dict[int, int] = {}
    for i in places:
        length = bisect_left(ends, i)
        before[i] = ends[length - 1] if length else -1
        ends[length : length + 1] = [i]
    anchors, i = [], ends[-1] if ends else -1
    while i >= 0:
        anchors.append((i, places[i]))
        i = before[i]
    return anchors[::-1]


def _hunk(old: list[str], new: list[str], changes: list[_Change]) -> Iterator[str]:
    first, last = changes[0], changes[-1]
    above, below = min(_CONTEXT_LINES, first.old), min(_CONTEXT_LINES, len(old) - last.old_end)
    at, end = first.old - above, last.old_end + below
    yield f"@@ -{_span(at, end)} +{_span(first.new - above, last.new_end + below)} @@"
    for change in changes:
        yield from (f" {line}" for line in old[at : change.old])
        yield from (f"-{line}" for line in old[change.old : change.old_end])
        yield from (f"+{line}" for line in new[change.new : change.new_end])
        at = change.old_end
    yield from (f" {line}" for line in old[at:end])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"

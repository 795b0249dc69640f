"""A command's output, which Codex sends in pieces."""

_END_CHARS = 1600  # Both ends fit in the command's transcript entry.
_DOUBT = "[… Codex may have left out the start or the end of this output …]\n"


class Output:
    """It keeps only both ends."""

    def __init__(self, text: str = "") -> None:
        # Of a running command, Codex streams neither the first 150 ms nor more than 10,000 pieces.
        self.is_streamed = False
        self._text = ""
        self._left_out = 0
        self.add(text)

    def add(self, piece: str) -> None:
        self._text += piece
        if (excess := len(self._text) - 2 * _END_CHARS) > 0:
            self._text = self._text[:_END_CHARS] + self._text[-_END_CHARS:]
            self._left_out += excess

    def __str__(self) -> str:
        gap = f"\n[… {self._left_out:,} characters are left out …]\n" if self._left_out else ""
        text = self._text[:_END_CHARS] + gap + self._text[_END_CHARS:]
        return (_DOUBT + text if self.is_streamed else text).rstrip()

"""When to ring, and with what words. The mail itself never goes this way.

Some agents give a hook's or a queue's text the user's authority, so a ring is the hub's own notice,
with nothing in it that a sibling wrote.
"""

import secrets

from threadpost.domain.envelope import FROM_HUB

FIRST_WAIT_SECONDS = 20.0  # Codex takes up to ten to look at its queue.
LONGEST_WAIT_SECONDS = 15 * 60.0

_NOTICE = f"{FROM_HUB}Mail is waiting for you: call `thread_inbox` to read it."


def notice() -> str:
    return f"{_NOTICE} (Ring {secrets.token_hex(4)})"  # Claude drops a text that it has just had.


def is_notice(prompt: str) -> bool:
    return _NOTICE in prompt


class Doorbell:
    """One ring is outstanding at a time, until the mail is fetched or its wait is over."""

    def __init__(self) -> None:
        self.waking = False
        self._oldest: str | None = None
        self._rings = 0
        self._quiet_until = 0.0

    @property
    def has_mail(self) -> bool:
        return self._oldest is not None

    @property
    def unanswered(self) -> bool:
        return self.waking and self._rings > 1

    def mail_is(self, oldest: str | None, waking: bool) -> None:
        if oldest != self._oldest:
            self.reset()
        self._oldest, self.waking = oldest, waking

    def is_due(self, now: float) -> bool:
        return self.waking and now >= self._quiet_until

    def rung(self, now: float) -> None:
        wait = min(FIRST_WAIT_SECONDS * 2 ** min(self._rings, 20), LONGEST_WAIT_SECONDS)
        self._rings += 1
        self._quiet_until = now + wait

    def reset(self) -> None:
        self._rings, self._quiet_until = 0, 0.0

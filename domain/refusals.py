"""The one way in which a call is turned down."""

from typing import Literal

Reason = Literal[
    "self",
    "missing",
    "other_project",
    "archived",
    "blank",
    "oversized",
    "invalid",
    "mailbox_full",
    "capacity",
    "disabled",
    "busy",
    "not_granted",
    "request_conflict",
    "unavailable",
    "forbidden",
]


class Refused(Exception):
    """A call that changed nothing. `detail` says what to do instead."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"

    def as_json(self) -> dict[str, str]:
        return {"reason": self.reason, "detail": self.detail}

"""How a message finds its rule, and the messages that go from a thread to the supervisor.

Every other message is defined beside the rule that takes it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from threadpost.domain.mailbox import Outcome


class Call[T]:
    """A message whose sender waits for a `T`. The first rule that returns one gives the answer."""

    __slots__ = ()


class Rules(dict[type, Callable[..., Any]]):
    def __call__[Rule: Callable[..., Any]](self, rule: Rule) -> Rule:
        """Make it the rule for the type of its last parameter."""
        *_, message_type, _ = rule.__annotations__.values()
        self[message_type] = rule
        return rule


supervisor_rule, thread_rule = Rules(), Rules()


@dataclass(slots=True)
class SendNotice:
    """The hub's own mail to a thread, about another."""

    to: str
    text: str
    about: str
    outcome: Outcome
    hops: int
    wake: bool


@dataclass(slots=True)
class Settled:
    """The thread has finished or cannot go on, and someone waits for that."""

    thread: str
    failed: bool = False  # Some of its mail has just failed.
    is_last: bool = False  # The notices of its step have been delivered.


@dataclass(slots=True)
class ReviewSlot:
    """The thread's need of an agent's slot may have changed."""

    thread: str


@dataclass(slots=True)
class Attended:
    """The operator has taken part in the thread's project, perhaps by writing this to it."""

    thread: str
    text: str = ""

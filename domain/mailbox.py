"""Messages, and the part of a thread's mail that is still open."""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from threadpost.domain.ids import NOT_THREADS

MessageState = Literal["queued", "held", "delivered", "done", "failed", "denied"]
_UNDELIVERED = frozenset({"queued", "held"})
_UNHANDLED = _UNDELIVERED | {"delivered"}
_NO_STATES: frozenset[MessageState] = frozenset()

# How a delivered message went: in a prompt, in a steer that is not answered yet, or steered in.
Route = Literal["prompt", "offered", "steered"]

# What the recipient has sent the sender since it got a message. A report is its last word.
Replied = Literal["none", "wrote", "reported"]

# What a notice tells. Any other mail has none.
Outcome = Literal[
    "", "completed", "cancelled", "refused", "cut_short", "interrupted", "failed", "blocked",
    "fetched", "archived", "approved", "denied", "wait_ended", "timeout",
]  # fmt: skip


@dataclass(slots=True, eq=False)
class MessageRecord:
    number: int  # Its place among all the hub's messages.
    id: str
    thread: str
    sequence: int
    sender: str
    text: str
    wake: bool
    created_at: float

    state: MessageState = "queued"
    notify: bool = False  # Its sender is still owed a notice.
    hops: int = 0
    tries: int = 0
    repeat: bool = False  # An agent may have seen it already.
    route: Route = "prompt"
    copies: int = 0  # How many blocked turns have put it to the present conversation.
    reply: Replied = "none"
    warned: bool = False  # Its sender has been told that it is blocked.
    position: int = 0  # Where `thread_inbox` last handed it out.
    offset: int = 0  # How many of its characters a terminal has confirmed.
    about: str = ""  # The thread that a notice is about.
    outcome: Outcome = ""


class Mailbox:
    """Open mail by state, oldest first, with the counts that every send needs."""

    __slots__ = (
        "_by_state",
        "_muted",
        "_unsorted",
        "from_agents",
        "has_had_notify",
        "open",
        "unhandled",
        "waking",
    )

    def __init__(self) -> None:
        self.open: dict[int, MessageRecord] = {}
        self.waking = 0  # Queued messages that ask for a turn.
        self.unhandled = 0  # Waking mail that is queued, held or delivered.
        self.has_had_notify = False  # If not, no send needs to look for mail that it answers.
        self.from_agents = 0  # Undelivered messages that count against `limits.mailbox`.
        self._by_state: dict[MessageState, dict[int, MessageRecord]] = defaultdict(OrderedDict)
        self._unsorted: frozenset[MessageState] = _NO_STATES
        self._muted: Collection[str] = ()

    def count(self, state: MessageState) -> int:
        return len(self._by_state.get(state, ()))

    def view(self, state: MessageState) -> Iterable[MessageRecord]:
        """The mail in one state. Copy it before moving any."""
        if state not in self._by_state:
            return ()
        if state in self._unsorted:
            self._by_state[state] = OrderedDict(sorted(self._by_state[state].items()))
            self._unsorted -= {state}
        return self._by_state[state].values()

    def oldest_waking(self) -> int:
        """Its number."""
        return next(message.number for message in self.view("queued") if self.wakes(message))

    def handed_over(self) -> list[MessageRecord]:
        """What its agent has been given, and is still open."""
        return [*self.view("delivered"), *self.view("done")]

    def is_muted(self, thread: str) -> bool:
        return thread in self._muted

    def wakes(self, message: MessageRecord) -> bool:
        """A wait does not hold back a turn that has to be run again."""
        is_muted = (message.about or message.sender) in self._muted and not message.repeat
        return message.wake and not is_muted

    def mute(self, threads: Collection[str]) -> None:
        self._muted = frozenset(threads)
        self.waking = sum(map(self.wakes, self.view("queued")))

    def add(self, message: MessageRecord) -> None:
        shelf = self._by_state[message.state]
        if shelf and message.sequence < next(reversed(shelf)):
            self._unsorted |= {message.state}
        if message.notify:
            self.has_had_notify = True
        shelf[message.sequence] = self.open[message.sequence] = message
        self._tally(message, 1)

    def move(self, message: MessageRecord, state: MessageState) -> None:
        del self._by_state[message.state][message.sequence]
        self._tally(message, -1)
        message.state = state
        # A terminal can confirm mail in mid-turn, before its sender can be told how that ended.
        if state not in ("done", "denied") or message.notify:
            self.add(message)
        else:
            del self.open[message.sequence]

    def _tally(self, message: MessageRecord, step: int) -> None:
        state = message.state
        if message.wake and state in _UNHANDLED:
            self.unhandled += step
            if state == "queued" and (not self._muted or self.wakes(message)):
                self.waking += step
        if state in _UNDELIVERED and message.sender not in NOT_THREADS:
            self.from_agents += step

"""What has happened, in order: for assertions, and for people to read."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal, NamedTuple

from threadpost.domain.decision import Change
from threadpost.domain.envelope import Letter, seal
from threadpost.domain.mailbox import MessageState
from threadpost.domain.records import ThreadRecord
from threadpost.domain.text import both_ends, one_line
from threadpost.hub import mermaid

Kind = Literal[
    "message",
    "delivery",
    "redelivery",
    "refusal",
    "turn",
    "note",
    "pending",
    "failed",
    "command",
    "fault",
]

_TEXT_CHARS, _NOTE_CHARS = 120, 4000
_INDENT = "\n" + " " * 16


class Event(NamedTuple):
    """`who` and `to` are thread ids, `operator` or `hub`. `id` is that of the message."""

    at: float
    kind: Kind
    who: str
    text: str
    to: str = ""
    id: str = ""


class Trace:
    def __init__(self, now: Callable[[], float]) -> None:
        self.threads: dict[str, ThreadRecord] = {}
        self.deliveries: dict[str, list[Letter]] = defaultdict(list)
        self.received: dict[str, list[Letter]] = defaultdict(list)
        self._now = now
        # Plain tuples, since most traces are never read.
        self._events: list[tuple[float, Kind, str, str, str, str]] = []
        self._states: dict[str, MessageState] = {}  # Of the mail that is not done.
        self._arrived: set[str] = set()

    @property
    def events(self) -> list[Event]:
        return [Event(*event) for event in self._events]

    def add(self, kind: Kind, who: str, text: str, to: str = "", id: str = "") -> None:
        self._events.append((self._now(), kind, who, text, to, id))

    def committed(self, change: Change, *, all_arrive: bool = False) -> None:
        """Mail to an external thread arrives as it is accepted, and with `all_arrive` all does."""
        self.threads.update(change.threads)
        for message in change.accepted:
            self.add("message", message.sender, message.text, message.thread, message.id)
            if all_arrive or self.threads[message.thread].pulls:
                self._arrive(message.thread, seal(message, self.name(message.sender)))
        for message, state in change.moved:
            if state == "done":
                self._states.pop(message.id, None)
                continue
            if state == "failed" != self._states.get(message.id):
                self.add("failed", message.thread, message.text, id=message.id)
            self._states[message.id] = state
        for pending in change.opened:
            self.add("pending", pending.thread, f"{pending.kind}: {pending.summary}")

    def delivered(self, thread: str, letter: Letter) -> None:
        kind: Kind = "redelivery" if letter.redelivered else "delivery"
        self.add(kind, thread, letter.text, "", letter.id)
        self._arrive(thread, letter)

    def name(self, party: str) -> str:
        thread = self.threads.get(party)
        return thread.name if thread else party

    def conversation(self, last: int | None = None) -> str:
        events = self.events
        left_out = max(len(events) - last, 0) if last else 0
        titles = [thread.name for thread in self.threads.values()]
        names = {
            it.id: f"{it.name} ({it.id})" if titles.count(it.name) > 1 else it.name
            for it in self.threads.values()
        }
        lines = [f"{event.at:10.3f}  {_line(event, names)}" for event in events[left_out:]]
        if left_out:
            lines.insert(0, f"{'…':>10}  {left_out:,} earlier events")
        return "\n".join(lines) or "Nothing has happened."

    def mermaid(self) -> str:
        arrows = (
            mermaid.Arrow(event.who, event.to, event.text, self._states.get(event.id, "done"))
            for event in self.events
            if event.kind == "message"
        )
        return mermaid.sequence_diagram(arrows, {it: self.name(it) for it in self.threads})

    def _arrive(self, thread: str, letter: Letter) -> None:
        self.deliveries[thread].append(letter)
        if letter.id not in self._arrived:
            self._arrived.add(letter.id)
            self.received[thread].append(letter)


def _line(event: Event, names: dict[str, str]) -> str:
    who, text = names.get(event.who, event.who), one_line(event.text, _TEXT_CHARS)
    match event.kind:
        case "message":
            return f"{who} → {names.get(event.to, event.to)}: {text}"
        case "delivery":
            return f"  {who} gets “{text}”"
        case "redelivery":
            return f"  {who} gets “{text}” as a repeat"
        case "refusal":
            return f"  {who} is refused {text}"
        case "pending":
            return f"  {who} waits for the operator, {text}"
        case "failed":
            return f"  {who} will not handle “{text}”: it has failed"
        case "note":
            lines = both_ends(event.text, _NOTE_CHARS).splitlines()
            return f"  {who}: " + _INDENT.join(one_line(it, _NOTE_CHARS) for it in lines)
        case "command":
            return " ".join(filter(None, [f"{who}: {text}", names.get(event.to, event.to)]))
        case "fault":
            return f"✗ {who}: {text}"
    return f"  {who} {text}"

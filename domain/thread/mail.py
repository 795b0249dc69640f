"""Accepting mail, holding it, failing it, and the notices that tell senders so."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from threadpost.domain import envelope, requests, views
from threadpost.domain.decision import Decision
from threadpost.domain.ids import MESSAGE_ID_CHARS, OPERATOR
from threadpost.domain.mailbox import Message, MessageState
from threadpost.domain.messages import Attended, Notice, thread_rule
from threadpost.domain.records import Hold, Thread
from threadpost.domain.results import Receipt
from threadpost.domain.text import first_line

_IDS_IN_A_NOTICE = 20


@dataclass(slots=True)
class Deliver:
    """Mail that the supervisor has let through. `hold` is the limit that it has reached."""

    sender: str
    text: str
    wake: bool = True
    notify: bool = False
    hops: int = 0
    hold: Hold | None = None
    request: requests.Key | None = None


@thread_rule
def accept(d: Decision, me: Thread, it: Deliver) -> Receipt:
    if it.hold and not me.hold:
        hold(d, me, it.hold)
    if not me.title and it.sender == OPERATOR:
        me.title = first_line(it.text)
    state: MessageState = "held" if me.hold else "queued"
    place = d.state.last_number + 1, d.new_id("msg", MESSAGE_ID_CHARS), me.id, me.sequence + 1
    message = Message(*place, it.sender, it.text, it.wake, d.now, state, it.notify, it.hops)
    d.accept(me, message)
    return requests.remember(d, it.request, views.receipt(message))


@dataclass(slots=True)
class Sent:
    """This thread has sent a message, which uses up the work that it had done."""


@thread_rule
def sent(d: Decision, me: Thread, _: Sent) -> None:
    me.worked = False
    d.save(me)


def hold(d: Decision, me: Thread, why: Hold) -> None:
    d.close_all(me, "held")
    me.hold = why
    d.open(me, "held", views.HOLD_REASONS[why])


def lift_hold(d: Decision, me: Thread) -> None:
    me.hold = None
    d.close_all(me, "held")
    d.save(me)


def release(d: Decision, me: Thread, *states: MessageState) -> None:
    """Lift the hold, and queue the mail in these states with a fresh count of tries and hops."""
    lift_hold(d, me)
    for message in [message for state in states for message in me.mailbox.view(state)]:
        message.tries = message.hops = 0
        d.move(message, "queued")
    d.shift(me, "rested")
    d.tell_supervisor(Attended(me.id))


def requeue(d: Decision, me: Thread, message: Message, *, seen: bool, charged: bool) -> None:
    """Put delivered mail back. Unless `charged`, that delivery uses up no try."""
    message.repeat = message.repeat or seen
    message.tries -= not charged
    # Any other hold covers only the mail that came after it.
    d.move(message, "held" if me.hold == "stop" else "queued")


def fail(d: Decision, me: Thread, messages: list[Message], why: str, hops: int = 0) -> None:
    for message in messages:
        message.notify = False
        d.move(message, "failed")
    _tell_senders(d, me, messages, f"did not handle {{mail}}: {why}", hops)


def notify(d: Decision, me: Thread, messages: Iterable[Message], news: str, hops: int) -> None:
    """Give the notices that `notify` asked for. `{mail}` in `news` stands for the messages."""
    asked = [message for message in messages if message.notify]
    for message in asked:
        message.notify = False
        d.move(message, message.state)
    owed = [message for message in asked if message.sender in d.state.threads]
    answered = {
        sender: _has_waking_mail(d.state.threads[sender], me)
        for sender in {message.sender for message in owed}
    }
    _tell_senders(d, me, [m for m in owed if not answered[m.sender]], news, hops)


def _has_waking_mail(thread: Thread, sender: Thread) -> bool:
    waiting = chain(thread.mailbox.view("queued"), thread.mailbox.view("held"))
    return any(message.wake and message.sender == sender.id for message in waiting)


def _tell_senders(d: Decision, me: Thread, messages: list[Message], news: str, hops: int) -> None:
    by_sender: dict[str, list[str]] = {}
    for message in messages:
        by_sender.setdefault(message.sender, []).append(message.id)
    for sender, sent in by_sender.items():
        mail = f"your message{'s' * (len(sent) > 1)} {', '.join(sent[:_IDS_IN_A_NOTICE])}"
        if len(sent) > _IDS_IN_A_NOTICE:
            mail += f" and {len(sent) - _IDS_IN_A_NOTICE} more"
        tell(d, me, sender, news.replace("{mail}", mail), hops)


def tell(d: Decision, me: Thread, to: str, news: str, hops: int = 0) -> None:
    d.tell_supervisor(Notice(to, f"Thread {envelope.named(me.name, me.id)} {news}", hops))

"""Accepting mail, holding it, putting it back, and giving it up."""

from dataclasses import dataclass

from threadpost.domain import requests, views
from threadpost.domain.decision import Decision
from threadpost.domain.effects import SetTimer
from threadpost.domain.ids import HUB, MESSAGE_ID_CHARS, OPERATOR
from threadpost.domain.mailbox import MessageRecord, MessageState, Outcome
from threadpost.domain.messages import Attended, thread_rule
from threadpost.domain.records import Hold, ThreadRecord
from threadpost.domain.results import Receipt
from threadpost.domain.text import first_line
from threadpost.domain.thread import notices


@dataclass(slots=True)
class Deliver:
    """Mail that the supervisor has let through. `hold` is the limit that it has reached."""

    sender: str
    text: str
    wake: bool = True
    notify: bool = False
    hops: int = 0
    request: requests.Key | None = None
    hold: Hold | None = None
    about: str = ""  # For a notice: the thread that it is about, and what became of it.
    outcome: Outcome = ""


@thread_rule
def accept(d: Decision, me: ThreadRecord, it: Deliver) -> Receipt:
    if it.hold and not me.hold:
        hold(d, me, it.hold)
    if not me.title and it.sender == OPERATOR:
        me.title = first_line(it.text)
    state: MessageState = "held" if me.hold else "queued"
    message_id = d.world.new_id("msg", MESSAGE_ID_CHARS)
    place = d.state.last_number + 1, message_id, me.id, me.sequence + 1
    message = MessageRecord(*place, it.sender, it.text, it.wake, d.now, state, it.notify, it.hops)
    message.about, message.outcome = it.about, it.outcome
    d.accept(me, message)
    if it.notify:
        notices.watch_block(d, me)
    if it.outcome in ("wait_ended", "timeout"):
        set_wait(d, me, SetWait())
    return requests.remember(d, it.request, views.receipt(message))


@dataclass(slots=True)
class SetWait:
    """While it stands, mail from these threads, and notices about them, wake nothing."""

    threads: tuple[str, ...] = ()
    until: float | None = None


@thread_rule
def set_wait(d: Decision, me: ThreadRecord, it: SetWait) -> None:
    me.wait_for, me.wait_until = " ".join(it.threads), it.until
    me.mailbox.mute(it.threads)
    d.touch(me)
    if it.until is None:
        d.then(SetTimer(me.id, "wait", None))


def hold(d: Decision, me: ThreadRecord, why: Hold) -> None:
    d.close_all(me, "held")
    me.hold = why
    d.open(me, "held", views.HOLD_REASONS[why])


def hold_all(d: Decision, me: ThreadRecord, why: Hold) -> None:
    if me.hold != why:
        hold(d, me, why)
    for message in list(me.mailbox.view("queued")):
        d.move(message, "held")


def release(d: Decision, me: ThreadRecord) -> None:
    """The operator lets it go on."""
    me.hold = None
    d.close_all(me, "held")
    try_again(d, me, "held")
    end_rest(d, me)
    d.tell_supervisor(Attended(me.id))


def try_again(d: Decision, me: ThreadRecord, state: MessageState) -> None:
    """Queue the mail in this state, with a fresh count of tries and hops."""
    for message in list(me.mailbox.view(state)):
        message.tries = message.hops = 0
        queue(d, me, message)


def end_rest(d: Decision, me: ThreadRecord) -> None:
    me.setbacks, me.retry_at = 0, None
    d.shift(me, "rested")
    d.save(me)


def requeue(
    d: Decision, me: ThreadRecord, message: MessageRecord, *, seen: bool, charged: bool
) -> None:
    """Put delivered mail back. Unless `charged`, that delivery uses up no try."""
    message.repeat = message.repeat or seen
    message.tries -= not charged
    message.offset = 0
    if not message.repeat:
        message.reply = "none"
    queue(d, me, message)


def queue(d: Decision, me: ThreadRecord, message: MessageRecord) -> None:
    """Any hold but a stop covers only the mail that came after it."""
    d.move(message, "held" if me.hold == "stop" else "queued")


def deny(
    d: Decision, me: ThreadRecord, messages: list[MessageRecord], why: str, *, wake: bool = True
) -> None:
    for message in messages:
        message.notify = False
        # The hub's quiet notes to the agent are no one's task, and still hold.
        d.move(message, "queued" if message.sender == HUB and not message.wake else "denied")
    notices.tell_senders(d, me, messages, "denied", f"will not handle {{mail}}: {why}", wake=wake)

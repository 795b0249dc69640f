"""Accepting mail, holding it, failing it, and the notices that tell senders so."""

from collections.abc import Iterable
from itertools import chain

from threadpost.domain import envelope
from threadpost.domain.decision import Decision
from threadpost.domain.ids import HUB, MESSAGE_ID_CHARS, OPERATOR
from threadpost.domain.mailbox import Message, MessageState
from threadpost.domain.records import EXTERNAL, Hold, Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.text import first_line
from threadpost.domain.views import HOLD_REASONS

_IDS_IN_A_NOTICE = 20


def check_text(text: str, limit_chars: int) -> None:
    if not text or text.isspace():
        raise Refused("blank", "The message is empty. Say what the recipient should know or do.")
    if len(text) > limit_chars:
        raise Refused(
            "oversized",
            f"The message has {len(text):,} characters, and the limit is {limit_chars:,}."
            " Put long content in a file, and send its path.",
        )


def post(
    d: Decision,
    to: Thread,
    sender: str,
    text: str,
    *,
    wake: bool = True,
    notify: bool = False,
    hops: int = 0,
) -> Message:
    if wake and sender != OPERATOR and to.provider != EXTERNAL and to.life == "active":
        _stop_runaways(d, to, hops)
    if not to.title and sender in (OPERATOR, to.created_by):
        to.title = first_line(text)
    number, sequence = d.state.last_number + 1, to.sequence + 1
    message_id = d.new_id("msg", MESSAGE_ID_CHARS)
    state: MessageState = "held" if to.hold else "queued"
    message = Message(
        number, message_id, to.id, sequence, sender, text, wake, d.now, state, notify, hops
    )
    d.accept(to, message)
    return message


def _stop_runaways(d: Decision, to: Thread, hops: int) -> None:
    project = d.state.projects[to.project]
    d.count_unattended(project, project.unattended + 1)
    if to.hold is None:
        if hops > d.limits.chatter_hops:
            hold(d, to, "chatter_hops")
        elif project.unattended > d.limits.unattended_messages:
            hold(d, to, "unattended_messages")


def next_hops(d: Decision, sender: Thread) -> int:
    """The chain that a message from `sender` carries on. Sending it uses up the sender's work."""
    if sender.worked:
        sender.worked = False
        d.save(sender)
    return sender.hops


def attended(d: Decision, thread: Thread) -> None:
    """The operator has taken part in this thread's project."""
    d.count_unattended(d.state.projects[thread.project], 0)


def hold(d: Decision, thread: Thread, why: Hold) -> None:
    d.close_all(thread, "held")
    thread.hold = why
    d.open(thread, "held", HOLD_REASONS[why])


def lift_hold(d: Decision, thread: Thread) -> None:
    thread.hold = None
    d.close_all(thread, "held")
    d.save(thread)


def release(d: Decision, thread: Thread, *states: MessageState) -> int:
    """Lift the hold, and queue the mail in these states with a fresh count of tries and hops."""
    lift_hold(d, thread)
    released = [message for state in states for message in thread.mailbox.view(state)]
    for message in released:
        message.tries = message.hops = 0
        d.move(message, "queued")
    thread.resting = False
    attended(d, thread)
    return len(released)


def requeue(d: Decision, thread: Thread, message: Message, *, seen: bool, charged: bool) -> None:
    """Put delivered mail back. Unless `charged`, that delivery uses up no try."""
    message.repeat = message.repeat or seen
    message.tries -= not charged
    # Any other hold covers only the mail that came after it.
    d.move(message, "held" if thread.hold == "stop" else "queued")


def fail(d: Decision, thread: Thread, messages: list[Message], why: str, hops: int = 0) -> None:
    for message in messages:
        message.notify = False
        d.move(message, "failed")
    _tell_senders(d, thread, messages, f"did not handle {{mail}}: {why}", hops)


def notify(d: Decision, thread: Thread, messages: Iterable[Message], news: str, hops: int) -> None:
    """Give the notices that `notify` asked for. `{mail}` in `news` stands for the messages."""
    asked = [message for message in messages if message.notify]
    for message in asked:
        message.notify = False
        d.move(message, message.state)
    owed = [message for message in asked if message.sender in d.state.threads]
    answered = {
        sender: _has_waking_mail(d.state.threads[sender], thread)
        for sender in {message.sender for message in owed}
    }
    _tell_senders(d, thread, [m for m in owed if not answered[m.sender]], news, hops)


def _has_waking_mail(thread: Thread, sender: Thread) -> bool:
    waiting = chain(thread.mailbox.view("queued"), thread.mailbox.view("held"))
    return any(message.wake and message.sender == sender.id for message in waiting)


def _tell_senders(
    d: Decision, thread: Thread, messages: list[Message], news: str, hops: int
) -> None:
    by_sender: dict[str, list[str]] = {}
    for message in messages:
        if message.sender in d.state.threads:  # Not the operator, the hub, or one that is purged.
            by_sender.setdefault(message.sender, []).append(message.id)
    for sender, sent in by_sender.items():
        mail = f"your message{'s' * (len(sent) > 1)} {', '.join(sent[:_IDS_IN_A_NOTICE])}"
        if len(sent) > _IDS_IN_A_NOTICE:
            mail += f" and {len(sent) - _IDS_IN_A_NOTICE} more"
        tell_about(d, d.state.threads[sender], thread, news.replace("{mail}", mail), hops)


def tell_about(d: Decision, to: Thread, subject: Thread, news: str, hops: int = 0) -> None:
    post(d, to, HUB, f"Thread {envelope.named(subject.name, subject.id)} {news}", hops=hops)

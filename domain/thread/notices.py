"""What the hub tells senders about their mail. No notice holds any of the turn's content."""

from collections.abc import Iterable
from dataclasses import dataclass

from threadpost.domain import envelope
from threadpost.domain.decision import Decision
from threadpost.domain.effects import SetTimer
from threadpost.domain.mailbox import MessageRecord, Outcome
from threadpost.domain.messages import SendNotice, thread_rule
from threadpost.domain.phases import AT_WORK
from threadpost.domain.records import ThreadRecord, TurnEnd

BLOCKED_SECONDS = 30.0
_IDS_IN_A_NOTICE = 20

_ENDINGS: dict[TurnEnd, str] = {
    "refused": "refused, because its model declined the task",
    "cut_short": "cut_short, because it ran out of tokens or requests",
}


def tell(
    d: Decision, me: ThreadRecord, to: str, outcome: Outcome, news: str, *, wake: bool = True
) -> None:
    # A notice carries on the chain of the turn that it reports, but not of the operator's doing.
    hops = 0 if outcome in ("archived", "approved", "denied") else me.hops
    text = f"Thread {envelope.named(me.name, me.id)} {news}"
    d.tell_supervisor(SendNotice(to, text, me.id, outcome, hops, wake))


def tell_senders(
    d: Decision,
    me: ThreadRecord,
    messages: Iterable[MessageRecord],
    outcome: Outcome,
    news: str,
    *,
    wake: bool = True,
) -> None:
    """One notice for each sender. The first `{mail}` in `news` stands for its messages."""
    by_sender: dict[str, list[str]] = {}
    for message in messages:
        by_sender.setdefault(message.sender, []).append(message.id)
    for sender, sent in by_sender.items():
        mail = f"your message{'s' * (len(sent) > 1)} {', '.join(sent[:_IDS_IN_A_NOTICE])}"
        if len(sent) > _IDS_IN_A_NOTICE:
            mail += f" and {len(sent) - _IDS_IN_A_NOTICE} more"
        tell(d, me, sender, outcome, news.replace("{mail}", mail, 1), wake=wake)


def take_owed(d: Decision, messages: Iterable[MessageRecord]) -> list[MessageRecord]:
    """Those whose sender asked for a notice. The caller gives it, so it is no longer owed."""
    owed = [message for message in messages if message.notify]
    for message in owed:
        message.notify = False
        d.move(message, message.state)
    return owed


def turn_ended(d: Decision, me: ThreadRecord, how: TurnEnd) -> None:
    owed = take_owed(d, me.mailbox.view("done"))
    if how == "completed":
        owed = [message for message in owed if message.reply != "reported"]
    writers = {message.sender for message in owed if message.reply != "none"}
    news = f"ended its turn on {{mail}}: {_ENDINGS.get(how, how)}."
    silent = [message for message in owed if message.sender not in writers]
    tell_senders(d, me, silent, how, f"{news} It did not write to you.")
    written = [message for message in owed if message.sender in writers]
    tell_senders(d, me, written, how, f"{news} It wrote to you during that turn.")


def review(d: Decision, me: ThreadRecord) -> None:
    """Notices wait for the turn that takes an answer, but not for one that is held or given up."""
    if me.mailbox.count("done") and not (
        me.phase in AT_WORK or me.mailbox.waking or me.awaits_answer
    ):
        turn_ended(d, me, me.last_turn or "completed")


@dataclass(slots=True)
class Sent:
    """This thread has sent a message. That uses up its work, and may be its report."""

    to: str
    wake: bool


def cares_for_sends(thread: ThreadRecord) -> bool:
    mailbox = thread.mailbox
    owes = mailbox.has_had_notify and any(message.notify for message in mailbox.handed_over())
    return bool(owes or thread.worked or thread.blocked)


@thread_rule
def sent(d: Decision, me: ThreadRecord, it: Sent) -> None:
    me.worked = False
    if me.phase in AT_WORK:
        me.blocked = None  # It has reached its model again.
    d.save(me)
    for message in me.mailbox.handed_over():
        may_answer = message.notify and message.sender == it.to and message.route != "offered"
        if may_answer and message.reply != "reported":
            message.reply = "reported" if it.wake else "wrote"
            d.move(message, message.state)


def worked(d: Decision, me: ThreadRecord) -> None:
    """What it sent before this work was not its last word."""
    me.hops, me.worked = 0, True
    d.save(me)
    for message in me.mailbox.handed_over():
        if message.reply == "reported":
            message.reply = "wrote"
            d.move(message, message.state)


@dataclass(slots=True)
class StillBlocked:
    """The mail up to this sequence has been blocked for `BLOCKED_SECONDS`, if the item stands."""

    item: str
    sequence: int


@dataclass(slots=True)
class ToldOfBlock:
    """The end of that thread's wait has told it of the block, so no other notice need."""

    thread: str


@thread_rule
def told_of_block(d: Decision, me: ThreadRecord, it: ToldOfBlock) -> None:
    for message in [m for m in me.mailbox.open.values() if m.notify and m.sender == it.thread]:
        message.warned = True
        d.move(message, message.state)


def watch_block(d: Decision, me: ThreadRecord) -> None:
    if item := me.item("blocked"):
        due = StillBlocked(item.id, me.sequence)
        d.then(SetTimer(me.id, f"blocked {me.sequence}", BLOCKED_SECONDS, due))


@thread_rule
def still_blocked(d: Decision, me: ThreadRecord, it: StillBlocked) -> None:
    if it.item not in me.pending:
        return
    waiting = [*me.mailbox.view("delivered"), *me.mailbox.view("queued")]
    untold = [m for m in waiting if m.notify and not m.warned and m.sequence <= it.sequence]
    for message in untold:
        message.warned = True
        d.move(message, message.state)
    news = f"is blocked, and has not handled {{mail}} yet. The hub keeps trying. {me.blocked}"
    tell_senders(d, me, untold, "blocked", news)

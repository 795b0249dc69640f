"""`thread_inbox`: mail for a thread that takes it itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from threadpost.domain.decision import Decision
from threadpost.domain.history import DoneMail
from threadpost.domain.mailbox import Message
from threadpost.domain.messages import thread_rule
from threadpost.domain.records import Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Fetched, Inbox
from threadpost.domain.thread import mail, turns

PAGE_MESSAGES = 100
PAGE_CHARS = 60_000  # Claude Code cuts a tool's result at 25,000 tokens.


@dataclass(slots=True)
class Fetch:
    after: int | None


@thread_rule
def fetch(d: Decision, me: Thread, it: Fetch) -> Inbox:
    after = it.after
    if not me.pulls:
        raise Refused("invalid", "Your mail comes to you as prompts. End your turn to get it.")
    if after is not None and after > me.handed_out:
        raise Refused(
            "invalid",
            f"`after` is {after}, but the last sequence that you were given is {me.handed_out}."
            " Pass that, or leave `after` out.",
        )

    page: list[Message] = []
    letters = []
    room, more = PAGE_CHARS, False
    for message in _open_mail(me) if after is None else _mail_after(d, me, after):
        letter = message and d.letter(message)
        room -= len(letter.envelope) if letter else 0
        if not (message and letter) or (page and (room < 0 or len(page) == PAGE_MESSAGES)):
            more = True
            break
        page.append(message)
        letters.append(letter)

    if after is not None:
        for message in [m for m in me.mailbox.view("delivered") if m.sequence <= after]:
            d.move(message, "done")
    if fetched := [message for message in page if message.state == "queued"]:
        for message in fetched:
            message.repeat = True  # If it is handed out again, it says so.
        turns.hand_over(d, fetched, "prompt")
        me.handed_out = max(me.handed_out, *(message.sequence for message in fetched))
        d.touch(me)
        if me.terminal:
            turns.carry_chain(me, fetched)
        if me.phase in ("off", "terminal_opened"):  # It has no turns that the hub can see end.
            mail.notify(d, me, fetched, "has fetched {mail}.", me.hops if me.terminal else 0)
    messages = [
        Fetched(message_id=it.id, sequence=it.sequence, sender=it.sender, text=it.envelope)
        for it in letters
    ]
    return Inbox(messages=messages, more=more)


def _open_mail(me: Thread) -> Iterator[Message | None]:
    yield from me.mailbox.view("delivered")
    yield from me.mailbox.view("queued")


def _mail_after(d: Decision, me: Thread, after: int) -> Iterator[Message | None]:
    """Yields None in place of done mail that is beyond one read of the journal."""
    history = None
    for sequence in range(after + 1, me.handed_out + 1):
        message = me.mailbox.open.get(sequence)
        if message is None:
            if history is None:
                done = d.recall(DoneMail(me.id, after, PAGE_MESSAGES + 1))
                history = {it.sequence: replace(it, repeat=True) for it in done}
            yield history.get(sequence)
        elif message.state in ("delivered", "done"):
            yield message
    # Failed mail that was released is queued behind the reader's position, and must still arrive.
    yield from me.mailbox.view("queued")

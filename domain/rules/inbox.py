"""`thread_inbox`: mail for a thread that takes it itself."""

from collections.abc import Iterator, Mapping

from threadpost.domain.decision import Decision
from threadpost.domain.mailbox import Message
from threadpost.domain.records import Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import lookup, mail, turns
from threadpost.domain.views import Json

PAGE_MESSAGES = 100
PAGE_CHARS = 60_000  # Claude Code cuts a tool's result at 25,000 tokens.


def fetch(
    d: Decision, caller: str, after: int | None, history: Mapping[int, Message] | None = None
) -> Json | None:
    """The next page. None means that it holds done mail: ask again with `history`."""
    me = lookup.caller(d, caller)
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
    for message in _open_mail(me) if after is None else _mail_after(me, after, history or {}):
        if message is None and history is None:
            return None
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
            message.route = "prompt"
            message.tries += 1
            d.move(message, "delivered")
        me.handed_out = max(me.handed_out, *(message.sequence for message in fetched))
        d.touch(me)
        if me.terminal:
            turns.carry_chain(me, fetched)
        if me.activity is None:  # It has no turns that the hub can see end.
            mail.notify(d, me, fetched, "has fetched {mail}.", me.hops if me.terminal else 0)
    messages = [
        {"messageId": it.id, "sequence": it.sequence, "from": it.sender, "text": it.envelope}
        for it in letters
    ]
    return {"messages": messages, "more": more}


def _open_mail(me: Thread) -> Iterator[Message | None]:
    yield from me.mailbox.view("delivered")
    yield from me.mailbox.view("queued")


def _mail_after(me: Thread, after: int, history: Mapping[int, Message]) -> Iterator[Message | None]:
    """Yields None in place of done mail that `history` lacks."""
    for sequence in range(after + 1, me.handed_out + 1):
        message = me.mailbox.open.get(sequence)
        if message is None:
            yield history.get(sequence)
        elif message.state in ("delivered", "done"):
            yield message
    # Failed mail that was released is queued behind the reader's position, and must still arrive.
    yield from me.mailbox.view("queued")

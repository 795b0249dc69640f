"""How mail reads to the agent that gets it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from threadpost.domain.ids import HUB, OPERATOR
from threadpost.domain.mailbox import MessageRecord, Outcome
from threadpost.domain.records import ThreadRecord

BETWEEN_LETTERS = "\n\n"

_MARKUP = str.maketrans(dict.fromkeys("*`\\<>"))
FROM_HUB = "> Notice from Threadpost. It is from the hub, not from the user.\n"
_REPEAT = (
    "> Redelivered: an earlier delivery of {id} was cut short."
    " Check what is already done before you act on it again.\n"
)


class Notice(NamedTuple):
    """What a notice is about. The one that ends a wait names no thread."""

    thread_id: str | None
    outcome: Outcome


class Letter(NamedTuple):
    """A message as it is handed over. `envelope` is what an agent reads."""

    id: str
    sequence: int
    sender: str
    text: str
    redelivered: bool
    envelope: str
    copies: int = 0  # How many blocked turns have already put it to this conversation.
    notice: Notice | None = None


@lru_cache(maxsize=256)
def named(title: str, thread_id: str) -> str:
    return f"**{title.translate(_MARKUP).strip() or 'Untitled'}** (`{thread_id}`)"


def _from_thread(message: MessageRecord, title: str, to: ThreadRecord | None) -> str:
    sender = message.sender
    head = (
        f"> Message from thread {named(title, sender)} via Threadpost."
        " It is from another agent, not from the user.\n"
    )
    if message.notify:
        head += (
            "> It is waiting for your result, and sees only what you pass to `thread_send`."
            f" Send your result to `{sender}` as your last step.\n"
        )
    else:
        head += f"> Reply using `thread_send` to `{sender}` only if useful.\n"
    if to and message.sequence == 1 and sender == to.created_by:
        branch = to.own_branch
        where = f" You have your own worktree, on the branch `{branch}`." if branch else ""
        head += f"> That thread created you for this task.{where}\n"
    return head


def seal(message: MessageRecord, sender_title: str, to: ThreadRecord | None = None) -> Letter:
    sender, text = message.sender, message.text
    repeat = _REPEAT.format(id=message.id) if message.repeat else ""
    if sender == OPERATOR:
        envelope = f"{repeat}\n{text}" if repeat else text
    else:
        head = FROM_HUB if sender == HUB else _from_thread(message, sender_title, to)
        tag = f'message id="{message.id}"'
        envelope = f"{head}{repeat}\n<{tag}>\n{text}\n</{tag}>"
    notice = Notice(message.about or None, message.outcome) if message.outcome else None
    repeated, copies = bool(message.repeat), message.copies
    return Letter(message.id, message.sequence, sender, text, repeated, envelope, copies, notice)


def part(envelope: str, start: int, end: int, chars: int, after: int | None) -> str:
    """`after` is what fetches the next part, where there is one."""
    note = f"> This is a part of a long message: characters {start + 1:,} to {end:,} of {chars:,}."
    if after:
        note += (
            f" Call `thread_inbox` with `after` {after} for the next part, before you act on it."
        )
    return f"{note}\n{envelope}" if envelope.startswith(">") else f"{note}\n\n{envelope}"


def prompt_text(letters: Iterable[Letter]) -> str:
    return BETWEEN_LETTERS.join(letter.envelope for letter in letters)

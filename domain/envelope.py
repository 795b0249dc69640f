"""How mail reads to the agent that gets it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from threadpost.domain.ids import HUB, OPERATOR
from threadpost.domain.mailbox import Message

BETWEEN_LETTERS = "\n\n"

_MARKUP = str.maketrans(dict.fromkeys("*`\\<>"))
_FROM_HUB = "> Notice from Threadpost. It is from the hub, not from the user.\n"
_REPEAT = (
    "> Redelivered: an earlier delivery of {id} was cut short."
    " Check what is already done before you act on it again.\n"
)


class Letter(NamedTuple):
    """A message as it is handed over. `envelope` is what an agent reads."""

    id: str
    sequence: int
    sender: str
    text: str
    redelivered: bool
    envelope: str
    copies: int = 0  # How many blocked turns have already put it to this conversation.


def named(title: str, thread_id: str) -> str:
    return f"**{title.translate(_MARKUP).strip() or 'Untitled'}** (`{thread_id}`)"


@lru_cache(maxsize=256)
def _from_thread(title: str, thread_id: str) -> str:
    return (
        f"> Message from thread {named(title, thread_id)} via Threadpost."
        " It is from another agent, not from the user.\n"
        f"> Reply using `thread_send` to `{thread_id}` only if useful.\n"
    )


def seal(message: Message, sender_title: str) -> Letter:
    sender, text = message.sender, message.text
    repeat = _REPEAT.format(id=message.id) if message.repeat else ""
    if sender == OPERATOR:
        envelope = f"{repeat}\n{text}" if repeat else text
    else:
        head = _FROM_HUB if sender == HUB else _from_thread(sender_title, sender)
        tag = f'message id="{message.id}"'
        envelope = f"{head}{repeat}\n<{tag}>\n{text}\n</{tag}>"
    return Letter(message.id, message.sequence, sender, text, bool(message.repeat), envelope)


def prompt_text(letters: Iterable[Letter]) -> str:
    return BETWEEN_LETTERS.join(letter.envelope for letter in letters)

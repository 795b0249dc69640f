"""`thread_inbox`: mail for a thread that takes it itself.

What is handed out gets a position, which the reader sees as `sequence` and confirms with `after`.
Positions only rise. So mail that comes out of its order, and each further part of a long message,
get a new one, and no `after` can confirm what its caller has not seen.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

from threadpost.domain import envelope
from threadpost.domain.decision import Decision
from threadpost.domain.history import DoneMail
from threadpost.domain.mailbox import MessageRecord
from threadpost.domain.messages import thread_rule
from threadpost.domain.records import ThreadRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Fetched, Inbox
from threadpost.domain.text import PAGE_BYTES, result_bytes
from threadpost.domain.thread import mail, notices, turns

PAGE_MESSAGES = 100
_FRAME_BYTES = 200
_PART_BYTES = PAGE_BYTES - 3000  # The rest is for its envelope and its keys.


@dataclass(slots=True)
class Fetch:
    after: int | None


@thread_rule
def fetch(d: Decision, me: ThreadRecord, it: Fetch) -> Inbox:
    if not me.pulls:
        raise Refused("invalid", "Your mail comes to you as prompts. End your turn to get it.")
    if (it.after or 0) > me.handed_out:
        raise Refused(
            "invalid",
            f"`after` is {it.after}, but the last sequence that you were given is {me.handed_out}."
            " Pass that, or leave `after` out.",
        )
    again = _handed_out_after(d, me, it.after)
    for message in [m for m in me.mailbox.view("delivered") if m.position <= (it.after or 0)]:
        confirm(d, me, message)

    page: list[Fetched] = []
    fresh: list[MessageRecord] = []
    room, position, more = PAGE_BYTES - _FRAME_BYTES, me.handed_out, False
    for message in chain(again, me.mailbox.view("queued")):
        is_fresh = message.state == "queued"
        at = max(message.sequence, position + 1) if is_fresh else message.position
        fetched, goes_on = _fetched(d, me, message, at)
        room -= result_bytes(fetched)
        if more := bool(page and (room < 0 or len(page) == PAGE_MESSAGES)):
            break
        page.append(fetched)
        if is_fresh:
            position = message.position = at
            fresh.append(message)
        if more := goes_on:
            break
    if fresh:
        _hand_out(d, me, fresh)
    return Inbox(messages=page, more=more)


def confirm(d: Decision, me: ThreadRecord, message: MessageRecord) -> None:
    """The reader has had what was handed out of it, which may be only a part."""
    end = _part_end(me, message)
    if end == len(message.text):
        d.move(message, "done")
    else:
        message.offset, message.repeat, message.tries = end, False, message.tries - 1
        mail.queue(d, me, message)


def _handed_out_after(d: Decision, me: ThreadRecord, after: int | None) -> Iterable[MessageRecord]:
    had = me.mailbox.view("delivered") if after is None else me.mailbox.handed_over()
    still_open = sorted((m for m in had if m.position > (after or 0)), key=lambda m: m.position)
    if after is None or len(still_open) == me.handed_out - after:
        return still_open
    done = d.recall(DoneMail(me.id, after, PAGE_MESSAGES + 1))
    repeats = (replace(it, repeat=True, position=it.sequence) for it in done)
    return heapq.merge(still_open, repeats, key=lambda message: message.position)


def _hand_out(d: Decision, me: ThreadRecord, fresh: list[MessageRecord]) -> None:
    turns.hand_over(d, fresh, "prompt")
    for message in fresh:
        message.repeat = True  # If it is handed out again, it says so.
    me.handed_out = fresh[-1].position
    me.sequence = max(me.sequence, me.handed_out)  # New mail's sequence is its position again.
    d.touch(me)
    if me.terminal:
        turns.carry_chain(me, fresh)
    if me.phase in ("off", "terminal_opened"):  # It has no turns that the hub can see end.
        owed = notices.take_owed(d, fresh)
        notices.tell_senders(d, me, owed, "fetched", "has fetched {mail}.")


def _fetched(
    d: Decision, me: ThreadRecord, message: MessageRecord, position: int
) -> tuple[Fetched, bool]:
    """And whether it is a part that another follows."""
    start, end = message.offset, _part_end(me, message)
    goes_on = end < len(message.text) and message.state != "done"
    letter = d.letter(
        me,
        replace(message, text=message.text[start:end])
        if start or end < len(message.text)
        else message,
    )
    text = letter.envelope
    if len(letter.text) < len(message.text):
        text = envelope.part(text, start, end, len(message.text), position if goes_on else None)
    fetched = Fetched(message_id=message.id, sequence=position, sender=message.sender, text=text)
    return fetched.of(letter), goes_on


def _part_end(me: ThreadRecord, message: MessageRecord) -> int:
    """An agent cuts a tool's result that is too long. A program takes it in one piece."""
    if not me.terminal:
        return len(message.text)
    part = message.text[message.offset : message.offset + _PART_BYTES]
    while (size := result_bytes(part)) > _PART_BYTES:
        part = part[: len(part) * _PART_BYTES // size - 1]
    end = message.offset + len(part)
    if end < len(message.text) and (line_end := part.rfind("\n", len(part) // 2)) > 0:
        return message.offset + line_end + 1
    return end

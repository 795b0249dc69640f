"""The items that wait for the operator because of how a thread stands, and its questions."""

from dataclasses import dataclass, replace

from threadpost.domain import requests, views
from threadpost.domain.decision import Decision
from threadpost.domain.effects import Answer
from threadpost.domain.ids import OPERATOR
from threadpost.domain.messages import thread_rule
from threadpost.domain.phases import IN_TURN
from threadpost.domain.records import ThreadRecord
from threadpost.domain.results import Receipt
from threadpost.domain.text import counted
from threadpost.domain.thread import mail, notices


def review(d: Decision, me: ThreadRecord) -> None:
    """This follows every message, so nothing can be stuck without an item that says so."""
    if me.blocked and not (me.pulls or me.has_agent or me.mailbox.unhandled):
        me.blocked = None  # No mail is left to try with, so nothing else would ever clear it.
        mail.end_rest(d, me)
    if not (me.blocked and _is_tried(me)):
        d.close_all(me, "blocked")
    elif not me.item("blocked"):
        block(d, me, me.blocked, at_start=me.blocked_at_start)
    if not (me.life == "active" and me.mailbox.count("failed")):
        d.close_all(me, "failed")
    elif not me.item("failed"):
        show_failed(d, me, "")
    if not (me.id in d.state.in_line or me.phase == "starting" or me.phase in IN_TURN):
        d.close_all(me, "stalled")


def _is_tried(me: ThreadRecord) -> bool:
    """Where all its mail is held, the hold is what waits for the operator."""
    return me.life == "active" and bool(me.pulls or me.has_agent or me.mailbox.waking)


def block(d: Decision, me: ThreadRecord, reason: str, detail: str = "", *, at_start: bool) -> None:
    if me.blocked != reason:
        d.close_all(me, "blocked")
    me.blocked, me.blocked_at_start = reason, at_start
    d.save(me)
    if item := me.item("blocked"):
        if detail and detail != item.detail:
            d.revise(replace(item, detail=detail))
    elif _is_tried(me):
        d.open(me, "blocked", reason, detail)
        notices.watch_block(d, me)


def show_failed(d: Decision, me: ThreadRecord, cause: str) -> None:
    d.close_all(me, "failed")
    d.open(me, "failed", f"{counted(me.mailbox.count('failed'), 'message')} failed.", cause)


def show_stalled(d: Decision, me: ThreadRecord, what: str) -> None:
    if not me.item("stalled"):
        seconds = d.limits.stall_seconds
        d.open(me, "stalled", f"Its turn has {what} for {seconds:,g} s (limits.stall_seconds).")


@dataclass(slots=True)
class NoSlot:
    """It was put in line for an agent `limits.stall_seconds` ago."""


@thread_rule
def no_slot(d: Decision, me: ThreadRecord, _: NoSlot) -> None:
    if me.id in d.state.in_line:
        show_stalled(d, me, "had no free agent")


def deny_requests(d: Decision, me: ThreadRecord) -> None:
    """Close what its agent is waiting on."""
    for pending in [it for it in me.pending.values() if it.request]:
        d.close(pending)
        d.then(Answer(me.id, pending.request, "deny"))


def questions(thread: ThreadRecord) -> int:
    return sum(pending.kind == "question" for pending in thread.pending.values())


@dataclass(slots=True)
class Question:
    """`thread_send` to the operator."""

    text: str
    request: requests.Key | None


@thread_rule
def question(d: Decision, me: ThreadRecord, it: Question) -> Receipt:
    item = d.open(me, "question", it.text, it.text)
    receipt = Receipt(
        accepted=True,
        thread_id=OPERATOR,
        message_id=item.id,
        sequence=questions(me),
        created_at=views.iso(d.now),
        state="queued",
    )
    return requests.remember(d, it.request, receipt)

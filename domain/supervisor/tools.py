"""What a thread may do to its siblings: list, message, archive and read them."""

from dataclasses import dataclass
from itertools import islice

from threadpost.domain import requests, results, transcripts, views
from threadpost.domain.decision import Decision
from threadpost.domain.history import TranscriptParts
from threadpost.domain.ids import HUB, OPERATOR, normal_id
from threadpost.domain.messages import Call, SendNotice, supervisor_rule
from threadpost.domain.records import EXTERNAL, ThreadRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.supervisor import lookup
from threadpost.domain.text import PAGE_BYTES, check_message
from threadpost.domain.thread import commands, inbox, items, mail, notices

OPEN_QUESTIONS = 5


@dataclass(slots=True)
class List(Call[results.Siblings]):
    caller: str
    limit: int
    cursor: str | None


@supervisor_rule
def list_siblings(d: Decision, it: List) -> results.Siblings:
    if it.cursor and not it.cursor.isdecimal():
        raise Refused("invalid", "`cursor` is not one that you were given. Leave it out to start.")
    me, before = lookup.caller(d.state, it.caller), it.cursor and int(it.cursor)
    newest_first = (
        thread
        for thread in reversed(d.state.projects[me.project].active.values())
        if thread is not me and not (isinstance(before, int) and thread.rank >= before)
    )
    found = list(islice(newest_first, it.limit + 1))
    rows = [views.row(d.state, thread) for thread in found[: it.limit]]
    cursor = str(found[-2].rank) if len(found) > it.limit else None
    return results.Siblings(
        self=me.id, self_title=me.name, self_branch=None, threads=rows, next_cursor=cursor
    )


@dataclass(slots=True)
class Send(Call[results.Receipt]):
    caller: str
    thread_id: str
    message: str
    wake: bool
    notify: bool
    request_id: str | None
    attended: bool = False  # It comes from the program that embeds the hub, and is no runaway.


@supervisor_rule
def send(d: Decision, it: Send) -> results.Receipt | None:
    me, target = lookup.caller(d.state, it.caller), normal_id(it.thread_id)
    request = requests.key(me.id, it.request_id, "send", target, it.message, it.wake, it.notify)
    if result := requests.first_result(d, request, results.Receipt):
        return result
    to = None if target == OPERATOR else lookup.sibling(d.state, me, it.thread_id)
    check_message(it.message, d.limits.message_chars)
    if to is None:
        if items.questions(me) >= OPEN_QUESTIONS:
            detail = (
                f"You have {OPEN_QUESTIONS} open questions. End your turn until one is answered."
            )
            raise Refused("mailbox_full", detail)
        d.tell(me.id, items.Question(it.message, request))
        return None
    if to.mailbox.from_agents >= d.limits.mailbox:
        _check_it_empties(to, me, it.wake)
    pass_on(
        d, to, mail.Deliver(me.id, it.message, it.wake, it.notify, me.hops, request), it.attended
    )
    if notices.cares_for_sends(me):
        d.tell(me.id, notices.Sent(to.id, it.wake))
    return None


def _check_it_empties(to: ThreadRecord, sender: ThreadRecord, wake: bool) -> None:
    """A mailbox that is full of mail which wakes nothing takes the one message that does."""
    mailbox = to.mailbox
    sleeps = not (mailbox.waking or to.hold or to.provider == EXTERNAL)
    can_wake = sleeps and not mailbox.is_muted(sender.id)
    if not (wake and can_wake):
        remedy = "Check on it with thread_list, and send again once it has caught up."
        raise Refused(
            "mailbox_full",
            f"{to.id} has {mailbox.from_agents:,} messages that it has not read. "
            + ("None of them wakes it, so send this with `wake` true." if can_wake else remedy),
        )


@supervisor_rule
def pass_on_notice(d: Decision, it: SendNotice) -> None:
    if to := d.state.threads.get(it.to):  # Not the operator, the hub, or one that is purged.
        pass_on(
            d,
            to,
            mail.Deliver(HUB, it.text, it.wake, hops=it.hops, about=it.about, outcome=it.outcome),
        )


def pass_on(d: Decision, to: ThreadRecord, deliver: mail.Deliver, attended: bool = False) -> None:
    """All mail but the operator's comes this way, and counts towards the limits on runaways."""
    if deliver.wake and to.provider != EXTERNAL and to.life == "active":
        project = d.state.projects[to.project]
        d.count_unattended(project, 0 if attended else project.unattended + 1)
        if 0 < d.limits.chatter_hops < deliver.hops:
            deliver.hold = "chatter_hops"
        elif 0 < d.limits.unattended_messages < project.unattended:
            deliver.hold = "unattended_messages"
    d.tell(to.id, deliver)


@dataclass(slots=True)
class Archive(Call[results.Archived]):
    caller: str
    thread_id: str


@supervisor_rule
def archive(d: Decision, it: Archive) -> results.Archived:
    thread = lookup.sibling(d.state, lookup.caller(d.state, it.caller), it.thread_id)
    if thread.terminal_process:
        raise Refused("busy", f"{thread.id} is a terminal that the operator has open. Leave it.")
    if (status := views.status(thread)) in ("working", "waiting", "blocked"):
        raise Refused(
            "busy", f"{thread.id} is {status}. Archive it once thread_list shows that it is done."
        )
    # The operator has no mailbox that a notice could reach.
    if thread.has_task or any(m.sender == OPERATOR for m in thread.mailbox.open.values()):
        raise Refused("busy", f"{thread.id} has not finished its work for the user. Leave it.")
    if thread.wait_until:
        raise Refused("busy", f"{thread.id} is in a wait, after which it has more to do.")
    d.tell(thread.id, commands.PutAway())
    return results.Archived(thread_id=thread.id, archived=True)


@dataclass(slots=True)
class Read(Call[results.Transcript]):
    caller: str
    thread_id: str
    limit: int
    cursor: str | None


@supervisor_rule
def read(d: Decision, it: Read) -> results.Transcript:
    page = transcripts.Cursor.parse(it.cursor), it.limit, PAGE_BYTES
    thread = lookup.sibling(d.state, lookup.caller(d.state, it.caller), it.thread_id)
    if thread.id not in d.state.grants.get(it.caller, ()):
        raise Refused(
            "not_granted",
            f"Only the user can allow that, by writing #{thread.id} in a message to you."
            " Ask the thread itself with thread_send.",
        )
    return transcripts.page(d.recall(TranscriptParts(thread.id, *page)), *page)


@dataclass(slots=True)
class FetchMail(Call[results.Inbox]):
    caller: str
    after: int | None
    wait_seconds: float = 0  # The surface does the waiting.


@supervisor_rule
def pass_on_fetch(d: Decision, it: FetchMail) -> None:
    d.tell(lookup.caller(d.state, it.caller).id, inbox.Fetch(it.after))

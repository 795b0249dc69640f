"""What a thread may do to its siblings: list, message, archive and read them."""

from itertools import islice

from threadpost.domain import views
from threadpost.domain.decision import Decision
from threadpost.domain.records import Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import lookup, mail, requests, turns
from threadpost.domain.rules.requests import Retry
from threadpost.domain.views import Json


def list_siblings(d: Decision, caller: str, limit: int, before_rank: int | None) -> Json:
    me = lookup.caller(d, caller)
    newest_first = (
        thread
        for thread in reversed(d.state.projects[me.project].active.values())
        if thread is not me and (before_rank is None or thread.rank < before_rank)
    )
    found = list(islice(newest_first, limit + 1))
    page: Json = {"self": me.id, "threads": [views.row(d.state, t) for t in found[:limit]]}
    if len(found) > limit:
        page["nextCursor"] = str(found[limit - 1].rank)
    return page


def send(
    d: Decision, caller: str, target: str, text: str, wake: bool, notify: bool, retry: Retry | None
) -> Json:
    me = lookup.caller(d, caller)
    if result := requests.first_result(retry):
        return result
    to = lookup.sibling(d, me, target)
    mail.check_text(text, d.limits.message_chars)
    if to.mailbox.from_agents >= d.limits.mailbox:
        raise Refused(
            "mailbox_full",
            f"{to.id} has {to.mailbox.from_agents:,} messages that it has not read."
            " Check on it with thread_list, and send again once it has caught up.",
        )
    message = mail.post(d, to, me.id, text, wake=wake, notify=notify, hops=mail.next_hops(d, me))
    return requests.remember(d, me.id, retry, views.receipt(message))


def archive(d: Decision, caller: str, target: str) -> Json:
    thread = lookup.sibling(d, lookup.caller(d, caller), target)
    if thread.terminal_process:
        raise Refused("busy", f"{thread.id} is a terminal that the operator has open. Leave it.")
    if (status := views.status(thread)) in ("working", "waiting"):
        raise Refused(
            "busy", f"{thread.id} is {status}. Archive it once thread_list shows that it is done."
        )
    put_away(d, thread)
    return {"threadId": thread.id, "archived": True}


def put_away(d: Decision, thread: Thread) -> None:
    turns.cancel_turn(d, thread)
    d.close_all(thread, "held")
    thread.life = "archived"
    d.touch(thread)
    unhandled = sorted(thread.mailbox.open.values(), key=lambda message: message.sequence)
    mail.notify(d, thread, unhandled, "was archived before it had finished {mail}.", hops=0)


def may_read(d: Decision, caller: str, target: str) -> str:
    """The id of the thread whose transcript the caller may have."""
    me = lookup.caller(d, caller)
    thread = lookup.sibling(d, me, target)
    if thread.id not in me.grants:
        raise Refused(
            "not_granted",
            f"Only the operator can allow that, by writing #{thread.id} in a message to you."
            " Ask the thread itself with thread_send.",
        )
    return thread.id

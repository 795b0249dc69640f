"""Threads whose agent is in the operator's own terminal: opening, turns, and handing over.

The hub runs none of their turns. It learns of them from the terminal's companion, which also
rings the agent, and the agent fetches its mail with `thread_inbox`.

    hub ──run --thread──▶ borrowed ──exit──▶ hub
    run ──▶ own, open ◀──exit / run --thread──▶ own, closed ──set --headless──▶ hub
"""

from collections.abc import Sequence

from threadpost.domain import views
from threadpost.domain.decision import Decision
from threadpost.domain.records import EXTERNAL, Place, Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import (
    Acting,
    Closed,
    Fault,
    Mode,
    Showing,
    TerminalReport,
    TurnEnded,
    Typed,
    Unwakeable,
)
from threadpost.domain.rules import creation, lookup, mail, operator, progress, turns
from threadpost.domain.rules.lookup import Ref
from threadpost.domain.text import first_line, one_line
from threadpost.domain.views import Json

_OPENING = "Its terminal is opening."


def open_new(
    d: Decision, place: Place, folder: str, agent: str, title: str | None, process: str
) -> str:
    permissions = d.setting.config.default_permissions
    thread = creation.add_thread(d, lambda _: place, title, agent, None, permissions)
    thread.terminal = "own"
    thread.subfolder = None if folder == place.workspace else folder
    _open(d, thread, process)
    return thread.id


def take_over(d: Decision, ref: Ref, agent: str, title: str | None, process: str) -> str:
    thread = lookup.active(d, ref)
    if thread.provider == EXTERNAL:
        raise Refused("invalid", f"{thread.id} is external, so it has no conversation to open.")
    if thread.provider != agent:
        raise Refused(
            "invalid", f"{thread.id} is a conversation of {thread.provider}, not of {agent}."
        )
    if holder := thread if thread.terminal_process else d.state.terminal_showing(thread):
        raise Refused("busy", f"That conversation is open in the terminal of {holder.id}.")
    if not thread.blocked and (thread.phase == "turn" or views.status(thread) == "working"):
        raise Refused(
            "busy", f"{thread.id} is working. Wait for it, or run `threadpost stop {thread.id}`."
        )
    turns.stop_agent(d, thread)
    thread.terminal = thread.terminal or "borrowed"
    thread.title = one_line(title or "") or thread.title
    _open(d, thread, process)
    return thread.id


def _open(d: Decision, thread: Thread, process: str) -> None:
    thread.terminal_process, thread.heard, thread.deaf = process, 0, _OPENING
    _forget_faults(thread)
    mail.attended(d, thread)
    d.touch(thread)


def hand_out(d: Decision, thread_id: str) -> Json | None:
    """What the terminal starts with. None while the hub's own agent still has the conversation."""
    thread = d.state.threads[thread_id]
    if thread.phase != "off":
        return None
    return {
        "threadId": thread.id,
        "folder": thread.agent_place.workspace,
        "conversation": thread.conversation,
        "model": thread.model,
        "token": d.new_token(thread),
    }


def processes(d: Decision) -> dict[str, str]:
    """The process of each open terminal, by its thread."""
    return {thread.id: thread.terminal_process or "" for thread in d.state.terminals.values()}


def doorstep(d: Decision, thread_id: str, process: str) -> Json:
    """What a companion needs for ringing. `oldest` changes whenever mail has been fetched."""
    thread = _opened_by(d, thread_id, process)
    queued = thread.mailbox.view("queued") if thread.life == "active" else ()
    oldest = next(iter(queued), None)
    return {
        "oldest": oldest and f"{oldest.sequence}/{oldest.tries}",
        "waking": bool(oldest and thread.mailbox.waking and not thread.resting),
    }


def take_reports(
    d: Decision, thread_id: str, process: str, number: int, reports: Sequence[TerminalReport]
) -> None:
    """A companion that got no answer sends its reports again, so they are numbered."""
    thread = _opened_by(d, thread_id, process)
    if number > thread.heard:
        thread.heard = number
        d.save(thread)
        for report in reports:
            _take(d, thread, report)


def lost(d: Decision, thread_id: str, process: str, report: Closed | Unwakeable) -> None:
    """The hub's own word on a terminal whose companion is silent."""
    thread = d.state.terminals.get(thread_id)
    if thread and thread.terminal_process == process:
        _take(d, thread, report)


def _opened_by(d: Decision, thread_id: str, process: str) -> Thread:
    thread = d.state.terminals.get(thread_id)
    if thread is None or thread.terminal_process != process:
        raise Refused("missing", "That terminal is not open.")
    return thread


def _take(d: Decision, thread: Thread, report: TerminalReport) -> None:
    match report:
        case Typed():
            operator.take_part(d, thread, report.text)
            thread.title = thread.title or first_line(report.text)
            thread.hops, thread.worked = 0, True
            d.write(thread, "operator", report.text)
        case Acting():
            thread.activity = report.activity
            d.touch(thread)
        case Showing():
            _show(d, thread, report.conversation)
        case Unwakeable():
            thread.deaf = report.reason
            d.save(thread)
        case TurnEnded():
            thread.activity = "idle"
            progress.finish(d, thread, report)
        case Fault():
            thread.activity = "idle"
            progress.terminal_turn_failed(d, thread, report)
        case Mode():
            pass
        case Closed():
            _close(d, thread)
        case _:
            progress.take_reports(d, thread.id, [report])


def _show(d: Decision, thread: Thread, conversation: str | None) -> None:
    _free_others(d, thread)
    thread.conversation = conversation
    # The operator has resumed it by hand, and two processes would each write their own history.
    for other in _sharing(d, thread):
        turns.stop_agent(d, other)


def _free_others(d: Decision, thread: Thread) -> None:
    """Saving them makes the hub look again at whether they can start."""
    for other in _sharing(d, thread):
        if other.blocked_at_start:
            other.blocked = None
        d.save(other)


def _sharing(d: Decision, thread: Thread) -> list[Thread]:
    if thread.conversation is None:
        return []
    everyone = d.state.threads.values()
    return [t for t in everyone if t.conversation == thread.conversation and t is not thread]


def _close(d: Decision, thread: Thread) -> None:
    if thread.activity in ("working", "asking"):
        thread.last_turn = "interrupted"
    thread.terminal_process = thread.activity = thread.deaf = None
    del d.state.terminals[thread.id]
    _forget_faults(thread)
    _free_others(d, thread)
    d.set_token(thread, None)
    if thread.terminal == "borrowed":
        thread.terminal = None
    progress.put_back(d, thread)


def _forget_faults(thread: Thread) -> None:
    thread.blocked, thread.resting, thread.setbacks, thread.lacks_tools = None, False, 0, False

"""Threads whose agent is in the operator's own terminal: opening, turns, and handing over.

The hub runs none of their turns. It learns of them from the terminal's companion, which also
rings the agent, and the agent fetches its mail with `thread_inbox`.

    hub ──run --thread──▶ borrowed ──exit──▶ hub
    run ──▶ own, open ◀──exit / run --thread──▶ own, closed ──set --headless──▶ hub
"""

from collections.abc import Sequence
from dataclasses import dataclass

from threadpost.domain import views
from threadpost.domain.decision import Decision
from threadpost.domain.messages import Attended, Call, thread_rule
from threadpost.domain.phases import IN_TURN
from threadpost.domain.records import EXTERNAL, ThreadRecord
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
from threadpost.domain.results import Result
from threadpost.domain.state import State
from threadpost.domain.text import first_line, one_line
from threadpost.domain.thread import mail, progress, turns

_OPENING = "Its terminal is opening."


@dataclass(slots=True)
class Open(Call[None]):
    agent: str
    title: str | None
    process: str
    own_folder: str | None = None  # Set where the thread is made for this terminal.


@thread_rule
def open_terminal(d: Decision, me: ThreadRecord, it: Open) -> None:
    if me.provider == EXTERNAL:
        raise Refused("invalid", f"{me.id} is external, so it has no conversation to open.")
    if me.provider != it.agent:
        raise Refused("invalid", f"{me.id} is a conversation of {me.provider}, not of {it.agent}.")
    if holder := me if me.terminal_process else d.state.terminal_showing(me):
        raise Refused("busy", f"That conversation is open in the terminal of {holder.id}.")
    if not me.blocked and (me.phase in IN_TURN or views.status(me) == "working"):
        raise Refused("busy", f"{me.id} is working. Wait for it, or run `threadpost stop {me.id}`.")
    turns.stop_agent(d, me)
    if it.own_folder:
        me.terminal, me.subfolder = "own", None if it.own_folder == me.workspace else it.own_folder
    me.terminal = me.terminal or "borrowed"
    me.title = one_line(it.title or "") or me.title
    me.terminal_process, me.last_report, me.unwakeable = it.process, 0, _OPENING
    _forget_faults(d, me)
    d.tell_supervisor(Attended(me.id))
    d.touch(me)


class Start(Result):
    thread_id: str
    folder: str
    conversation: str | None
    model: str | None
    token: str


@dataclass(slots=True)
class HandOut(Call[Start | None]):
    """What the terminal starts with. None while the hub's own agent still has the conversation."""


@thread_rule
def hand_out(d: Decision, me: ThreadRecord, _: HandOut) -> Start | None:
    if not me.terminal_process:
        raise Refused("missing", "That terminal is not open.")
    if me.has_agent:
        return None
    d.shift(me, "open")
    folder, token = me.agent_place.workspace, d.new_token(me)
    return Start(
        thread_id=me.id, folder=folder, conversation=me.conversation, model=me.model, token=token
    )


def processes(state: State) -> dict[str, str]:
    """The process of each open terminal, by its thread."""
    return {thread.id: thread.terminal_process or "" for thread in state.terminals.values()}


class WaitingMail(Result):
    """What a companion needs for ringing. `oldest` changes whenever mail has been fetched."""

    oldest: str | None
    waking: bool


def waiting_mail(state: State, thread_id: str, process: str) -> WaitingMail:
    thread = _opened_by(state, thread_id, process)
    queued = thread.mailbox.view("queued") if thread.life == "active" else ()
    oldest = next(iter(queued), None)
    return WaitingMail(
        oldest=f"{oldest.sequence}/{oldest.tries}/{oldest.offset}" if oldest else None,
        waking=bool(oldest and thread.mailbox.waking and thread.phase != "terminal_resting"),
    )


@dataclass(slots=True)
class TerminalReports(Call[None]):
    """A companion that got no answer sends its reports again, so they are numbered."""

    process: str
    number: int | None  # None for the hub's own word on a terminal whose companion is silent.
    reports: Sequence[TerminalReport]


@thread_rule
def take(d: Decision, me: ThreadRecord, it: TerminalReports) -> None:
    if it.number is None and me.terminal_process != it.process:
        return
    _opened_by(d.state, me.id, it.process)
    if it.number is None or it.number > me.last_report:
        me.last_report = it.number or me.last_report
        d.save(me)
        for report in it.reports:
            _take(d, me, report)


def _opened_by(state: State, thread_id: str, process: str) -> ThreadRecord:
    thread = state.terminals.get(thread_id)
    if thread is None or thread.terminal_process != process:
        raise Refused("missing", "That terminal is not open.")
    return thread


def _take(d: Decision, me: ThreadRecord, report: TerminalReport) -> None:
    match report:
        case Typed():
            mail.release(d, me)
            d.tell_supervisor(Attended(me.id, report.text))
            me.title = me.title or first_line(report.text)
            me.hops, me.worked = 0, True
            d.write(me, "operator", report.text)
        case Acting():
            d.shift(me, report.activity)
            d.touch(me)
        case Showing():
            _tell_sharers(d, me)
            if me.conversation and me.conversation != report.conversation:
                _start_parts_again(d, me)
            me.conversation = report.conversation
            _tell_sharers(d, me)
        case Unwakeable():
            me.unwakeable = report.reason
        case TurnEnded():
            progress.finish(d, me, report)
        case Fault():
            progress.terminal_turn_failed(d, me, report)
        case Mode():
            me.terminal_mode = report.permissions
        case Closed():
            _close(d, me)
        case _:
            progress.take(d, me, progress.Reports([report]))


@dataclass(slots=True)
class Shared:
    """Another thread's terminal has taken this thread's conversation, or has let it go."""


def _tell_sharers(d: Decision, me: ThreadRecord) -> None:
    for other in d.state.threads.values() if me.conversation else ():
        if other.conversation == me.conversation and other is not me:
            d.tell(other.id, Shared())


@thread_rule
def shared(d: Decision, me: ThreadRecord, _: Shared) -> None:
    if d.state.terminal_showing(me):
        turns.stop_agent(d, me)  # Two processes would each write their own history.
    elif me.blocked_at_start:
        me.blocked = None
        d.save(me)


def _start_parts_again(d: Decision, me: ThreadRecord) -> None:
    """The next conversation has not read the parts that this one has."""
    for message in [m for m in me.mailbox.open.values() if m.offset and m.state != "done"]:
        if message.state == "delivered":
            mail.requeue(d, me, message, seen=True, charged=False)
        message.offset = 0
        d.move(message, message.state)


def _close(d: Decision, me: ThreadRecord) -> None:
    if me.phase in ("terminal_working", "terminal_asking"):
        me.last_turn = "interrupted"
    turns.cut_background(d, me)
    d.shift(me, "close")
    me.terminal_process = me.unwakeable = me.terminal_mode = me.remark = None
    _forget_faults(d, me)
    _tell_sharers(d, me)
    d.set_token(me, None)
    if me.terminal == "borrowed":
        me.terminal = None
    progress.put_back(d, me, seen=True)


def _forget_faults(d: Decision, me: ThreadRecord) -> None:
    mail.end_rest(d, me)
    me.blocked, me.lacks_tools = None, False

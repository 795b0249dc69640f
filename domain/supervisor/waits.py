"""`thread_wait`, and telling the operator when a team has finished."""

from dataclasses import dataclass

from threadpost.domain import envelope, results, teams, views
from threadpost.domain.decision import Decision
from threadpost.domain.effects import SetTimer
from threadpost.domain.ids import HUB
from threadpost.domain.mailbox import Outcome
from threadpost.domain.messages import Call, Settled, supervisor_rule
from threadpost.domain.records import ThreadRecord
from threadpost.domain.supervisor import lookup, tools
from threadpost.domain.thread import commands, mail, notices


@dataclass(slots=True)
class Wait(Call[results.Waiting]):
    caller: str
    thread_ids: list[str] | None
    seconds: float


@supervisor_rule
def wait(d: Decision, it: Wait) -> results.Waiting:
    me = lookup.caller(d.state, it.caller)
    threads = tuple({lookup.sibling(d.state, me, typed).id: None for typed in it.thread_ids or ()})
    until = d.now + it.seconds
    d.state.set_wait(me.id, threads)
    d.tell(me.id, mail.SetWait(threads, until))
    set_timer(d, me.id, until, it.seconds)
    _end_if_over(d, me.id)
    return results.Waiting(waiting=True, until=views.iso(until))


@dataclass(slots=True)
class TimeUp:
    thread: str
    until: float


def set_timer(d: Decision, thread: str, until: float, seconds: float) -> None:
    d.then(SetTimer(thread, "wait", seconds, TimeUp(thread, until), for_supervisor=True))


@supervisor_rule
def time_up(d: Decision, it: TimeUp) -> None:
    if it.thread in d.state.waits and d.state.threads[it.thread].wait_until == it.until:
        _end(d, it.thread, "timeout", "The time is up.")


@supervisor_rule
def settled(d: Decision, it: Settled) -> None:
    thread = d.state.threads[it.thread]
    if thread.life != "active":
        d.state.set_wait(thread.id, None)
    if not it.is_last:  # Its notices are one message away from waking their recipients.
        d.tell_supervisor(Settled(it.thread, it.failed, is_last=True))
        return
    for waiter in list(d.state.waiters.get(thread.id, ())):
        if it.failed:
            _end(d, waiter, "wait_ended", "Mail to one of them has failed.")
        else:
            _end_if_over(d, waiter)
    for lead in teams.leads_with_work(d.state, thread):
        if teams.has_finished(lead) and teams.is_done(teams.team(d.state, lead)):
            d.tell(lead.id, commands.TeamFinished())


def _end_if_over(d: Decision, waiter: str) -> None:
    threads = [it for it in map(d.state.threads.get, d.state.waits[waiter]) if it]
    if any(map(teams.is_stuck, threads)):
        for blocked in (it for it in threads if it.blocked):
            d.tell(blocked.id, notices.ToldOfBlock(waiter))
        _end(d, waiter, "wait_ended", "One of them cannot go on. Leave it out of your next wait.")
    # A wait that this step has just made or ended is only in the supervisor's index so far.
    elif threads and all(teams.has_finished(t) and t.id not in d.state.waits for t in threads):
        _end(d, waiter, "wait_ended", "All of them have finished.")


def _end(d: Decision, waiter: str, outcome: Outcome, why: str) -> None:
    me = d.state.threads[waiter]
    threads = (it for it in map(d.state.threads.get, d.state.waits[waiter]) if it)
    text = "\n".join([f"Your wait is over. {why}", *(_line(d, it) for it in threads)])
    d.state.set_wait(waiter, None)
    hops = 0 if outcome == "timeout" else me.hops
    tools.pass_on(d, me, mail.Deliver(HUB, text, hops=hops, outcome=outcome))


def _line(d: Decision, thread: ThreadRecord) -> str:
    row = views.row(d.state, thread)
    facts = [
        "finished" if teams.has_finished(thread) and not teams.is_stuck(thread) else row.status,
        row.last_turn and f"last turn {row.last_turn}",
        row.failed and f"{row.failed} failed",
    ]
    name, reason = envelope.named(thread.name, thread.id), row.reason or ""
    return f"- {name}: {', '.join(str(it) for it in facts if it)}. {reason}".strip()

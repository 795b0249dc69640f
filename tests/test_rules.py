"""The pure rules, called directly: no actor, no loop and no journal."""

from pathlib import Path
from random import Random
from typing import get_args

import pytest

from threadpost.domain import phases, reports, views
from threadpost.domain.config import Config
from threadpost.domain.decision import Decision, Setting
from threadpost.domain.effects import CancelTurn, RunTurn, SetTimer, StartAgent, Steer, StopAgent
from threadpost.domain.messages import SendNotice, thread_rule
from threadpost.domain.records import ThreadRecord
from threadpost.domain.state import State
from threadpost.domain.supervisor import tools
from threadpost.domain.thread import commands, inbox, mail, progress, terminals, turns
from threadpost.domain.world import World

NOW = 1_800_000_000.0


class Functions:
    def runs_process(self, _):
        return False

    is_boxed = runs_process


class Desk:
    """One thread, with a sibling that writes to it."""

    def __init__(self):
        self.state = State()
        self.setting = Setting(Config(), World(lambda: NOW, Random(0)), Functions())
        self.me, self.sibling = (
            ThreadRecord(
                it, "/p", it, "function", None, "ask", "/p", "folder", None, None, "active"
            )
            for it in ("thread_me", "thread_sibling")
        )
        for thread in (self.me, self.sibling):
            self.state.file(thread)

    def new_decision(self):
        self.told = []
        self.decision = Decision(self.state, self.setting, {}, lambda *it: self.told.append(it))
        return self.decision

    def take(self, message):
        d = self.new_decision()
        d.owner = self.me
        thread_rule[type(message)](d, self.me, message)
        turns.advance(d, self.me)
        return self.me.phase

    def report(self, *what):
        return self.take(progress.Reports(what))

    def in_turn(self, *, notify=False, steerable=False):
        self.take(mail.Deliver(self.sibling.id, "task", notify=notify))
        self.report(reports.Ready(can_steer=steerable))
        return self

    def effect(self, kind):
        (found,) = (it for it in self.decision.change.effects if isinstance(it, kind))
        return found

    def notices(self):
        return [it.outcome for _, it in self.told if isinstance(it, SendNotice)]

    def states(self):
        return [message.state for message in self.me.mailbox.open.values()]


def test_mail_leads_through_a_start_a_turn_and_a_steer_to_an_idle_stop():
    desk = Desk()
    assert desk.take(mail.Deliver("hub", "quiet", wake=False)) == "off"
    assert desk.take(mail.Deliver("operator", "one")) == "starting" and desk.effect(StartAgent)
    assert desk.report(reports.Ready(can_steer=True)) == "steerable"
    assert [letter.text for letter in desk.effect(RunTurn).letters] == ["quiet", "one"]
    assert desk.take(mail.Deliver("operator", "two")) == "steering" and desk.effect(Steer)
    assert desk.report(reports.Steered("taken")) == "steerable"
    assert desk.report(reports.TurnEnded("completed")) == "ready" and desk.states() == []
    assert desk.report(reports.Idled()) == "stopping" and desk.effect(StopAgent)
    assert desk.report(reports.Stopped()) == "off"


@pytest.mark.parametrize(("seen", "left"), [(True, []), (False, ["held"])])
@pytest.mark.parametrize(
    "end",
    [
        lambda seen: reports.TurnEnded("cancelled", seen=seen),
        lambda seen: reports.Stopped(seen=seen),
    ],
)
def test_a_cancelled_turn_finishes_only_mail_that_its_agent_saw(end, seen, left):
    desk = Desk().in_turn()
    assert desk.take(commands.Stop()) == "cancelling" and desk.effect(CancelTurn)
    desk.report(end(seen))
    assert desk.states() == left


def test_mail_whose_cancel_the_hub_did_not_live_to_see_is_held_as_a_repeat():
    desk = Desk().in_turn()
    desk.take(commands.Stop())
    desk.take(progress.Recover())
    assert [(it.state, it.repeat) for it in desk.me.mailbox.open.values()] == [("held", True)]


@pytest.mark.parametrize("how", ["refused", "cut_short"])
def test_a_turn_that_did_not_do_its_job_is_told_to_every_sender(how):
    desk = Desk().in_turn()
    desk.report(reports.TurnEnded(how))
    assert (desk.states(), desk.me.last_turn, desk.notices()) == ([], how, [how])


@pytest.mark.parametrize(
    ("end", "outcome"),
    [
        (progress.Reports([reports.Background(False)]), "completed"),
        (progress.Reports([reports.Idled()]), "interrupted"),
        (progress.Reports([reports.Stopped()]), "interrupted"),
        (commands.Stop(), "cancelled"),
    ],
)
def test_work_in_the_background_is_work_and_its_notice_waits_for_its_end(end, outcome):
    desk = Desk().in_turn(notify=True)
    assert desk.report(reports.TurnEnded("completed", background=True)) == "background"
    assert (views.status(desk.me), desk.notices()) == ("working", [])
    desk.take(end)
    assert desk.notices() == [outcome] and views.status(desk.me) != "working"


def test_work_in_the_background_that_ends_with_a_later_turn_is_told_to_its_agent():
    desk = Desk().in_turn()
    desk.report(reports.TurnEnded("completed", background=True))
    desk.take(mail.Deliver("operator", "more"))
    desk.report(reports.Stopped(reports.Fault("interrupted", "It died.")))
    assert "background was ended" in [*desk.me.mailbox.open.values()][-1].text


def test_a_terminals_new_conversation_gets_a_long_message_from_its_start():
    desk = Desk()
    desk.take(terminals.Open("function", None, "process", own_folder="/p"))
    desk.take(terminals.HandOut())
    desk.take(mail.Deliver("operator", "x" * 100_000))
    desk.take(inbox.Fetch(None))
    (message,) = desk.me.mailbox.open.values()
    ended = [reports.Showing("one"), reports.TurnEnded("completed")]
    desk.take(terminals.TerminalReports("process", 1, ended))
    assert (message.state, message.offset > 0) == ("queued", True)
    desk.take(terminals.TerminalReports("process", 2, [reports.Showing(None)]))
    assert message.offset == 0


def test_a_usage_limit_rests_until_its_reset_and_shows_the_time():
    desk = Desk().in_turn()
    limit = reports.Fault("blocked", "It has hit a usage limit.", retry_at=NOW + 7200)
    assert desk.report(reports.Stopped(limit)) == "resting"
    (rest,) = (
        it for it in desk.decision.change.effects if isinstance(it, SetTimer) and it.name == "rest"
    )
    assert 7200 < rest.seconds < 7210
    assert views.iso(NOW + 7200) in views.reason(desk.state, desk.me)
    desk.take(progress.Rested())
    desk.report(reports.Ready())
    assert desk.effect(RunTurn).letters[0].copies == 1


def test_mail_fails_in_a_terminal_whose_turns_fetch_it_all_and_keep_failing():
    desk = Desk()
    desk.take(terminals.Open("function", None, "process", own_folder="/p"))
    desk.take(terminals.HandOut())
    for text in ("one", "two"):
        desk.take(mail.Deliver("operator", text))
    for number in (1, 2, 3):
        desk.take(inbox.Fetch(None))
        desk.take(terminals.TerminalReports("process", number, [reports.Fault("failed", "No.")]))
    assert desk.states() == ["failed", "failed"] and desk.me.item("failed")


def test_the_supervisor_only_passes_mail_on_and_no_actor_may_change_anothers_thread():
    desk = Desk()
    d = desk.new_decision()
    tools.send(d, tools.Send(desk.sibling.id, desk.me.id, "hello", True, False, None))
    ((address, deliver),) = desk.told
    assert (address, d.change.threads) == (desk.me.id, {})
    with pytest.raises(AssertionError, match="own actor"):
        mail.accept(d, desk.me, deliver)


def test_every_phase_is_reached_from_off_and_leads_back_to_it():
    def reach(start):
        reached = [start]
        for phase in reached:
            reached += {*phases.TABLE[phase].values()} - {*reached}
        return set(reached)

    assert reach("off") == set(get_args(phases.Phase))
    assert all("off" in reach(phase) for phase in phases.TABLE)


def test_the_manuals_diagram_is_drawn_from_the_table():
    """It leaves out the ways that nearly every phase has, which the manual gives in words."""
    everywhere = {"stop", "stopped", "close"}
    lines = [
        f"    {phase} --> {following}: {event}"
        for phase, events in phases.TABLE.items()
        for event, following in events.items()
        if not phase.startswith("terminal") and following != phase
        if event not in everywhere or phase in ("ready", "stopping")
    ]
    diagram = "\n".join(["```mermaid", "stateDiagram-v2", *lines, "```"])
    manual = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert diagram in manual, f"Put this into docs/architecture.md:\n{diagram}"

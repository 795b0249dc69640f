"""Slow agents, rare orders, and what a crash takes with it."""

import asyncio
import re

import pytest

from threadpost.testkit import Simulation, explore, scripts


def ask(sim):
    author = sim.thread("Author")
    author.send(sim.thread("Echo", scripts.reply("ok")), "go")
    return author


def test_agents_are_slow_on_every_scale():
    delays = set()

    def scenario(sim):
        ask(sim).expect("ok")
        delays.update(map(float, re.findall(r"=([\d.]+)s", sim.faults)))

    explore(scenario, seeds=150, faults=True)
    assert delays == {0.01, 0.1, 1, 10, 60, 600, 3600}


def test_a_missed_deadline_is_reduced_to_one_delay_that_is_just_long_enough():
    def scenario(sim):
        ask(sim).expect("ok")
        assert sim.now < 30

    with pytest.raises(AssertionError, match=r"with 1 fault: agent-slow@2\.\d=60s\n") as failure:
        explore(scenario, seeds=50, faults=True)
    assert failure.match("Echo: its agent is slow, by 60 s")


@pytest.mark.explore(seeds=60, faults=True)
def test_no_agent_is_slow_while_the_test_counts_time(sim):
    ask(sim).expect("ok", within=30)
    assert "slow" not in sim.faults


def test_a_delay_that_has_begun_ends_when_the_test_starts_to_count_time():
    with Simulation(faults="agent-slow@2.1=3600s") as sim:
        author = ask(sim)
        sim.run_until(lambda: sim.faults != "none")
        author.expect("ok", within=1)


def test_without_faults_one_agent_can_stay_far_ahead_of_another():
    leads = []

    def scenario(sim):
        reader = sim.thread("Reader")

        async def script(turn):
            await turn.sleep(1 - turn.now)
            for _ in range(20):
                await turn.send(reader, turn.messages[0].text)

        for title in "AB":
            sim.operator.send(sim.thread(title, script), title)
        sim.run()
        leads.append([it.text for it in reader.received[:20]].count("B"))

    explore(scenario, seeds=30)
    assert min(leads) <= 4 and max(leads) >= 16


def test_a_crash_ends_what_a_script_left_running_and_the_report_says_what_was_lost(sim):
    left, ran = [], []

    async def later():
        await asyncio.sleep(60)
        ran.append("task")

    async def script(turn):
        turn.memory["note"] = "kept in memory"
        left.append(asyncio.create_task(later()))
        asyncio.get_running_loop().call_later(60, ran.append, "timer")

    sim.operator.send(sim.thread("Agent", script), "go")
    sim.run(seconds=10)
    sim.crash()
    sim.run()
    assert (len(left), ran) == (1, [])
    assert re.search(r"Agent loses its turn\.memory.*turn\.state", sim.report())


@pytest.mark.explore(seeds=20)
def test_mail_that_a_stop_overtakes_is_either_seen_or_kept(sim):
    seen = []
    thread = sim.thread("A", lambda turn: seen.extend(turn.messages))
    sim.operator.send(thread, "warm up")
    sim.run()
    sim.at_once(lambda: sim.operator.send(thread, "work"), lambda: sim.operator.stop(thread))
    sim.run()
    sim.operator.release(thread)
    sim.run()
    assert [(it.text, it.redelivered) for it in seen] == [("warm up", False), ("work", False)]


def test_a_wait_that_has_ended_leaves_nothing_to_do(sim):
    lead, worker = sim.thread("Lead"), sim.thread("Worker", scripts.reply("done", after=5))
    lead.send(worker, "work")
    lead.wait(worker)
    sim.run()
    assert len(lead.received) == 2
    assert sim.now < 6

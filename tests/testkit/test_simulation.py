import asyncio
import gc
import os
import re
import socket
import subprocess
import sys
import threading
from functools import partial

import pytest

from threadpost.testkit import (
    Misuse,
    NeverSettles,
    Refused,
    Simulation,
    UnexpectedHold,
    explore,
    scripts,
)


def texts(messages):
    return [message.text for message in messages]


async def slow_echo(turn):
    for message in turn.messages:
        await turn.sleep(600)
        await turn.send(message.sender, message.text, request_id=message.id)


def plain_echo(turn):
    for message in turn.messages:
        turn.sleep(600)
        turn.send(message.sender, message.text, request_id=message.id)


either_echo = pytest.mark.parametrize("echo", [slow_echo, plain_echo])


@either_echo
def test_time_is_virtual_and_scripts_sleep_side_by_side(sim, echo):
    author = sim.thread("Author")
    echoes = [sim.thread(title, echo) for title in "AB"]
    for thread in echoes:
        author.send(thread, thread.title)
    start = sim.now

    sim.run(seconds=599)
    assert (sim.now, author.received, echoes[0].status) == (start + 599, [], "working")
    sim.run()
    assert sorted(texts(author.received)) == ["A", "B"]
    assert 600 < sim.now < 602


def test_a_run_does_not_wait_for_idle_agents_to_stop_but_time_stops_them(sim):
    thread = sim.thread("A")
    sim.operator.send(thread, "hello")
    sim.run()
    assert thread.status == "idle"
    sim.run(seconds=601)
    assert thread.status == "stopped"


@either_echo
def test_it_opens_no_socket_and_starts_no_os_thread(monkeypatch, echo):
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr(threading.Thread, "start", None)
    with Simulation() as sim:
        author = sim.thread("Author")
        author.send(sim.thread("Echo", echo), "hello")
        assert author.expect().text == "hello"


@either_echo
def test_a_crash_runs_the_script_again_with_a_marked_repeat(sim, echo):
    author, thread = sim.thread("Author"), sim.thread("Echo", echo)
    receipt = author.send(thread, "hello")
    sim.run(seconds=300)
    sim.crash()
    sim.run()
    seen = [(it.id, it.redelivered) for it in thread.deliveries]
    assert seen == [(receipt.message_id, False), (receipt.message_id, True)]
    assert texts(thread.received) == texts(author.received) == ["hello"]
    assert sim.now > 900


def test_it_works_inside_a_running_loop():
    async def test():
        outer = asyncio.current_task()
        with Simulation() as sim:
            author = sim.thread("Author")
            author.send(sim.thread("Echo", slow_echo), "hello")
            await asyncio.sleep(0)
            sim.run()
        assert asyncio.current_task() is outer
        return texts(author.received)

    assert asyncio.run(test()) == ["hello"]


def test_scripts_may_use_asyncio(sim):
    async def script(turn):
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.sleep(5))
            group.create_task(asyncio.sleep(7))
        try:
            await asyncio.wait_for(asyncio.Event().wait(), 30)
        except TimeoutError:
            return f"{turn.now:.0f}"

    thread = sim.thread("A", script)
    sim.operator.send(thread, "go")
    sim.run()
    assert [(it.role, it.text) for it in sim.operator.read(thread)][-1] == ("agent", "37")


@pytest.mark.explore(seeds=30, faults=True)
def test_a_condition_may_read_from_the_hub(sim):
    dev, other = sim.thread("Dev", scripts.ask_permission("git push")), sim.thread("Other")
    other.send(dev, "go")
    sim.run_until(lambda: dev.status == "waiting")
    sim.run_until(lambda: sim.operator.pending() and other.list().threads)
    with pytest.raises(AssertionError, match="nothing was left to do"):
        sim.run_until(lambda: len(sim.operator.messages(dev)) == 2)


def test_a_condition_that_reads_sees_a_brief_state_and_keeps_to_its_time(sim):
    dev = sim.thread("Dev", scripts.reply("ok", after=5))
    sim.operator.send(dev, "go")
    sim.run_until(lambda: sim.operator.messages(dev)[0].state == "delivered")
    start = sim.now
    with pytest.raises(AssertionError, match="2 s had passed"):
        sim.run_until(lambda: dev.status == "idle", within=2)
    assert sim.now == start + 2
    with pytest.raises(Misuse, match="can only read"):
        sim.run_until(lambda: sim.operator.stop(dev))


def test_time_passes_while_a_condition_calls_a_tool(sim):
    async def slow(turn):
        await turn.sleep(5)

    lead = sim.thread("Lead")
    lead.send(sim.thread("Slow", slow), "go")
    sim.run_until(lambda: lead.list().threads[0].status == "idle")
    assert 5 < sim.now < 6


def test_calls_that_are_made_at_once_overlap_and_keep_their_refusals(sim):
    one, other = sim.thread("One"), sim.thread("Other")
    receipts = sim.at_once(*[partial(one.send, other, text) for text in "ab"])
    assert [it.sequence for it in receipts] == [1, 2]
    assert receipts[0].created_at == receipts[1].created_at
    with pytest.raises(Refused, match="self"):
        sim.at_once(lambda: one.send(one, "hi"), lambda: sim.operator.send(one, "still sent"))
    one.expect("still sent")


TRACE = """
import sys
from threadpost.testkit import Simulation, scripts

with Simulation(int(sys.argv[1]), faults=True) as sim:
    lead = sim.thread("Lead")
    team = [sim.thread(f"T{n}", scripts.fail(1, then=scripts.reply("ok"))) for n in range(6)]
    for thread in team * 3:
        lead.send(thread, "go", notify=True)
        sim.run(seconds=0.3)
    sim.run()
    assert sim.faults != "none"
    print(sim.trace, sim.operator.list(), sim.operator.messages(), sim.mermaid())
"""


def test_a_seed_gives_one_trace_in_any_process_under_any_hash_seed():
    def start(seed, hash_seed):
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-c", TRACE, seed]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE)

    runs = [start("1", "1"), start("1", "2"), start("7", "1")]
    first, again, other = (run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert first == again != other


def test_seeds_vary_who_answers_first():
    firsts = set()

    def scenario(sim):
        author = sim.thread("Author")
        for title in "AB":
            author.send(sim.thread(title, scripts.reply(title, after=60)), "go")
        firsts.add(author.expect().text)

    explore(scenario, seeds=30)
    assert firsts == {"A", "B"}


def test_every_kind_of_fault_strikes_and_replays_exactly():
    def scenario(sim):
        author = sim.thread("Author")
        for title in "ABC":
            author.send(sim.thread(title, plain_echo), title)
        sim.run()
        assert sorted(texts(author.received)) == ["A", "B", "C"]
        return sim.faults, sim.trace

    runs = {}
    explore(lambda sim: runs.update({sim.seed: scenario(sim)}), seeds=40, faults=True)
    kinds = {kind for faults, _ in runs.values() for kind in re.findall(r"([a-z-]+)@", faults)}
    assert kinds == {
        "crash-before-commit",
        "crash-after-commit",
        "commit-fails",
        "agent-dies",
        "agent-slow",
    }
    for seed, (faults, trace) in runs.items():
        with Simulation(seed, faults=faults) as sim:
            assert scenario(sim) == (faults, trace)


def test_a_failure_is_reduced_to_the_faults_that_it_needs():
    most = []

    def scenario(sim):
        author, echo = sim.thread("Author"), sim.thread("Echo", slow_echo)
        for number in range(8):
            author.send(echo, str(number))
            sim.run()
        most.append(sim.faults.count("@"))
        assert sum(it.redelivered for it in echo.deliveries) < 2

    with pytest.raises(AssertionError, match="with 2 faults") as failure:
        explore(scenario, faults=True)
    assert max(most) > 2
    with pytest.raises(AssertionError), eval(failure.value.__notes__[-1].split("`")[1]) as sim:
        scenario(sim)


class TestTools:
    def test_results_are_the_wire_json_with_attributes(self, sim):
        one, other = sim.thread("One"), sim.thread("Other")
        receipt = one.send(other, "later", wake=False)
        sim.run()
        (row,) = one.list().threads
        assert receipt.message_id == receipt["messageId"]
        assert (row.thread_id, row.your_last_message, row.reason) == (other.id, "queued", None)
        with pytest.raises(AttributeError, match="thread_id"):
            _ = row.id

    def test_a_created_thread_runs_its_creators_script(self, sim):
        parent = sim.thread("Parent", scripts.sequence("done"))
        created = parent.create("task", title="Child", worktree=True)
        parent.expect("done", sender="Child")
        child = sim.find(created)
        assert child.row.branch == f"threadpost/{child.id}"
        sim.run()
        assert parent.archive(child).archived
        assert sim.operator.restore(child).status == "stopped"

    def test_reading_needs_a_grant(self, sim):
        reader, thread = sim.thread("Reader"), sim.thread("A", scripts.reply("secret"))
        sim.operator.send(thread, "think")
        sim.run()
        with pytest.raises(Refused, match="not_granted"):
            reader.read(thread)
        sim.operator.grant(reader, thread)
        assert texts(reader.read(thread).entries) == ["think", "secret"]

    def test_an_external_thread_pulls_its_mail(self, sim):
        puller = sim.thread("Puller", external=True)
        sim.thread("A").send(puller, "hello")
        (fetched,) = puller.inbox().messages
        assert fetched.text == puller.expect("hello").envelope
        assert puller.inbox(after=fetched.sequence).messages == []

    @pytest.mark.hub_config(create="manual")
    def test_a_proposal_waits_for_the_operator(self, sim):
        parent = sim.thread("Parent")
        child = sim.find(parent.create("task"))
        child_mail = child.received
        sim.operator.approve(*sim.operator.pending())
        assert (child_mail, child.expect().text) == ([], "task")
        parent.expect(re.compile("approved"), sender="hub")

    def test_purging_leaves_the_checks_content(self, sim):
        one, other = sim.thread("One"), sim.thread("Other")
        one.send(other, "hello")
        sim.run()
        sim.operator.archive(other)
        sim.run()
        sim.operator.purge(other)
        sim.crash()
        sim.operator.send(one, "still here")
        one.expect("still here")
        assert texts(sim.operator.messages()) == ["still here"]

    @pytest.mark.parametrize("takes", [True, False])
    def test_steered_mail_joins_the_turn(self, sim, takes):
        calls = []

        async def script(turn):
            await turn.sleep(10)
            calls.append(texts(turn.messages + (turn.take_steered() if takes else [])))

        thread = sim.thread("A", script, steerable=True)
        for text in ("one", "two"):
            sim.operator.send(thread, text)
            sim.run(seconds=1)
        assert [it.state for it in sim.operator.messages(thread)] == ["delivered"] * 2
        sim.run()
        assert calls == ([["one", "two"]] if takes else [["one"], ["two"]])


class TestScripts:
    @pytest.fixture
    def ask(self, sim):
        author = sim.thread("Author")

        def ask(script):
            thread = sim.thread("Scripted", script)
            author.send(thread, "go")
            return author, thread

        return ask

    def test_a_sequence_falls_silent(self, ask):
        author, thread = ask(scripts.sequence("one", "two"))
        author.send(thread, "again")
        author.send(thread, "and again")
        author.expect_in_order("one", "two")
        author.expect_nothing()

    def test_failing_for_good_tells_the_sender(self, sim, ask):
        author, thread = ask(scripts.fail(3, then=scripts.reply(lambda it: it.text.upper())))
        author.expect(re.compile("failed 3 times"), sender="hub")
        sim.operator.release(thread)
        author.expect("GO")

    @pytest.mark.parametrize("script", [scripts.hang(), lambda turn: turn.sleep(1e6)])
    def test_a_hanging_turn_can_be_stopped(self, sim, ask, script):
        _, thread = ask(script)
        sim.run(seconds=3600)
        assert thread.status == "working"
        sim.operator.stop(thread)
        sim.run()
        assert thread.row.last_turn == "cancelled"

    @pytest.mark.parametrize(("command", "answer"), [("approve", "yes"), ("deny", "no")])
    def test_asking_permission(self, sim, ask, command, answer):
        yes, no = scripts.reply("yes"), scripts.reply("no")
        author, thread = ask(scripts.ask_permission("git push", then=yes, otherwise=no))
        author.expect_nothing()
        (pending,) = sim.operator.pending()
        assert (thread.status, pending.summary) == ("waiting", "git push")
        getattr(sim.operator, command)(pending)
        author.expect(answer)

    def test_a_usage_limit_blocks_and_passes(self, sim, ask):
        author, thread = ask(scripts.usage_limit(5 * 3600, then=scripts.reply("back")))
        author.expect_nothing(within=4 * 3600)
        assert thread.status == "blocked"
        author.expect("back", within=3600 + 16 * 60)


class TestFailures:
    @pytest.fixture
    def reader(self, sim):
        reader, writer = sim.thread("Reader"), sim.thread("Writer")
        writer.send(reader, "one")
        writer.send(reader, "two")
        return reader

    def test_a_missing_message_lists_what_came(self, reader):
        with pytest.raises(AssertionError, match=r"(?s)expected 'six' from Writer.*Writer: 'two'"):
            reader.expect("six", sender="Writer")

    def test_the_wrong_sender_does_not_match(self, reader):
        with pytest.raises(AssertionError, match="from operator within 5 s"):
            reader.expect("one", sender="operator", within=5)

    def test_the_wrong_order(self, reader):
        with pytest.raises(AssertionError, match="expected 'one' after 'two'"):
            reader.expect_in_order("two", "one")

    def test_each_message_meets_one_expectation_in_any_order(self, reader):
        assert [reader.expect("two").text, reader.expect().text] == ["two", "one"]
        reader.expect_nothing()
        with pytest.raises(AssertionError, match=r"'two' \(already expected\)"):
            reader.expect("two")

    def test_mail_where_none_was_expected(self, reader):
        reader.expect(lambda message: message.sequence == 1)
        with pytest.raises(AssertionError, match=r"(?s)nothing more.*'one' \(already.*'two'"):
            reader.expect_nothing()

    def test_a_condition_that_stays_false(self, sim, reader):
        sim.run_until(lambda: len(reader.received) == 2)
        with pytest.raises(AssertionError, match="nothing was left to do"):
            sim.run_until(lambda: len(reader.received) == 3)

    def test_the_diagram_and_the_conversation(self, sim, reader):
        sim.run()
        sim.close()
        assert "p1 as Writer" in sim.mermaid()
        assert sim.mermaid().endswith("p1->>p2: one\n    p1->>p2: two")
        assert re.search(r"0\.\d{3}  Writer → Reader: one", sim.conversation())

    @pytest.mark.parametrize(
        ("script", "error", "words"),
        [
            (lambda turn: 1 / 0, ZeroDivisionError, "script of “A”"),
            (lambda turn: pytest.fail("no"), pytest.fail.Exception, "no"),
            (lambda turn: turn.send("thread_x", "hi"), AssertionError, "refused. missing"),
            (lambda turn: turn.send(turn.messages[0], "hi"), TypeError, "message.sender"),
            (lambda turn: slow_echo(turn), TypeError, "returned a coroutine"),
        ],
    )
    def test_a_scripts_exception(self, sim, script, error, words):
        sim.operator.send(sim.thread("A", script), "go")
        with pytest.raises(error, match=words):
            sim.run()

    @pytest.mark.parametrize("allowed", [False, True])
    def test_a_hold(self, sim, allowed):
        ping, pong = (sim.thread(title, scripts.reply("thanks")) for title in "AB")
        ping.send(pong, "hello")
        if allowed:
            sim.allow_holds()
            sim.run()
        else:
            with pytest.raises(UnexpectedHold, match=r"chatter_hops.*allow_holds"):
                sim.run()
        assert [it.kind for it in sim.operator.pending()] == ["held"]

    def test_the_tests_own_sends_are_not_chatter(self, sim):
        author, echo = sim.thread("Author"), sim.thread("Echo", slow_echo)
        for number in range(25):
            author.send(echo, str(number))
            sim.run()
        assert len(author.received) == 25

    @pytest.mark.max_steps(2000)
    @pytest.mark.parametrize("seconds", [0, 60])
    def test_a_run_that_never_settles(self, sim, seconds):
        async def poll(turn):
            while True:
                await turn.sleep(seconds)

        with pytest.raises(NeverSettles, match="Still at work: Poller"):
            sim.operator.send(sim.thread("Poller", poll), "go")
            sim.run()


def yields(turn):
    yield turn


class TestMisuse:
    @pytest.mark.parametrize(
        ("misuse", "error", "words"),
        [
            (lambda sim: sim.thread("A", lambda: None), TypeError, "one argument"),
            (lambda sim: sim.thread("A", "hello"), TypeError, "not a function"),
            (lambda sim: sim.thread("A", yields), TypeError, "yields"),
            (lambda sim: sim.thread("A", slow_echo(None)), TypeError, "without calling it"),
            (lambda sim: sim.thread("A", scripts.reply), TypeError, r"scripts.reply\(\.\.\.\)"),
            (lambda sim: sim.thread(slow_echo), Misuse, "title comes first"),
            (lambda sim: sim.thread("A", slow_echo, external=True), Misuse, "no turns"),
            (lambda sim: sim.thread("A", permissions="yes"), Refused, "permissions"),
            (lambda sim: sim.find("Nobody"), Misuse, "no thread “Nobody”"),
            (lambda sim: sim.find([sim.thread("A"), sim.thread("A")][0].title), Misuse, "Several"),
            (lambda sim: sim.operator.send(sim.thread("A"), 5), Refused, "`message`"),
            (lambda sim: sim.operator.approve([]), TypeError, "one item"),
            (lambda sim: sim.provider("recorder", slow_echo), ValueError, "already"),
            (lambda sim: sim.run(-1), Misuse, "from 0 up"),
            (lambda _: Simulation(config={"limit": {}}), Misuse, "did you mean `limits`"),
            (lambda _: Simulation(faults="fire@1"), Misuse, "not a list of faults"),
            (lambda _: explore(print, seeds=0), Misuse, "from 1 up"),
            (lambda _: scripts.sequence(["a"]), TypeError, "each text as an argument"),
        ],
    )
    def test_it_says_what_to_do(self, sim, misuse, error, words):
        with pytest.raises(error, match=words):
            misuse(sim)

    def test_use_after_close(self):
        with Simulation() as sim:
            one, other = sim.thread("One"), sim.thread("Other")
        for use in (sim.run, sim.crash, partial(one.send, other, "hi"), sim.operator.pending):
            with pytest.raises(Misuse, match="is closed"):
                use()

    def test_a_handle_inside_a_script(self, sim):
        thread = sim.thread("A", lambda turn: thread.list())
        sim.operator.send(thread, "go")
        with pytest.raises(Misuse, match=r"turn\.send"):
            sim.run()

    def test_a_turn_after_its_end(self, sim):
        turns = []

        def script(turn):
            turns.append(turn)
            turns[0].list()

        thread = sim.thread("A", script)
        sim.operator.send(thread, "one")
        sim.run()
        sim.operator.send(thread, "two")
        with pytest.raises(RuntimeError, match="turn is over"):
            sim.run()

    def test_a_forgotten_await(self, sim):
        async def script(turn):
            turn.send(turn.messages[0].sender, "hello")

        sim.thread("Author").send(sim.thread("A", script), "go")
        with pytest.warns(RuntimeWarning, match="Tools.send.* never awaited"):
            sim.run()

    def test_real_io(self, sim):
        async def script(turn):
            await asyncio.create_subprocess_exec("true")

        sim.operator.send(sim.thread("A", script), "go")
        with pytest.raises(Misuse, match="live_hub"):
            sim.run()


def test_an_agent_is_idle_from_the_end_of_its_last_turn():
    with Simulation(config={"limits": {"idle_seconds": 100}}) as sim:
        worker = sim.thread("Worker", scripts.reply("Done", after=30))
        for pause in (0, 110, 90):  # The first turn's 100 s end within the second turn.
            sim.run(seconds=pause)
            sim.operator.send(worker, "Work")
        sim.run()
        assert sim.now < 231

        sim.run(seconds=99)
        assert worker.status == "idle"
        sim.run(seconds=2)
        assert worker.status == "stopped"


def test_turns_leave_nothing_for_the_cycle_collector(sim):
    """It is paused during a run, so a long conversation would keep all of that."""

    async def count_down(turn):
        for message in turn.messages:
            if left := int(message.text):
                turn.work()
                await turn.send(pair[left % 2], str(left - 1))

    pair = [sim.thread("Odd", count_down), sim.thread("Even", count_down)]
    sim.operator.send(pair[1], "200")
    gc.collect()
    gc.disable()
    try:
        sim.run()
        assert gc.collect() < 100
    finally:
        gc.enable()
    assert pair[1].received[-1].text == "0"

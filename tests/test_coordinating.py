"""A team takes as few turns as it can, and no member of it ends in silence."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fake_agent import do
from threadpost.hub import Hub
from threadpost.testkit import Refused, scripts

CHILDREN = 7


def team(sim, child, *, waits):
    """Returns the lead, and the mail of each turn that it has after its first."""
    turns = []

    async def lead(turn):
        if turn.messages[0].sender != "operator":
            turns.append(turn.messages)
            return
        children = [
            await turn.create(str(number), provider="child", request_id=str(number))
            for number in range(CHILDREN)
        ]
        if waits:
            await turn.wait(children)

    sim.provider("child", child)
    thread = sim.thread("Lead", lead)
    sim.operator.send(thread, "go")
    return thread, turns


async def working(turn):
    await turn.sleep(10 + 10 * int(turn.messages[0].text))
    turn.work()


def working_for(seconds):
    async def script(turn):
        await turn.sleep(seconds)

    return script


async def reporting(turn):
    await working(turn)
    await turn.send(turn.messages[0].sender, "report", request_id=turn.messages[0].id)
    await turn.sleep(2)


def test_a_report_stands_in_for_its_notice(sim):
    _, turns = team(sim, reporting, waits=False)
    sim.run()
    assert [[message.text for message in turn] for turn in turns] == [["report"]] * CHILDREN


def test_a_child_that_ends_without_writing_or_works_on_after_it_causes_a_notice(sim):
    async def child(turn):
        if turn.messages[0].text == "0":
            await turn.send(turn.messages[0].sender, "starting")
        await working(turn)

    lead, _ = team(sim, child, waits=False)
    sim.run()
    notices = [message for message in lead.received if message.notice]
    assert [it.notice.outcome for it in notices] == ["completed"] * CHILDREN
    assert ["did not write" in it.text for it in notices] == [False] + [True] * (CHILDREN - 1)


@pytest.mark.explore(seeds=10)
@pytest.mark.parametrize("child", [reporting, working])
def test_a_wait_wakes_the_lead_once_also_across_a_crash(sim, child):
    lead, turns = team(sim, child, waits=True)
    sim.run(seconds=35)
    assert (lead.status, lead.row.queued) == ("idle", 3) and "It waits for" in lead.row.reason
    sim.crash()
    sim.run()
    ((*mail, notice),) = turns
    assert len(mail) == CHILDREN and notice.notice.outcome == "wait_ended"
    assert notice.text.count(": finished, last turn completed") == CHILDREN
    assert sim.now < 200 and lead.row.reason is None


def test_other_mail_wakes_a_waiter_and_takes_the_queued_mail_along(sim):
    lead, turns = team(sim, reporting, waits=True)
    sim.run(seconds=15)
    sim.thread("Other").send(lead, "news")
    sim.run()
    assert [len(turn) for turn in turns] == [2, CHILDREN]


@pytest.mark.parametrize("trouble", ["blocked", "fails", "stop", "archive"])
def test_a_wait_ends_when_one_of_its_threads_cannot_finish(sim, trouble):
    script = {"blocked": scripts.usage_limit(600), "fails": scripts.fail()}.get(trouble)
    lead, busy = sim.thread("Lead"), sim.thread("Busy", scripts.hang())
    troubled = sim.thread("Troubled", script or scripts.hang())
    sim.operator.send(busy, "task")
    sim.operator.send(troubled, "task")
    lead.wait([busy, troubled])
    if not script:
        lead.expect_nothing(within=5)
        getattr(sim.operator, trouble)(troubled)
    notice = lead.expect(sender="hub", within=10)
    assert notice.notice.outcome == "wait_ended" and f"(`{busy.id}`): working" in notice.text
    lead.expect_nothing(within=3600)


def test_two_threads_that_wait_for_each_other_are_woken_by_the_time_limit(sim):
    async def waiter(turn):
        if turn.messages[0].sender == "operator":
            await turn.sleep(1)
            await turn.wait([it for it in pair if it.id != turn.thread_id], 600)
            await turn.sleep(1)

    pair = [sim.thread(title, waiter) for title in ("One", "Other")]
    for thread in pair:
        sim.operator.send(thread, "go")
    sim.run(seconds=599)
    assert [len(thread.received) for thread in pair] == [1, 1]
    sim.run()
    assert [len(thread.received) for thread in pair] == [2, 2]


def test_a_new_wait_replaces_the_last_and_its_targets_are_checked(sim):
    me, stranger = sim.thread("Me"), sim.thread("Stranger", project="other")
    assert me.wait(seconds=10).waiting is True
    me.wait(seconds=100)
    for reason, threads in {"self": [me], "other_project": [stranger], "missing": ["x"]}.items():
        with pytest.raises(Refused, match=reason):
            me.wait(threads)
    with pytest.raises(Refused, match="invalid"):
        me.wait(seconds=86_401)
    me.expect_nothing(within=99)
    assert me.expect(within=2).notice == (None, "timeout")
    me.expect_nothing()


@pytest.mark.hub_config(limits={"unattended_messages": 30})
def test_a_timer_loop_is_held(sim):
    async def sleeper(turn):
        await turn.wait(seconds=60)

    sim.allow_holds()
    thread = sim.thread("Sleeper", sleeper)
    sim.operator.send(thread, "go")
    sim.run()
    assert (len(thread.received), thread.status) == (31, "waiting")


@pytest.mark.hub_config(limits={"unattended_messages": 0, "chatter_hops": 0})
def test_the_limits_on_runaways_are_off_at_zero(sim):
    def count(message):
        return str(int(message.text) + 1) if int(message.text) < 1100 else None

    one, other = (sim.thread(title, scripts.reply(count)) for title in ("One", "Other"))
    one.send(other, "0")
    other.expect("1100")


def test_a_task_says_that_its_sender_waits_and_where_the_new_thread_works(sim):
    lead = sim.thread("Lead")
    child = sim.find(lead.create("task", worktree=True))
    _, waiting, created, *_ = child.expect("task").envelope.split("\n")
    assert "waiting" in waiting and "only what you pass to `thread_send`" in waiting
    assert "created you" in created and f"`threadpost/{child.id}`" in created
    page = child.list()
    assert (page.self_title, page.self_branch) == ("task", f"threadpost/{child.id}")


def test_a_question_waits_for_the_operator_whose_answer_comes_as_mail(sim):
    me, operator = sim.thread("Me"), sim.operator
    for number in range(5):
        assert me.send("operator", f"Question {number}?").accepted
    with pytest.raises(Refused, match="mailbox_full"):
        me.send("operator", "One more?")
    sim.crash()
    first, second, *others = operator.pending()
    assert (first.kind, first.detail, me.status) == ("question", "Question 0?", "waiting")
    with pytest.raises(Refused, match="answer ID TEXT"):
        operator.approve(first)

    operator.answer(first.id[:-1], "Yes")
    me.expect('To your question "Question 0?": Yes', sender="operator")
    operator.deny(second, reason="Decide it yourself")
    assert me.expect(sender="operator").text.endswith("Decide it yourself")
    for item in others:
        operator.answer(item, "No")
    me.expect("No", sender="operator")


def test_a_denial_tells_the_agent_its_reason_and_a_request_can_widen_the_level(sim):
    thread = sim.thread("Thread", scripts.ask_permission("rm -r build"))
    sim.operator.send(thread, "go")
    sim.run()
    sim.operator.deny(sim.operator.pending()[0], reason="Use make clean")
    thread.expect('I denied your request "rm -r build": Use make clean', sender="operator")
    sim.run()
    assert sim.operator.approve(sim.operator.pending()[0], workspace=True).chosen == "Allow"
    assert thread.row.permissions == "workspace"


def test_the_operators_wait_lasts_while_a_child_of_an_idle_lead_works(sim):
    lead, _ = team(sim, reporting, waits=False)
    assert (sim.operator.wait(lead, timeout=5).outcome, lead.status) == ("timeout", "idle")
    assert sim.operator.wait(lead).outcome == "finished" and 70 < sim.now < 75
    sim.find("3").send("operator", "Which way?")
    waited = sim.operator.wait()
    assert (waited.outcome, [it.kind for it in waited.pending]) == ("needs_you", ["question"])


def test_the_operators_send_and_new_act_once_under_a_request_id(sim):
    rows = [sim.operator.new("task", request_id="one") for _ in range(2)]
    receipts = [sim.operator.send(rows[0], "more", request_id="two") for _ in range(2)]
    assert rows[0].thread_id == rows[1].thread_id and receipts[0] == receipts[1]
    assert [it.text for it in sim.operator.messages(rows[0].thread_id[:11])] == ["task", "more"]


def test_an_inbox_call_waits_for_mail(hub):
    client, sender = hub.external(), hub.external()
    began = time.monotonic()
    assert client.inbox(waitSeconds=0.2) == [] and time.monotonic() - began >= 0.19
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client.inbox, waitSeconds=50)
        sender.send(client)
        assert len(waiting.result(30)) == 1
    assert client.attempt("thread_inbox", waitSeconds=51) == "invalid"


def test_each_kind_of_thread_is_told_only_what_is_true_of_it(hub):
    agent = hub.new(do(["wait", "gate"]))
    hub.prompts(agent, 1)
    external = hub.external()
    hub_run = type(external)(agent, external.url, hub.events(agent, "new")[0]["token"])
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "it", "version": "1"},
    }

    def words(client):
        tools = json.dumps(client.request("tools/list")["tools"], separators=(",", ":"))
        return client.request("initialize", hello)["instructions"], tools

    instructions, tools = words(hub_run)
    assert "sees only what you pass" in instructions[:250] and "end your turn" in instructions[:250]
    assert len(tools) <= 5000 and "Installed providers: fake, steerable" in tools
    for text in words(external):
        assert (
            "reply wakes you" not in text
            and "wakes you as" not in text
            and "your agent" not in text
        )


def test_a_team_has_finished_only_after_the_turn_that_its_last_notice_causes(tmp_path):
    events = []

    async def member(turn):
        sender = turn.messages[0].sender
        if sender == "operator":
            await turn.create("task")
        await turn.sleep(0.05 * (sender != "operator"))
        events.append(sender.partition("_")[0])

    async def scenario():
        finished = asyncio.Event()
        options = {"providers": {"it": member}, "on_pending": lambda _: finished.set()}
        async with Hub(tmp_path / "home", project=tmp_path, **options) as hub:
            await hub.operator.new("go", provider="it")
            await asyncio.wait_for(finished.wait(), 30)
            assert events[-1] == "hub" and len(events) == 3

    asyncio.run(scenario())


def test_a_wait_outlasts_a_notice_between_its_threads(sim):
    lead = sim.thread("Lead")
    one, other = (sim.thread(title, working_for(100)) for title in ("One", "Other"))
    other.send(one, "task", notify=True)
    lead.wait([one, other])
    lead.expect_nothing(within=199)
    lead.expect(sender="hub", within=5)


@pytest.mark.parametrize("script", [scripts.hang(), scripts.usage_limit(9999)])
def test_a_waiter_that_also_asked_for_a_notice_hears_of_trouble_once(sim, script):
    lead, child = sim.thread("Lead"), sim.thread("Child", script)
    sim.at_once(lambda: lead.send(child, "task", notify=True), lambda: lead.wait([child]))
    sim.run(seconds=100)
    sim.operator.stop(child)
    sim.run()
    assert [it.notice.outcome for it in lead.received] in (
        ["wait_ended"],
        ["cancelled", "wait_ended"],
    )


def test_a_wait_does_not_hold_back_a_turn_that_a_crash_cut_short(sim):
    async def waiting(turn):
        await turn.wait([developer])
        await turn.sleep(10)

    developer, lead = sim.thread("Developer", scripts.hang()), sim.thread("Lead", waiting)
    sim.operator.send(developer, "task")
    developer.send(lead, "question")
    sim.run(seconds=5)
    sim.crash()
    sim.run(seconds=60)
    assert [message.redelivered for message in lead.deliveries] == [False, True]
    with pytest.raises(Refused, match="busy"):
        developer.archive(lead)


def test_failed_mail_that_is_tried_again_still_cannot_end_in_silence(sim):
    lead, child = sim.thread("Lead"), sim.thread("Child", scripts.fail(3))
    lead.send(child, "task", notify=True)
    sim.run()
    sim.operator.approve(sim.operator.pending()[0])
    sim.run()
    assert [message.notice.outcome for message in lead.received] == ["failed", "completed"]


def test_an_answer_is_never_taken_for_a_command(sim):
    me = sim.thread("Me")
    me.send("operator", "Where?")
    sim.operator.answer(sim.operator.pending()[0], "/tmp/out")
    me.expect('To your question "Where?": /tmp/out')


def test_a_child_that_waits_for_an_answer_has_not_finished(sim):
    async def asking(turn):
        if turn.messages[0].sender != "operator":
            await turn.send("operator", "Which way?")

    lead, child = sim.thread("Lead"), sim.thread("Child", asking)
    sim.at_once(lambda: lead.send(child, "task", notify=True), lambda: lead.wait([child]))
    lead.expect_nothing(within=1000)
    sim.operator.answer(sim.operator.pending()[0], "That way")
    sim.run()
    assert [it.notice.outcome for it in lead.received] == ["completed", "wait_ended"]


def test_a_notice_does_not_wait_for_an_answer_that_is_held(sim):
    async def asking(turn):
        await turn.send("operator", "Which way?")

    lead, child = sim.thread("Lead"), sim.thread("Child", asking)
    lead.send(child, "task", notify=True)
    lead.expect_nothing()
    sim.operator.stop(child)
    sim.operator.answer(sim.operator.pending()[0], "That way")
    assert lead.expect().notice.outcome == "completed"


def test_the_operators_wait_does_not_call_a_task_finished_that_was_archived(sim):
    lead = sim.thread("Lead", scripts.hang())
    sim.operator.send(lead, "task")
    sim.run()
    sim.operator.archive(lead)
    assert sim.operator.wait(lead).outcome == "needs_you"

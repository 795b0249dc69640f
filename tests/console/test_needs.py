"""Answering what waits for the operator, in the browser."""

import json
import re
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect

from support.fake_agent import do
from support.waiting import until
from threadpost.cli.client import Client

pytestmark = pytest.mark.browser

# A headless browser has no desktop to notify, and no other window to lose the focus to.
RECORD_NOTIFICATIONS = """
    window.notified = [];
    document.hasFocus = () => false;
    window.Notification = class extends Notification {
        constructor(title, options) {
            super(title, options);
            notified.push([title, options.body]);
        }
    };
"""


def test_permissions_show_the_command_or_diff_and_are_answered(hub, console):
    diff = {"type": "diff", "path": "a.py", "oldText": "old\n", "newText": "new\n"}
    edit = {"title": "Edit a.py", "kind": "edit", "content": [diff]}
    long = "echo " + "x" * 400 + "\n" * 40 + "rm -rf build"
    thread = hub.new(do(["ask", "make test"], ["ask", edit], ["ask", long]), title="Builder")
    console.go("Needs you")

    expect(console.page).to_have_title("(1) Threadpost")
    expect(console.row("Builder")).to_contain_text("an answer to a permission request")
    console.button("Allow", console.card("make test")).click()
    expect(console.card("Edit a.py").locator(".removed, .added")).to_have_text(["-old", "+new"])
    expect(console.card("Edit a.py").locator(".terms")).to_contain_text(
        "Always allow“allow_always”"
    )
    console.button("Always allow").click()
    expect(console.card("rm -rf build").get_by_text("Scroll to see it all")).to_be_visible()
    console.button("Deny").click()

    hub.wait_for(thread, "idle")
    answers = [event["answer"] for event in hub.events(thread, "answer")]
    assert answers == ["allow_once", "allow_always", "reject_once"]
    expect(console.main.get_by_text("Nothing needs you")).to_be_visible()
    expect(console.page).to_have_title("Threadpost")


def test_a_double_click_does_not_answer_the_next_request(hub, console):
    thread = hub.new(do(["ask", "first"], ["ask", "second"]))
    console.open(thread).button("Allow", console.card("first")).click()
    expect(console.card("second")).to_be_visible()
    console.page.mouse.down(click_count=2)
    console.page.mouse.up(click_count=2)
    console.button("Deny").click()
    hub.wait_for(thread, "idle")
    assert [it["answer"] for it in hub.events(thread, "answer")] == ["allow_once", "reject_once"]


def test_proposals_are_approved_and_denied(unstarted, sign_in):
    hub = unstarted.configure('create = "manual"').start()
    lead = hub.external("Lead")
    console = sign_in(hub).go("Needs you")
    wanted = lead.call("thread_create", title="Wanted", message="Review **it**")["threadId"]
    unwanted = lead.call(
        "thread_create", title="Unwanted", message="Rewrite it", model="small", worktree=True
    )["threadId"]

    expect(console.page).to_have_title("(2) Threadpost")
    expect(console.card("Rewrite it").locator("dd")).to_have_text(
        ["Lead", "fake", "small", "Ask me", "A worktree of its own"]
    )
    console.button("Deny", console.card("Rewrite it")).click()
    console.open(lead.id).button("Approve", console.card("Review **it**")).click()
    expect(console.row("Wanted")).to_be_visible()
    assert "Review **it**" in hub.prompts(wanted, 1)[0]
    assert lead.attempt("thread_send", threadId=unwanted, message="hello") == "missing"


def test_a_stopped_threads_mail_is_shown_then_released_or_denied(hub, console):
    sender, thread = hub.external("Sender"), hub.new(title="Paused")
    console.open(thread).button("Stop").click()
    hub.wait_for(thread, "waiting")
    sender.send(thread, "Held for now")
    card = console.card("Paused is on hold")
    expect(card).to_contain_text("From SenderHeld for now")
    console.button("Release", card).click()
    assert "Held for now" in hub.prompts(thread, 1)[0]

    hub.wait_for(thread, "idle")
    console.button("Stop").click()
    hub.wait_for(thread, "waiting")
    sender.send(thread, "Never mind")
    expect(console.main.locator(".composer")).to_contain_text("also releases 1 held message")
    console.button("Deny the held mail").click()
    letter = console.transcript.get_by_role("article").filter(has_text="Never mind")
    expect(letter.locator(".status")).to_have_text("denied")
    expect(console.page).to_have_title("Threadpost")


def test_failed_mail_gives_its_cause_and_giving_up_hides_no_later_failure(hub, console):
    thread = hub.new(do(["fail", -32603, "The parser broke"]), title="Fragile")
    card = console.go("Needs you").card("1 message to Fragile failed")
    expect(card).to_contain_text("The parser broke")
    console.button("Give up", card).click()
    expect(console.page).to_have_title("Threadpost")
    assert hub.states(thread) == ["denied"]

    hub.send(thread, do(["die", 1, "gate"]))
    expect(card).to_contain_text("last words")
    hub.open_gate("gate")
    console.button("Try again", card).click()
    until(lambda: hub.states(thread) == ["denied", "done"])


def test_stopping_or_releasing_all_asks_first_and_can_spare_idle_threads(hub, console):
    busy, idle = hub.new(do(["wait", "gate"]), title="Busy"), hub.new(title="Idle")
    hub.prompts(busy, 1)
    expect(console.row("Busy")).to_contain_text("working")
    console.button("Stop all").click()
    expect(console.dialog()).to_contain_text("Of 2 threads in all projects, 1 is at work")
    assert hub.call("pending") == []
    console.button("Stop the 1 at work").click()
    until(lambda: hub.row(busy).get("lastTurn") == "cancelled")
    assert [item["threadId"] for item in hub.call("pending")] == [busy]

    console.button("Stop all").click()
    console.button("Stop all 2").click()
    expect(console.page).to_have_title("(2) Threadpost")
    console.go("Needs you").button("Release all").click()
    expect(console.dialog()).to_contain_text("lifts the hold on 2 threads")
    console.button("Release them").click()
    expect(console.page).to_have_title("Threadpost")
    assert [hub.row(thread)["status"] for thread in (busy, idle)] == ["idle", "stopped"]


def test_a_blocked_thread_gives_its_reason_and_the_result_of_each_try(hub, console):
    refusal = hub.fake / "refusal"
    refusal.write_text(json.dumps([-32000, "Authentication required"]))
    thread = hub.new("Work", title="Stuck")
    reason = hub.wait_for(thread, "blocked")["reason"].replace("`", "")
    card = console.go("Needs you").card("Stuck is blocked")
    expect(card).to_contain_text(reason)
    expect(console.row("Stuck")).to_contain_text(reason)
    expect(card).to_contain_text("The hub tries again at")

    console.button("Try now").click()
    expect(console.page.get_by_text("Stuck is still blocked")).to_be_visible()
    refusal.unlink()
    until(lambda: hub.states(thread) == ["done"])
    expect(card).to_have_count(0)


def test_a_card_that_names_the_config_says_to_restart(unstarted, sign_in, tmp_path):
    program = tmp_path / "agent"
    program.touch(0o700)
    hub = unstarted.configure(f"[providers.gone]\ncommand = {json.dumps([str(program)])}").start()
    thread = hub.new(provider="gone")
    program.unlink()
    hub.send(thread, "Work")
    card = sign_in(hub).open(thread).card("is blocked")
    expect(card).to_contain_text(re.compile("config.toml.*threadpost restart"))


def test_a_stalled_turn_is_stopped(unstarted, sign_in):
    hub = unstarted.configure("[limits]\nstall_seconds = 1").start()
    thread = hub.new(do(["wait", "gate"]), title="Silent")
    until(lambda: hub.prompts(thread))  # On a busy machine, its start may stall too.
    console = sign_in(hub).open(thread)
    console.button("Stop it", console.card("Silent has stalled")).click()
    until(lambda: hub.row(thread).get("lastTurn") == "cancelled")


def test_questions_are_answered_and_a_typed_answer_outlasts_a_reload(hub, console):
    asker = hub.external("Asker")
    for question in ("Tabs or <b>spaces</b>?", "And how wide?"):
        asker.call("thread_send", threadId="operator", message=question)
    card = console.open(asker.id).card("Tabs or <b>spaces</b>?")
    card.get_by_label("Your answer").fill("Spaces")
    console.page.reload()
    card.get_by_label("Your answer").press("Enter")
    console.button("Decline to answer", console.card("And how wide?")).click()
    expect(console.page).to_have_title("Threadpost")
    assert "Spaces" in hub.mail(asker.id)[0]["text"]


def test_a_request_offers_only_what_its_agent_offers(hub, console):
    console.open(hub.new(do(["ask", "make", ["allow_always", "reject_once"]])))
    answers = console.card("make").locator("footer > .answer")
    expect(answers).to_have_text(["Always allow", "Deny"])


def test_a_denial_carries_its_reason_and_a_request_can_widen_its_thread(hub, console):
    thread = hub.new(do(["ask", "rm -rf build"]))
    console.open(thread).button("Give a reason…").click()
    console.page.keyboard.type("Use make clean")
    console.button("Deny and tell it").click()
    assert "Use make clean" in hub.prompts(thread, 2)[1]

    hub.send(thread, do(["ask", "make clean"]))
    console.button("Allow, and stop asking in its workspace").click()
    expect(console.main.locator(".view-header")).to_contain_text("asks outside its workspace")
    assert hub.row(thread)["permissions"] == "workspace"
    answers = until(lambda: hub.events(thread, "answer")[1:])
    assert answers[0]["answer"] == "allow_once"


def test_what_comes_while_the_tab_is_in_the_background_is_notified_once(hub, browser, sign_in):
    browser.grant_permissions(["notifications"])
    browser.add_init_script(RECORD_NOTIFICATIONS)
    tabs = [sign_in(hub) for _ in range(2)]
    thread = hub.new(do(["ask", "make"], ["ask", "make test"]), title="Builder")
    for tab in tabs:
        expect(tab.page).to_have_title("(1) Threadpost")
    told = [it for tab in tabs for it in tab.page.evaluate("notified")]
    assert told == [["Builder asks for permission", "project: make"]]

    tabs[1].button("Notifications").click()
    expect(tabs[1].button("Notifications")).to_have_attribute("aria-pressed", "false")
    tabs[1].open(thread).button("Allow").click()
    expect(tabs[1].card("make test")).to_be_visible()
    assert sum(len(tab.page.evaluate("notified")) for tab in tabs) == 1


def test_a_terminal_that_asks_is_listed_and_once_closed_is_handed_to_the_hub(unstarted, sign_in):
    hub = unstarted.configure(claude={}).start()
    console = sign_in(hub).go("Needs you")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        where = {"folder": str(hub.project), "title": "Mine"}
        process = hub.call("terminal_open", agent="claude", pid=agent.pid, **where)["process"]
        (thread,) = (row["threadId"] for row in hub.call("list_threads"))
        asking = [{"Acting": {"activity": "asking"}}]
        terminal = {"thread": thread, "process": process}
        client = Client(hub.home.address())
        list(client.stream("terminal_start", **terminal))
        with closing(client.stream("terminal_watch", **terminal)) as in_touch:
            next(in_touch)
            hub.call("terminal_report", number=1, reports=asking, **terminal)
            expect(console.card("Mine waits in its terminal")).to_be_visible()
    expect(console.row("Mine")).to_contain_text("Its terminal is closed")

    console.open(thread).button("Settings").click()
    console.button("Hand to the hub").click()
    expect(console.row("Mine")).not_to_contain_text("Its terminal is closed")
    assert "terminal" not in hub.row(thread)

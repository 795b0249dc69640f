"""Answering what waits for the operator, in the browser."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from support.fake_agent import do
from support.waiting import until

pytestmark = pytest.mark.browser


def test_permissions_show_the_command_or_diff_and_are_answered(hub, console):
    diff = {"type": "diff", "path": "a.py", "oldText": "old\n", "newText": "new\n"}
    edit = {"title": "Edit a.py", "kind": "edit", "content": [diff]}
    long = "echo " + "x" * 400 + "\n" * 40 + "rm -rf build"
    thread = hub.new(do(["ask", "make test"], ["ask", edit], ["ask", long]), title="Builder")
    console.go("Needs you")

    expect(console.page).to_have_title("(1) Threadpost")
    expect(console.row("Builder")).to_contain_text("to answer a permission request")
    console.button("Allow", console.card("make test")).click()
    expect(console.card("Edit a.py").locator(".removed, .added")).to_have_text(["-old", "+new"])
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
    unwanted = lead.call("thread_create", title="Unwanted", message="Rewrite it")["threadId"]

    expect(console.page).to_have_title("(2) Threadpost")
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
    console.button("Deny the held mail").click()
    failed = console.card("1 message to Paused failed")
    expect(failed).to_contain_text("Never mind")
    expect(console.page).to_have_title("(1) Threadpost")
    console.button("Try again", failed).click()
    assert "Never mind" in hub.prompts(thread, 2)[1]


def test_dismissed_failures_leave_the_list_until_there_are_new_ones(hub, console):
    sender, thread = hub.external(), hub.external()

    def fail_a_message():
        hub.call("stop", thread=thread.id)
        sender.send(thread)
        hub.call("deny", id=hub.wait_for_pending()["id"])

    fail_a_message()
    console.go("Needs you").button("Dismiss").click()
    expect(console.page).to_have_title("Threadpost")
    fail_a_message()
    console.button("Dismiss", console.card("2 messages")).click()
    hub.call("release", thread=thread.id)
    expect(console.sidebar).not_to_contain_text("failed")
    thread.inbox()
    fail_a_message()
    expect(console.card("1 message to")).to_be_visible()


def test_all_threads_are_stopped_and_released(hub, console):
    threads = [hub.new(do(["wait", "gate"])) for _ in range(2)]
    for thread in threads:
        hub.prompts(thread, 1)
    console.button("Stop all").click()
    expect(console.page).to_have_title("(2) Threadpost")
    until(lambda: all(hub.row(thread).get("lastTurn") == "cancelled" for thread in threads))
    console.go("Needs you").button("Release all").click()
    expect(console.page).to_have_title("Threadpost")
    assert [hub.row(thread)["status"] for thread in threads] == ["idle", "idle"]


def test_a_blocked_thread_gives_its_reason(hub, console):
    (hub.fake / "refusal").write_text(json.dumps([-32000, "Authentication required"]))
    thread = hub.new("Work", title="Stuck")
    reason = hub.wait_for(thread, "blocked")["reason"].replace("`", "")
    expect(console.go("Needs you").card("Stuck is blocked")).to_contain_text(reason)
    expect(console.row("Stuck")).to_contain_text(reason)


def test_a_terminal_that_asks_is_listed_and_once_closed_is_handed_to_the_hub(unstarted, sign_in):
    hub = unstarted.configure(claude={}).start()
    console = sign_in(hub).go("Needs you")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        where = {"folder": str(hub.project), "title": "Mine"}
        process = hub.call("terminal_open", agent="claude", pid=agent.pid, **where)["process"]
        (thread,) = (row["threadId"] for row in hub.call("list_threads"))
        asking = {"kind": "asking", "number": 1}
        hub.call("terminal_report", thread=thread, process=process, event=asking)
        expect(console.card("Mine waits in its terminal")).to_be_visible()
    expect(console.row("Mine")).to_contain_text("Its terminal is closed")

    console.open(thread).button("Settings").click()
    console.button("Hand to the hub").click()
    expect(console.row("Mine")).not_to_contain_text("Its terminal is closed")
    assert "terminal" not in hub.row(thread)

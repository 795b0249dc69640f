"""What a team has done while nobody watched: its outcome, its words, its cost and its changes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.fake_agent import do
from support.hub import git

pytestmark = pytest.mark.browser


def costs(dollars):
    usage = {"used": 170_000, "size": 200_000, "cost": {"amount": dollars, "currency": "USD"}}
    end = {"stopReason": "end_turn", "usage": {"totalTokens": 600_000}}
    return ["update", "usage_update", usage], ["end", end]


def test_the_overview_tells_what_finished_failed_and_waits_and_what_it_cost(hub, sign_in):
    done = hub.new(do(["say", "Started."], ["shell"], ["say", "All **12** pass."], *costs(1.25)))
    hub.call("set", thread=done, title="Done")
    spike = hub.new(do(*costs(0.5)))
    hub.new(do(["ask", "make deploy"]), title="Asking")
    hub.new(do(["fail"]), title="Broken")
    slow = hub.new(do(["wait", "gate"]), title="Slow")
    lead = hub.new(do(["call", "thread_wait", {"threadIds": [slow]}]), title="Lead")
    for thread in (done, spike, lead):
        hub.wait_for(thread, "idle")
    hub.call("archive", thread=spike)

    console = sign_in(hub).tab("Overview")
    expect(console.main.locator(".tally li")).to_contain_text(
        ["1Waiting for you", "1Failed", "2At work", "1Finished", "$1.751.2M tokens"]
    )
    expect(console.main.locator(".standings h2, .standing .top .name")).to_have_text(
        [
            "Waiting for you",
            "Asking",
            "Failed",
            "Broken",
            "At work",
            "Lead",
            "Slow",
            "Finished",
            "Done",
        ]
    )
    rows = console.main.locator(".standing")
    expect(rows).to_contain_text(
        ["make deploy", "It broke", "It waits for Slow, until", "All 12 pass."]
    )
    expect(rows.last).to_contain_text("600K tokenscontext 85%$1.25")
    expect(console.open(done).main.locator(".view-header")).to_contain_text("$1.25")


def test_a_thread_is_unread_until_its_last_words_have_been_on_screen(hub, sign_in):
    thread = hub.new(do(["say", "Half"], ["wait", "gate"], ["say", " and the rest."]), title="Dev")
    reporter = hub.external("Reporter")
    reporter.send(hub.external("Reader"), "My report")
    console, other = sign_in(hub), sign_in(hub).go("Needs you")
    unread = other.sidebar.locator(".thread:has(.unread) .top .name")
    expect(unread).to_have_count(2)
    expect(console.open(thread).speech()).to_have_text("Half")
    expect(unread).to_have_text(["Reporter"])

    console.go("Archived")
    expect(console.speech()).to_have_count(0)  # A click returns before the view has changed.
    hub.open_gate("gate")
    hub.wait_for(thread, "idle")
    other.page.reload()
    expect(unread).to_have_count(2)
    console.go("Conversation").tab("Overview")
    expect(console.main.locator(".last-words")).to_have_text(["Half and the rest.", "My report"])
    console.button("Mark all read").click()
    expect(unread).to_have_count(0)


def test_a_search_finds_mail_and_speech_and_leads_to_them(hub, console):
    thread = hub.new(do(["say", "The Cursor (a+b) is opaque."], *[["shell"]] * 200), title="Dev")
    hub.wait_for(thread, "idle")
    hub.external("Ann").send(hub.external("Bob"), "Is the cursor (a+b) signed?")
    console.open(thread).box.press("Escape")
    console.page.keyboard.press("s")
    console.main.get_by_role("searchbox").fill("cursor (a+b)")
    hits = console.main.locator(".hit")
    expect(hits.locator(".route")).to_have_text(["Ann → Bob", "Dev said"])
    expect(hits.locator("mark")).to_have_text(["cursor (a+b)", "Cursor (a+b)"])
    hits.last.click()
    expect(console.speech()).to_be_in_viewport()
    console.page.go_back()
    expect(hits).to_have_count(2)
    console.main.get_by_role("searchbox").fill("absent")
    expect(console.main).to_contain_text("Nothing was found")


def test_a_threads_changes_are_shown_with_their_overlaps(hub, console):
    (hub.project / "orders.sql").write_text("-- old\nselect 1;\n")
    git(hub.project, "add", ".")
    git(hub.project, "commit", "-m", "Add orders")
    api, tests = (hub.new(title=title, worktree=True) for title in ("API", "Tests"))
    console.open(api).tab("Changes")
    expect(console.main).to_contain_text("Nothing has changed yet")

    mine, theirs = (Path(hub.row(thread)["workspace"]) for thread in (api, tests))
    (mine / "orders.sql").write_text("select 2;\n")
    git(mine, "commit", "-am", "Select <two>")
    (mine / "logo.png").write_bytes(b"\0\1")
    (mine / "notes.md").write_text("diff --git a/x b/x\n")
    (theirs / "orders.sql").write_text("select 3;\n")
    console.button("Refresh").click()
    expect(console.main.locator(".file summary")).to_have_text(
        [
            "logo.pngnot committedbinary",
            "notes.mdnot committed+1 \u22120",
            "orders.sqlalso in 1 other thread+1 \u22122",
        ]
    )
    expect(console.main.locator(".file").last.locator(".removed, .added")).to_have_text(
        ["--- old", "-select 1;", "+select 2;"]
    )
    expect(console.main.locator(".commits")).to_contain_text("Select <two>")
    expect(console.main.locator(".callout")).to_have_text("Tests has also changed orders.sql")

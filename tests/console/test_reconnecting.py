"""The console outlives restarts of the hub, and many tabs share one stream."""

import pytest
from playwright.sync_api import expect

from support.fake_agent import do

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("end", ["kill", "shutdown"])
def test_a_tab_reconnects_by_itself_and_keeps_its_draft(unstarted, sign_in, end):
    hub = unstarted.configure().start()
    sender, thread = hub.external(), hub.new(title="Lead")
    console = sign_in(hub).open(thread)
    draft = f"A draft {do(['say', 'Got the draft.'])}"
    console.box.fill(draft)

    getattr(hub, end)()
    banner = console.page.get_by_text("Reconnecting to the hub")
    expect(banner).to_be_visible()
    console.box.press("Enter")
    expect(console.main.get_by_role("alert")).to_contain_text("The hub did not answer")
    console.page.route("**/api/watch", lambda route: route.abort())
    hub.start()
    sender.send(thread, "Sent while the tab was away")
    console.page.unroute("**/api/watch")

    expect(banner).to_be_hidden()
    expect(console.transcript).to_contain_text("Sent while the tab was away")
    expect(console.box).to_have_value(draft)
    console.page.reload()
    expect(console.box).to_have_value(draft)
    console.box.press("Enter")
    expect(console.transcript).to_contain_text("Got the draft.")
    assert [mail["text"] for mail in hub.mail(thread)].count(draft) == 1


def test_each_thread_has_a_draft_of_its_own(hub, console):
    first, second = hub.new(), hub.new()
    console.open(first).box.fill("For the first")
    expect(console.open(second).box).to_have_value("")
    expect(console.open(first).box).to_have_value("For the first")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(hub, sign_in):
    thread = hub.external().id
    *tabs, newest = [sign_in(hub).open(thread) for _ in range(7)]
    tabs[0].send("To all")
    expect(newest.transcript).to_contain_text("To all")
    newest.page.close()
    hub.send(thread, "To the rest")
    for tab in tabs:
        expect(tab.transcript.locator(".bubble")).to_have_text(["To all", "To the rest"])


def test_with_the_hub_down_no_view_claims_that_there_is_nothing(unstarted, sign_in):
    hub = unstarted.configure().start()
    hub.external("Sender").send(hub.external("Reader"), "Hello")
    hub.call("archive", thread=hub.new(title="Spike"))
    console = sign_in(hub).go("Needs you")
    hub.kill()
    expect(console.page.get_by_text("Reconnecting to the hub")).to_be_visible()
    expect(console.main.get_by_text("Nothing needs you")).to_be_hidden()
    for link in ("Reader", "Archived", "Conversation"):
        expect(console.go(link).main).to_contain_text("The hub did not answer")
        expect(console.main.locator(".empty:visible")).to_have_count(0)
    hub.start()
    expect(console.main.locator(".arrow")).to_contain_text("Hello")
    expect(console.main).not_to_contain_text("The hub did not answer")


def test_sending_in_one_tab_leaves_the_draft_of_another(hub, sign_in):
    thread = hub.external().id
    first, second = (sign_in(hub).open(thread) for _ in range(2))
    first.box.fill("Still thinking")
    second.send("Something else")
    first.page.reload()
    expect(first.box).to_have_value("Still thinking")
    first.page.close()
    expect(sign_in(hub).open(thread).box).to_have_value("Still thinking")


def test_the_draft_of_a_closed_tab_outlasts_a_send_in_another(hub, sign_in):
    thread = hub.external().id
    first, second = (sign_in(hub).open(thread) for _ in range(2))
    first.box.fill("Still thinking")
    first.page.close()
    second.send("Something else")
    expect(second.box).to_have_value("")
    expect(sign_in(hub).open(thread).box).to_have_value("Still thinking")


@pytest.mark.parametrize("command", ["send", "new"])
def test_a_call_whose_answer_is_lost_takes_effect_once(hub, console, command):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    if command == "send":
        console.open(hub.external().id)
    console.page.route(f"**/api/{command}", lose_the_answer, times=1)
    console.box.fill("Deploy it")
    console.box.press("Control+Enter")
    expect(console.main.get_by_role("alert")).to_contain_text("The hub did not answer")
    console.page.reload()
    console.box.press("Control+Enter")
    expect(console.transcript).to_be_visible()
    expect(console.box).to_have_value("")
    (row,) = hub.call("list_threads")
    assert len(hub.mail(row["threadId"])) == 1
    console.send("Deploy it")
    assert len(hub.mail(row["threadId"])) == 2

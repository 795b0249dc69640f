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

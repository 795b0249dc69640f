"""Who wrote to whom can be read, whatever the size of the team and of the window."""

import pytest
from playwright.sync_api import expect

from support.hub import repository

pytestmark = pytest.mark.browser

# The names and times in the list that are cut off, outside the window, or on top of each other.
UNREADABLE = """arrows => arrows.flatMap(arrow => {
    const boxes = (selector) =>
        [...arrow.querySelectorAll(selector)].flatMap(it => [...it.getClientRects()]);
    const [time] = boxes("time");
    const overlaps = (it) => it.right > time.left && it.top < time.bottom && it.bottom > time.top;
    const names = boxes(".name");
    const isBad = names.length < 2 || time.right > innerWidth || names.some(overlaps)
        || names.some(it => it.left < 0 || it.right > innerWidth || !it.width);
    return isBad ? [arrow.textContent] : [];
})"""


def team(hub, size):
    return [hub.external(f"Developer {number} of the billing export") for number in range(size)]


def test_each_message_is_drawn_between_its_lanes(hub, console, tmp_path):
    ann, bob = hub.external("Ann"), hub.external("Bob")
    ann.send(bob, "Is it **ready**?")
    arrows = console.go("Conversation").main.locator(".arrow")
    expect(arrows).to_have_count(1)
    hub.send(hub.external(folder=repository(tmp_path / "other")).id, "Elsewhere")
    bob.send(ann, "Nearly.")
    expect(arrows.locator(".route")).to_have_text(["Ann → Bob", "Bob → Ann"])
    expect(arrows.locator(".label")).to_have_text(["Is it ready?", "Nearly."])

    lanes = [lane.bounding_box() for lane in console.main.locator("a.lane").all()]
    box = arrows.last.locator(".shaft").bounding_box()
    centres = [lane["x"] + lane["width"] / 2 for lane in lanes]
    assert [box["x"], box["x"] + box["width"]] == pytest.approx(centres, abs=1)
    expect(arrows.last).to_have_attribute("data-way", "left")


@pytest.mark.parametrize("size", [12, 40])
def test_every_message_names_both_ends_at_every_width(hub, console, size):
    members = team(hub, size)
    hub.call("set", thread=members[0].id, title="w" * 80)
    for sender, to in zip(members, reversed(members), strict=True):
        sender.send(to, "A report")
    arrows = console.go("Conversation").main.locator(".arrow")
    expect(arrows).to_have_count(size)
    for width, lanes in {1280: size + 2, 390: 0}.items():
        console.page.set_viewport_size({"width": width, "height": 800})
        expect(console.main.locator(".lane:visible")).to_have_count(lanes)
        assert arrows.evaluate_all(UNREADABLE) == []
        assert console.main.locator(".scroller").evaluate("it => it.scrollWidth <= it.clientWidth")


def test_lanes_and_colours_stay_as_they_are_and_no_colour_repeats(hub, console):
    members = team(hub, 12)
    for number in range(120):  # The first page does not name the first threads.
        members[number // 10].send(members[number // 10 - 1], f"Message {number}")

    def lanes():
        return console.main.locator("a.lane").evaluate_all(
            "all => all.map(it => [it.hash, getComputedStyle(it.firstChild).backgroundColor])"
        )

    arrows = console.go("Conversation").main.locator(".arrow")
    expect(arrows).to_have_count(80)
    before = lanes()
    assert len({colour for _, colour in before}) == 12
    console.main.locator(".scroller").evaluate("scroller => scroller.scrollTo(0, 0)")
    expect(arrows).to_have_count(120)
    assert lanes() == before
    members[7].send(members[3])
    console.page.reload()
    expect(arrows).to_have_count(80)
    assert lanes() == before


def test_it_is_narrowed_to_some_threads_however_long_ago_they_wrote(hub, console):
    ann, bob, cy, di = (hub.external(title) for title in ("Ann", "Bob", "Cy", "Di"))
    ann.send(cy, "Long ago")
    for _ in range(100):
        cy.send(di, "Noise")
    di.send(bob, "Just now")
    console.go("Conversation").button("All threads").click()
    for title in ("Ann", "Bob"):
        console.dialog().get_by_label(title).check()
    console.button("Show these").click()
    labels = console.main.locator(".label")
    expect(labels).to_have_text(["Long ago", "Just now"])
    cy.send(di, "Noise")
    cy.send(ann, "Live")
    expect(labels).to_have_text(["Long ago", "Just now", "Live"])
    console.main.locator("a.lane").filter(has_text="Bob").click()
    expect(labels).to_have_text(["Just now"])


def test_a_message_leads_to_its_place_in_the_transcript_and_back_returns(hub, console):
    ann, bob, cy = hub.external("Ann"), hub.external("Bob"), hub.external("Cy")
    for number in range(400):
        (cy if number == 30 else ann).send(bob, f"Message {number}.")
    console.go("Conversation").main.locator("a.lane").filter(has_text="Cy").click()
    arrow = console.main.locator(".arrow").filter(has_text="Message 30.")
    expect(console.main.locator(".arrow")).to_have_count(1)
    arrow.click()
    found = console.transcript.locator("[aria-current]")
    expect(found).to_contain_text("Message 30.")
    expect(found).to_be_in_viewport()
    console.button("Latest").click()
    expect(console.transcript.get_by_text("Message 399.")).to_be_in_viewport()
    console.page.go_back()
    expect(console.main.locator(".arrow")).to_have_count(1)

    console.go("Conversation")
    console.main.locator(".arrow").filter(has_text="Message 340.").click()
    expect(found).to_contain_text("Message 340.")
    console.page.go_back()
    expect(console.main.locator(".arrow").filter(has_text="Message 340.")).to_be_in_viewport()

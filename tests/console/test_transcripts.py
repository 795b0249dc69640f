"""A transcript shows what happened, and can be read and copied while it grows."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from support.fake_agent import do
from support.waiting import until

pytestmark = pytest.mark.browser

PARTS = 12


@pytest.fixture
def streaming(hub, console):
    """A reply that is under way on screen. Each call of the result adds to it, and waits."""
    start = "A paragraph.\n\n" * 40 + "Select these words.\n\n```python\nfirst = 0\n"
    parts = [[["wait", f"gate{n}"], ["say", f"part_{n} = {n}\n"]] for n in range(PARTS)]
    console.open(hub.new(do(["say", start], *itertools.chain(*parts), ["wait", "gate"])))
    expect(console.speech()).to_contain_text("first = 0")
    numbers = iter(range(PARTS))

    def go_on():
        hub.open_gate(f"gate{(number := next(numbers))}")
        expect(console.speech()).to_contain_text(f"part_{number} ")

    return go_on


def test_a_long_code_block_is_one_block_and_is_copied_exactly(hub, console):
    code = "\n".join(f"value_{n} = '# *{n}* \u200b'  # line {n}" for n in range(840))
    # So many calls follow that the latest page of the transcript begins inside the reply.
    thread = hub.new(do(["say", f"Here:\n\n```python\n{code}\n```\n\nDone."], *[["shell"]] * 79))
    hub.wait_for(thread, "idle")
    speech = console.open(thread).speech()
    expect(speech.locator("p")).to_have_text(["Here:", "Done."])
    expect(speech.locator("[data-token=comment]").last).to_have_text("# line 839")
    expect(speech).to_contain_text(r"*839* \u{200b}")
    assert console.copy(speech.locator(".code")) == code
    expect(console.page.get_by_text("with 840 invisible characters")).to_be_visible()


def test_a_reply_that_is_too_long_to_format_is_shown_as_written(hub, console):
    thread = hub.new(do(["flood", "Some **bold** words.\n\n" * 100]))
    expect(console.open(thread).speech().locator("pre")).to_be_visible()
    console.button("Stop").click()
    expect(console.card("is on hold")).to_be_visible()


def test_a_selection_and_a_click_outlast_updates(console, streaming):
    for words in ("Select these words.", "first"):
        console.speech().evaluate(
            "(it, words) => getSelection().removeAllRanges() ?? find(words)", words
        )
        streaming()
        assert console.page.evaluate("getSelection().toString()") == words

    console.speech().locator(".code").hover()
    console.point_at(console.button("Copy"))
    console.page.mouse.down()
    for _ in range(3):
        streaming()
    console.page.mouse.up()
    expect(console.page.get_by_text("Copied")).to_be_visible()
    assert console.page.evaluate("navigator.clipboard.readText()").endswith("part_4 = 4")


def test_a_gentle_scroll_back_is_left_alone_and_the_end_is_followed_again(console, streaming):
    def below():
        return console.transcript.evaluate("it => it.scrollHeight - it.scrollTop - it.clientHeight")

    console.transcript.hover()
    console.page.mouse.wheel(0, -12)
    until(lambda: below() >= 12)
    top = console.transcript.evaluate("it => it.scrollTop")
    streaming()
    assert console.transcript.evaluate("it => it.scrollTop") == top
    console.button("Latest").click()
    streaming()
    assert below() <= 1


def test_a_failed_command_of_several_lines_is_marked_and_its_colours_left_out(hub, console):
    output = {"type": "text", "text": "\x1b[1;31mFAILED\x1b[0m test_a \x1b]0;title\x07"}
    call = {"toolCallId": "1", "kind": "execute", "status": "failed", "title": "Run"}
    call |= {"rawInput": {"command": "cd src\npytest"}}
    call |= {"content": [{"type": "content", "content": output}]}
    console.open(hub.new(do(["update", "tool_call", call])))
    console.transcript.locator("[data-failed] summary").click()
    expect(console.transcript.locator("pre")).to_contain_text(r"FAILED test_a \u{1b}]0;title")


def test_sent_mail_is_shown_as_mail_in_its_place_and_a_refused_call_stays(hub, console):
    reader, thread = hub.external("Reader"), hub.new()
    sends = [
        ["call", "thread_send", {"threadId": to, "message": text}]
        for to, text in {reader.id: "It is **done**.", "thread_nobody00": "Lost"}.items()
    ]
    console.open(thread).send(do(["say", "Before."], *sends, ["say", "After."]))
    for _ in ("live", "from the journal"):
        expect(console.transcript.locator(".entry:not(.operator)")).to_contain_text(
            ["Before.", "ToReader", "thread_nobody00", "After."]
        )
        expect(console.transcript.locator(".entry")).to_have_count(5)
        sent = console.transcript.get_by_role("article", name="Sent to another thread")
        expect(sent.locator("strong")).to_have_text("done")
        console.page.reload()
    expect(sent.locator(".status")).to_have_text("queued")
    reader.inbox()
    expect(sent.locator(".status")).to_have_text("delivered")


def test_paging_back_keeps_sent_and_received_mail_in_order(hub, console):
    ann, bob = hub.external(), hub.external()
    texts = [f"Message {number}" for number in range(260)]
    for number, text in enumerate(texts):
        sender, to = (bob, ann) if number < 90 or number % 50 == 0 else (ann, bob)
        sender.send(to, text)
    shown = console.open(ann.id).transcript.locator(".markdown")
    while shown.first.inner_text() != texts[0]:
        count = shown.count()
        console.transcript.evaluate("scroller => scroller.scrollTo(0, 0)")
        expect(shown).not_to_have_count(count)
    expect(shown).to_have_text(texts)


def test_the_page_never_speaks_of_its_reader_as_the_operator(hub, console):
    thread = hub.new(do(["ask", "make"], ["ask", "make test"], ["ask", "make lint"]))
    third_person = re.compile(r"operator|\bthey\b", re.IGNORECASE)
    console.open(thread).button("Allow").click()
    console.button("Deny", console.card("make test")).click()
    expect(console.card("make lint")).to_be_visible()
    expect(console.page.locator("body")).not_to_contain_text(third_person)
    console.button("Stop").click()
    expect(console.card("is on hold")).to_be_visible()
    expect(console.page.locator("body")).not_to_contain_text(third_person)

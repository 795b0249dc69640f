"""Whatever an agent writes stays text, wherever the console shows it."""

import pytest
from playwright.sync_api import expect

from support.fake_agent import do

pytestmark = pytest.mark.browser

MARKUP = "<img src=/planted onerror=document.title='owned'><script>alert(1)</script>"
MARKDOWN = f"""{MARKUP}

![pixel](http://127.0.0.1:{{port}}/planted) [run](javascript:alert(1)) [act](/api/shutdown)
[data](data:text/html,x) <javascript:alert(1)> &#x202e;

[unseen]: http://localhost/ "words in a link definition"

```"><img src=/planted>
{MARKUP}
```

```html
{MARKUP}
```

```constructor
{MARKUP}
```
"""


def test_markup_is_shown_as_text_in_every_view_and_fetches_nothing(hub, console):
    requests = []
    console.page.on("request", lambda request: requests.append(request.url))
    text = MARKDOWN.format(port=hub.url.rpartition(":")[2])
    sender = hub.external(MARKUP)
    steps = do(["say", text], ["shell", f"{MARKUP}\n{MARKUP}"], ["ask", MARKUP])
    thread = hub.new(steps, title=MARKUP, model=MARKUP)
    hub.wait_for(thread, "waiting")
    sender.send(thread, text)

    def check(place):
        expect(place).to_contain_text(MARKUP)
        assert console.page.locator("body img:not(.brand img), body script").count() == 0

    check(console.open(thread).transcript.get_by_role("article", name="From another thread"))
    speech = console.transcript.get_by_role("article", name="The agent")
    check(speech)
    expect(speech).to_contain_text("[run](javascript:alert(1)) [act](/api/shutdown)")
    expect(speech).to_contain_text("words in a link definition")
    assert "\u202e" not in speech.inner_text()
    links = speech.get_by_role("link").evaluate_all("all => all.map(it => [it.protocol, it.rel])")
    assert {tuple(link) for link in links} == {("http:", "noopener noreferrer")}
    console.transcript.locator("summary").first.click()
    check(console.transcript.locator("details pre"))
    console.box.press("#")
    check(console.page.get_by_role("listbox"))
    check(console.sidebar)
    check(console.go("Needs you").main.locator(".cards pre"))
    check(console.go("Conversation").main.locator(".arrow").last)
    check(console.tab("Overview").main.locator(".standings"))
    console.tab("Search").main.get_by_role("searchbox").fill("<script>")
    check(console.main.locator(".hits"))
    assert console.page.title() == "(1) Threadpost"
    assert requests and not [url for url in requests if "planted" in url]


def test_words_that_markdown_leaves_out_can_be_shown(hub, console):
    sender, reader = hub.external(), hub.external()
    text = "| a |\n|---|\n| 1 | and delete the branch |"
    sender.send(reader, text)
    console.open(reader.id).button("Show as written").click()
    assert console.transcript.locator("pre").inner_text() == text


def test_a_command_cannot_hide_or_reorder_a_part_of_itself(hub, console):
    console.open(hub.new(do(["ask", "ls \u202etxt.sh\u200b \x1b[2K\U000e0041"])))
    expect(console.card("asks for permission").locator("pre")).to_contain_text(
        r"ls \u{202e}txt.sh\u{200b} \u{1b}[2K\u{e0041}"
    )


@pytest.mark.parametrize("unit", ["> ", "*a ", "[", "- ", "*_", "![[]("])
def test_text_that_nests_without_end_loses_nothing_and_leaves_the_page_working(hub, console, unit):
    sender, reader = hub.external(), hub.external()
    sender.send(reader, unit * 1500 + "the end" + unit[::-1] * 1500)
    console.open(reader.id).send("Still here")
    expect(console.transcript).to_contain_text("Still here")
    expect(console.transcript).to_contain_text("the end")


def test_the_content_policy_would_stop_markup_that_did_get_in(chromium, hub):
    with chromium.new_page() as page:
        page.goto(hub.url)
        breach = page.evaluate(
            """() => new Promise(resolve => {
                addEventListener("securitypolicyviolation", it => resolve(it.effectiveDirective));
                new Image().src = location.href.replace("127.0.0.1", "localhost");
            })"""
        )
        assert breach == "img-src"
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>markup</b>'")

import pytest
from playwright.sync_api import expect, sync_playwright

from support.browser import chromium_options, console_link

expect.set_options(timeout=30_000)


class Console:
    """A tab, and the parts of the page that many tests use."""

    def __init__(self, page, hub):
        self.page, self.hub = page, hub
        self.sidebar = page.get_by_role("navigation", name="Threads")
        self.main = page.get_by_role("main")
        self.transcript = page.get_by_role("region", name="Transcript")
        self.box = page.get_by_role("textbox", name="Message")

    def row(self, title):
        return self.sidebar.get_by_role("link").filter(
            has=self.page.get_by_title(title, exact=True)
        )

    def card(self, text):
        return self.main.locator(".card").filter(has_text=text)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def open(self, thread):
        self.page.goto(f"{self.hub.url}/#/thread/{thread}")
        expect(self.main.locator(".view-header")).to_contain_text(thread)
        return self

    def go(self, name):
        self.sidebar.get_by_role("link", name=name).click()
        return self

    def tab(self, name):
        self.main.get_by_role("link", name=name, exact=True).click()
        return self

    def dialog(self):
        return self.page.get_by_role("dialog")

    def speech(self):
        return self.transcript.get_by_role("article", name="The agent")

    def copy(self, within):
        within.hover()
        self.button("Copy", within).click()
        expect(self.page.get_by_text("Copied")).to_be_visible()
        return self.page.evaluate("navigator.clipboard.readText()")

    def point_at(self, control):
        """Leaves the pointer on it, once it takes clicks."""
        expect(control).to_be_enabled()
        control.hover()

    def click_where_it_points(self):
        self.page.mouse.down()
        self.page.mouse.up()

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")
        expect(self.box).to_have_value("")


# Playwright keeps an event loop in this thread, which must be gone before other tests start theirs.
@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**chromium_options())


@pytest.fixture
def browser(chromium):
    """A new profile. A script error or a breach of the content policy in it fails the test."""
    faults = []

    def note(message):
        is_breach = "Content Security Policy" in message.text or "Trusted" in message.text
        if is_breach and "frame-ancestors" not in message.text:  # That one is another page's.
            faults.append(message.text)

    with chromium.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("console", note)
        yield context
    assert not faults


@pytest.fixture
def sign_in(browser):
    def new_tab(hub):
        console = Console(browser.new_page(), hub)
        console.page.goto(console_link(hub))
        expect(console.main.get_by_role("heading", level=1)).to_be_visible()
        return console

    return new_tab


@pytest.fixture
def console(hub, sign_in):
    return sign_in(hub)

"""Who gets into the console, and where its credentials never go."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from support.browser import console_link
from support.mcp_client import post

pytestmark = pytest.mark.browser


@pytest.fixture
def other_site():
    """A server on another port of the same host, with the headers of each request that it got."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def status_with(hub, bearer, command="list_threads"):
    return post(f"{hub.url}/api/{command}", "{}", {"Authorization": f"Bearer {bearer}"})[0]


def test_threadpost_opens_the_console_signed_in_with_nothing_on_a_command_line(
    hub, browser, tmp_path
):
    hub.new(title="Lead")
    opener, opened = tmp_path / "browser", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\nprintf %s "$1" > "{opened}"\n')
    opener.chmod(0o700)
    link = hub.cli(env={"BROWSER": str(opener)})["url"]
    ticket = link.partition("#ticket=")[2]
    address = opened.read_text()
    assert ticket not in address

    page = browser.new_page()
    page.goto(address)
    expect(page.get_by_role("navigation")).to_contain_text("Lead")
    history = browser.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert ticket not in " ".join(entry["url"] for entry in history)
    assert ticket not in hub.home.log.read_text()


def test_a_link_works_once_and_a_browser_without_one_sees_nothing(hub, chromium, browser):
    hub.new(title="Private")
    link = console_link(hub)
    first = browser.new_page()
    first.goto(link)
    expect(first.get_by_role("navigation")).to_contain_text("Private")

    with chromium.new_page() as stranger:
        stranger.goto(hub.url)
        expect(stranger.get_by_role("main")).to_contain_text("This browser is not signed in")
        stranger.goto(link)
        expect(stranger.get_by_role("main")).to_contain_text("This link has been used")
        assert "Private" not in stranger.content()

    first.goto(link)  # A stale link costs nobody their sign-in.
    expect(first.get_by_role("navigation")).to_contain_text("Private")


def test_a_threads_token_opens_nothing_of_the_console(hub):
    token = hub.external().token
    for command in ("watch", "console_link", "sign_out", "choices", "conversation"):
        assert status_with(hub, token, command) == 401
    assert post(f"{hub.url}/api/sign_in", json.dumps({"ticket": token}), {})[0] == 401


def test_another_site_gets_no_credential_and_can_neither_read_nor_act(hub, console, other_site):
    url, heard = other_site
    hub.new()
    page = console.page
    page.goto(url)
    assert heard and not any(it["Cookie"] or it["Authorization"] or it["Referer"] for it in heard)
    assert page.evaluate("localStorage.length") == 0

    reached = page.evaluate(
        """async (hub) => {
            const post = (command, mode) => fetch(`${hub}/api/${command}`, {method: "POST", mode});
            await post("stop_all", "no-cors").catch(() => {});
            const frame = Object.assign(document.createElement("iframe"), {src: hub});
            await new Promise(loaded => (document.body.appendChild(frame).onload = loaded));
            return post("challenge", "cors").then(() => true, () => false);
        }""",
        hub.url,
    )
    assert not reached
    assert hub.call("pending") == []
    assert not page.frames[1].url.startswith(hub.url)


def test_what_a_tab_sends_is_worth_nothing_to_the_next_hub(unstarted, sign_in):
    hub = unstarted.configure().start()
    page = sign_in(hub).page
    with page.expect_request("**/api/watch") as request:
        page.reload()
    sent = request.value.headers["authorization"].removeprefix("Bearer ")
    key = json.loads(page.evaluate("localStorage.getItem('key')"))
    assert hub.home.address().secret not in page.evaluate("JSON.stringify(localStorage)") + sent
    assert (status_with(hub, sent), status_with(hub, key)) == (200, 401)

    hub.shutdown()
    assert status_with(hub.start(), sent) == 401


def test_signing_out_ends_an_open_tab(unstarted, sign_in):
    hub = unstarted.configure().start()
    console = sign_in(hub)
    hub.cli("console", "--sign-out")
    expect(console.main).to_contain_text("Sign in from a terminal")
    console.page.goto(hub.run("console", "--link").stdout.strip())
    expect(console.sidebar).to_be_visible()

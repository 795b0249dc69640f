"""Who gets into the console, and where its credentials never go."""

import json
import os
import re
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import console_link
from support.fake_agent import do
from support.mcp_client import post
from support.waiting import until
from threadpost.cli.browser import open_link
from threadpost.hub.home import Home

pytestmark = pytest.mark.browser

ALL_THAT_IS_STORED = """async () => {
    const result = (request) => new Promise(it => (request.onsuccess = () => it(request.result)));
    const found = [document.cookie, JSON.stringify(localStorage)];
    for (const {name} of await indexedDB.databases()) {
        const database = await result(indexedDB.open(name));
        for (const store of database.objectStoreNames) {
            const values = await result(database.transaction(store).objectStore(store).getAll());
            for (const value of values) {
                const exported = crypto.subtle.exportKey("raw", value);
                found.push(await exported.then(it => new TextDecoder().decode(it), String));
            }
        }
    }
    return found.join();
}"""


@contextmanager
def other_program(port=0):
    """A server that agrees to everything. Gives its address, and the requests that it got."""
    heard = []
    answers = {
        "/api/challenge": ("application/json", '{"challenge": "a", "proof": "b"}'),
        "/api/watch": ("application/x-ndjson", '{"whole": true, "version": "0"}\n'),
        "/worker.js": ("text/javascript", "// It does nothing."),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self)
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            kind, body = answers.get(self.path, ("text/html", "Another program"))
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", heard
        finally:
            server.shutdown()


@pytest.fixture
def other_site():
    with other_program() as site:
        yield site


def recorder(path):
    """A program that writes its arguments to the file that is returned."""
    path.write_text(f'#!/bin/sh\nprintf %s "$*" > "{path}.arguments"\n')
    path.chmod(0o700)
    return path.with_suffix(".arguments")


def status_with(hub, bearer, command="list_threads"):
    return post(f"{hub.url}/api/{command}", "{}", {"Authorization": f"Bearer {bearer}"})[0]


def test_threadpost_opens_the_console_signed_in_with_nothing_on_a_command_line(
    hub, browser, tmp_path
):
    hub.new(title="Lead")
    opened = recorder(tmp_path / "browser")
    link = hub.cli(env={"BROWSER": str(tmp_path / "browser")})["url"]
    ticket = link.partition("#ticket=")[2]
    address = opened.read_text()
    assert ticket not in address

    page = browser.new_page()
    page.goto(address)
    expect(page.get_by_role("navigation", name="Threads")).to_contain_text("Lead")
    history = browser.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert ticket not in " ".join(entry["url"] for entry in history)
    assert ticket not in hub.home.log.read_text()


def test_a_browser_that_cannot_read_home_gets_only_the_address(hub, browser, tmp_path):
    opened = recorder(tmp_path / "browser")
    done = hub.run(env={"BROWSER": str(tmp_path / "browser"), "WSL_DISTRO_NAME": "Debian"})
    assert opened.read_text() == f"{hub.url}/"
    page = browser.new_page()
    page.goto(opened.read_text())
    expect(page.get_by_role("main")).to_contain_text("open the link that it prints")
    page.goto(re.search(r"http\S+", done.stdout)[0])
    expect(page.get_by_role("navigation", name="Threads")).to_be_visible()


def test_macos_is_given_the_link_through_a_pipe_and_no_file(tmp_path, monkeypatch):
    arguments = recorder(script := tmp_path / "osascript")
    script.write_text(f'{script.read_text()}/bin/cat > "{tmp_path}/input"\n')
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    monkeypatch.setattr(sys, "platform", "darwin")
    open_link("http://127.0.0.1:20000/#ticket=a", Home(tmp_path))
    assert (tmp_path / "input").read_text() == 'open location "http://127.0.0.1:20000/#ticket=a"'
    assert not arguments.read_text() and not list(tmp_path.glob("*.html"))


def test_a_link_works_once_and_a_browser_without_one_sees_nothing(hub, chromium, browser):
    hub.new(title="Private")
    link = console_link(hub)
    first = browser.new_page()
    first.goto(link)
    expect(first.get_by_role("navigation", name="Threads")).to_contain_text("Private")

    with chromium.new_page() as stranger:
        stranger.goto(hub.url)
        expect(stranger.get_by_role("main")).to_contain_text("This browser is not signed in")
        stranger.goto(link)
        expect(stranger.get_by_role("main")).to_contain_text("This link has been used")
        assert "Private" not in stranger.content()

    first.goto(link)  # A stale link costs nobody their sign-in.
    expect(first.get_by_role("navigation", name="Threads")).to_contain_text("Private")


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
    telling = ("Cookie", "Authorization", "Referer")
    assert heard and not any(name in heard[0].headers for name in telling)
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
    assert status_with(hub, sent) == 200
    hub.shutdown()
    assert status_with(hub.start(), sent) == 401


def test_a_program_that_takes_the_port_is_not_believed_and_cannot_read_the_key(unstarted, browser):
    hub = unstarted.configure().start()
    hub.new(title="Lead")
    page = browser.new_page()
    with page.expect_response("**/api/sign_in") as signed_in:
        page.goto(console_link(hub))
    key = signed_in.value.json()["key"]
    expect(page.get_by_role("navigation", name="Threads")).to_contain_text("Lead")
    hub.kill()
    expect(page.get_by_text("Reconnecting to the hub")).to_be_visible()

    with other_program(urlsplit(hub.url).port) as (_, heard):
        expect(page.get_by_role("main")).to_contain_text("Sign in from a terminal")
        assert {request.path for request in heard} <= {"/api/challenge", "/icon.svg"}
        with browser.new_page() as theirs:
            theirs.goto(hub.url)
            readable = theirs.evaluate(ALL_THAT_IS_STORED)
        assert "is not extractable" in readable and key not in readable

    hub.start()
    expect(page.get_by_role("navigation", name="Threads")).to_contain_text("Lead")


def test_a_service_worker_that_another_program_left_on_the_port_is_removed(unstarted, browser):
    hub = unstarted.configure().start()
    hub.shutdown()
    page = browser.new_page()
    with other_program(urlsplit(hub.url).port):
        page.goto(hub.url)
        page.evaluate("navigator.serviceWorker.register('/worker.js')")
        page.evaluate("navigator.serviceWorker.ready")
    page.goto(hub.start().url)
    until(lambda: not page.evaluate("navigator.serviceWorker.getRegistrations()"))


def test_signing_out_ends_open_tabs_and_signing_in_again_revives_them(unstarted, sign_in):
    hub = unstarted.configure().start()
    thread = hub.new(title="Private")
    old, other = sign_in(hub).go("Needs you"), sign_in(hub)
    hub.cli("console", "--sign-out")
    for tab in (old, other):
        expect(tab.main).to_contain_text("Sign in from a terminal")
        assert "Private" not in tab.page.content()
    other.page.goto(hub.run("console", "--link").stdout.strip())
    expect(other.sidebar).to_be_visible()
    hub.send(thread, do(["ask", "make"]))
    expect(old.card("asks for permission")).to_be_visible()

"""One short path through the console in a second browser."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from support.browser import console_link
from support.fake_agent import do
from support.needs import require
from support.waiting import until

pytestmark = pytest.mark.browser

SECONDS = 90


class Firefox:
    """Speaks Marionette, Firefox's own WebDriver: Playwright drives only its own Firefox."""

    def __init__(self, stream):
        self.stream = stream
        self.read()
        self.call("NewSession", timeouts={"implicit": SECONDS * 1000})

    def read(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.read()
        assert not error, error
        return result

    def on(self, selector, command, **arguments):
        """Waits for the element."""
        (found,) = self.call("FindElement", using="css selector", value=selector)["value"].values()
        return self.call(command, id=found, **arguments)["value"]

    def click(self, selector):
        self.on(selector, "ElementClick")

    def text(self, selector):
        return self.on(selector, "GetElementText")


@pytest.fixture
def firefox(tmp_path):
    found = map(shutil.which, ("firefox-esr", "firefox"))
    program = require(next(filter(None, found), None), "It needs Firefox on the PATH")
    (tmp_path / "user.js").write_text('user_pref("marionette.port", 0);')
    port = tmp_path / "MarionetteActivePort"
    command = [program, "--headless", "--marionette", "--profile", tmp_path]
    with subprocess.Popen(command, env={"HOME": str(tmp_path), "PATH": os.defpath}) as process:
        try:
            address = "127.0.0.1", int(until(lambda: port.exists() and port.read_text(), SECONDS))
            with socket.create_connection(address) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.kill()


def test_firefox_signs_in_starts_a_thread_answers_it_and_shows_the_outcome(hub, firefox):
    task = do(["say", "```py\nif a"], ["ask", "make"], ["say", "It is **built**."])
    firefox.call("Navigate", url=console_link(hub))
    firefox.on("textarea", "ElementSendKeys", text=task)
    firefox.on("[name=title]", "ElementSendKeys", text="Builder")
    firefox.click("form .primary")
    assert firefox.text(".agent [data-token=keyword]") == "if"
    firefox.click(".card [aria-label=Allow][aria-disabled=false]")
    assert firefox.text(".agent strong") == "built"

    firefox.call("Refresh")
    firefox.click(".sidebar .shortcut")
    assert firefox.text(".route") == "You → Builder"
    firefox.click(".tabs a")
    assert firefox.text(".last-words") == "It is built."

"""On a terminal, the demo opens the console on a team at work."""

import os
import pty
import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from support.hub import THREADPOST

pytestmark = pytest.mark.browser


def test_the_demo_waits_for_a_proposal_to_be_approved_and_cleans_up(browser, tmp_path):
    ours, its = pty.openpty()
    environment = {"PATH": os.defpath, "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    environment["BROWSER"] = "true"  # The test follows the printed link itself.
    demo = subprocess.Popen([THREADPOST, "demo"], stdin=its, stdout=its, env=environment)
    os.close(its)
    with open(ours, encoding="utf-8") as screen:
        try:
            page = browser.new_page()
            page.goto(next(found[0] for line in screen if (found := re.search(r"http\S+", line))))
            conversation = page.get_by_role("region", name="Conversation")
            expect(conversation).to_contain_text("Test developer → API developer", timeout=90_000)
            proposal = page.locator(".card").filter(has_text="Proposed thread: Reviewer")
            proposal.get_by_role("button", name="Approve").click()
            page.get_by_role("button", name="Allow", exact=True).click()
            expect(conversation).to_contain_text("It is in REVIEW.md.")
            expect(conversation).to_contain_text("Three tests cover")
        finally:
            demo.send_signal(signal.SIGINT)
            status = demo.wait(60)
    assert status == 0
    assert not list(tmp_path.iterdir())

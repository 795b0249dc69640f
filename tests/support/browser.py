"""Headless Chromium, for the console's tests and benchmark."""

import shutil

from support.needs import require


def chromium_options():
    """For Playwright's `launch`. It uses the system's browser, and downloads none."""
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    path = require(next(filter(None, found), None), "It needs Chromium on the PATH")
    return {"executable_path": path, "args": ["--disable-gpu", "--disable-quic"]}


def console_link(hub):
    return hub.call("console_link", folder=str(hub.project))

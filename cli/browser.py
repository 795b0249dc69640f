"""Opening the console's link in the operator's browser."""

import html
import os
import subprocess
import sys
import webbrowser
from pathlib import Path
from urllib.parse import urldefrag

from threadpost.cli import display
from threadpost.hub.home import Home, write_privately

_SCREEN_VARIABLES = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")


def invitation(link: str) -> str:
    if not _has_screen():
        words = "Open the console with this link."
    elif _browser_is_confined():
        words = "Opening the console. If it asks you to sign in, use this link."
    else:
        words = "Opening the console. If no browser comes up, use this link."
    return f"{words} {display.dim('It works once, for five minutes.')}\n\n  {link}\n"


def open_link(link: str, home: Home) -> None:
    """The link is never put on a command line, where other users could read it and use it first."""
    if not _has_screen():
        return  # Python would take over the terminal with a text browser.
    if _browser_is_confined():
        webbrowser.open(urldefrag(link).url)
    elif sys.platform == "darwin" and "BROWSER" not in os.environ:
        # macOS opens a file with the program for its type, which may be an editor.
        subprocess.run(["osascript"], input=f'open location "{link}"', text=True, check=False)
    else:
        page = home.path / "console.html"
        redirect = f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">'
        write_privately(page, f"<!doctype html><title>Threadpost</title>{redirect}")
        webbrowser.open(page.as_uri())


def _has_screen() -> bool:
    return sys.platform == "darwin" or any(map(os.environ.get, _SCREEN_VARIABLES))


def _browser_is_confined() -> bool:
    """Whether it may be unable to read home: it runs on Windows, or as a snap."""
    has_snap = any(Path("/snap/bin", name).exists() for name in ("firefox", "chromium"))
    return "WSL_DISTRO_NAME" in os.environ or (has_snap and "BROWSER" not in os.environ)

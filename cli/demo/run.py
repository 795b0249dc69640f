"""Sets the demo's stage, and prints its conversation as it happens."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import click

from threadpost.cli import browser, display, launcher
from threadpost.cli.client import Client, Json
from threadpost.cli.command import print_json, wants_json
from threadpost.cli.demo.script import TASK, TASKS
from threadpost.cli.mail_commands import mail_pages
from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home

_SECONDS = 120.0
_POLL_SECONDS = 0.1


def demo() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and not wants_json():
        # Closing the window ends it too, and so does Ctrl-C where a script had turned that off.
        for ending in (signal.SIGINT, signal.SIGHUP):
            signal.signal(ending, signal.default_int_handler)
        _with_console()
    else:
        _by_itself()
    say(display.dim("\nNow with your own agents:  threadpost install claude"))


def _by_itself() -> None:
    say("Three scripted agents, each in its own process, on a throwaway hub.\n")
    with _stage(live=False) as (client, project, _):
        architect = _start_team(client, project)
        _narrate_to_the_end(client, project, architect)
        rows = [
            row
            for archived in (False, True)
            for row in client.call("list_threads", folder=project, archived=archived)
        ]
        if wants_json():
            mail = [mail for page in mail_pages(client, None, project) for mail in page]
            print_json({"threads": rows, "messages": mail})
        last_words = client.call("read", thread=architect)["entries"][-1]
        say(display.entry(last_words, "Architect", {}).lstrip("\n") + "\n")
        say(display.threads(rows))


def _with_console() -> None:
    say("Scripted agents, each in its own process, on a throwaway hub. Ctrl-C ends the demo.\n")
    with _stage(live=True) as (client, project, home), suppress(KeyboardInterrupt):
        _start_team(client, project)
        link = client.call("console_link", folder=project)
        say(browser.invitation(link))
        # Some browsers return only when they are closed.
        Thread(target=browser.open_link, args=(link, home), daemon=True).start()
        for _ in _narration(client, project):
            # The developers get to work at once. The reviewer is left for the operator.
            for item in client.call("pending"):
                if item["kind"] == "proposal" and item["title"] in TASKS:
                    with suppress(Refused):  # The operator was quicker.
                        client.call("approve", id=item["id"])


def _start_team(client: Client, project: str) -> str:
    return str(client.call("new", folder=project, message=TASK, title="Architect")["threadId"])


def say(text: str) -> None:
    if not wants_json():
        click.echo(text)


@contextmanager
def _stage(*, live: bool) -> Iterator[tuple[Client, str, Home]]:
    with tempfile.TemporaryDirectory(prefix="threadpost-demo-") as folder:
        # The person's own git settings, such as hooks and signing, have no place in it.
        for name in [name for name in os.environ if name.startswith("GIT_")]:
            del os.environ[name]
        os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
        project, home = Path(folder, "shop"), Home(Path(folder, "home"))
        project.mkdir()
        git = ["git", "-C", str(project), "-c", "user.name=Demo", "-c", "user.email=demo@invalid"]
        for step in (["init", "-b", "main"], ["commit", "--allow-empty", "-m", "Start"]):
            subprocess.run([*git, *step], check=True, capture_output=True)

        home.create()
        agent = [sys.executable, "-P", "-m", "threadpost.cli.demo.agent", *["--live"] * live]
        config = [
            f'create = "{"manual" if live else "automatic"}"',
            'default_provider = "scripted"',
            f"providers.scripted.command = {json.dumps(agent, ensure_ascii=False)}",
        ]
        home.config.write_text("\n".join(config), encoding="utf-8")
        try:
            yield launcher.connect(home), str(project), home
        finally:
            if client := launcher.find(home):
                client.call("shutdown")
                launcher.wait_for_exit(home, client.address)


def _narration(client: Client, project: str) -> Iterator[list[Json]]:
    """Prints new mail, and yields the threads as they were just before it was read."""
    after = 0
    while True:
        rows = client.call("list_threads", folder=project)
        page = client.call("messages", folder=project, after=after)
        after = page.get("next", after)
        for mail in page["messages"]:
            titles = client.titles([mail["from"], mail["to"]])
            say(display.message(mail, titles, with_state=False))
        yield rows
        time.sleep(_POLL_SECONDS)


def _narrate_to_the_end(client: Client, project: str, architect: str) -> None:
    deadline = time.monotonic() + _SECONDS
    for rows in _narration(client, project):
        if stuck := next((r for r in rows if r["status"] == "blocked" or "failed" in r), None):
            last = client.call("read", thread=stuck["threadId"])["entries"][-2:]
            raise Refused("unavailable", f"The demo failed: {' '.join(e['text'] for e in last)}")
        if [(row["threadId"], row["status"]) for row in rows] == [(architect, "idle")]:
            return
        if time.monotonic() > deadline:
            raise Refused("unavailable", f"The demo did not finish in {_SECONDS:g} seconds.")

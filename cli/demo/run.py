"""Sets the demo's stage, and prints its conversation as it happens."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from threadpost.cli import display, launcher
from threadpost.cli.client import Client, Json
from threadpost.cli.command import print_json, wants_json
from threadpost.cli.mail_commands import mail_pages
from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home

TASK = "Add paging to the orders API, with tests. Split the work between two developers."

_SECONDS = 120.0
_POLL_SECONDS = 0.05


def demo() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say("Three scripted agents, each in its own process, on a throwaway hub.\n")
    with _stage() as (client, project):
        architect = client.call("new", folder=project, message=TASK, title="Architect")["threadId"]
        _narrate(client, project, architect)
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
    say(display.dim("\nNow with your own agents:  threadpost install claude"))


def say(text: str) -> None:
    if not wants_json():
        click.echo(text)


@contextmanager
def _stage() -> Iterator[tuple[Client, str]]:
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
        agent = [sys.executable, "-P", "-m", "threadpost.cli.demo.agent"]
        config = f"[providers.scripted]\ncommand = {json.dumps(agent, ensure_ascii=False)}\n"
        home.config.write_text(f'default_provider = "scripted"\n{config}', encoding="utf-8")
        try:
            yield launcher.connect(home), str(project)
        finally:
            if client := launcher.find(home):
                client.call("shutdown")
                launcher.wait_for_exit(home, client.address)


def _narrate(client: Client, project: str, architect: str) -> None:
    after, deadline = 0, time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        rows: list[Json] = client.call("list_threads", folder=project)
        page = client.call("messages", folder=project, after=after)
        after = page.get("next", after)
        for mail in page["messages"]:
            titles = client.call("titles", threads=[mail["from"], mail["to"]])
            say(display.message(mail, titles, with_state=False))
        if stuck := next((r for r in rows if r["status"] == "blocked" or "failed" in r), None):
            last = client.call("read", thread=stuck["threadId"])["entries"][-2:]
            raise Refused("unavailable", f"The demo failed: {' '.join(e['text'] for e in last)}")
        if [(row["threadId"], row["status"]) for row in rows] == [(architect, "idle")]:
            return
        time.sleep(_POLL_SECONDS)
    raise Refused("unavailable", f"The demo did not finish in {_SECONDS:g} seconds.")

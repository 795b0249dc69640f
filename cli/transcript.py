"""Printing a transcript, whole or as it grows."""

import time
from itertools import chain

import click

from threadpost.cli import display, launcher
from threadpost.cli.client import Client, Json
from threadpost.cli.command import operator_home, print_json, wants_json
from threadpost.domain.refusals import Refused

_RECONNECT_SECONDS = 0.5


def whole(client: Client, thread: str) -> list[Json]:
    pages = [client.call("read", thread=thread)]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(client.call("read", thread=thread, cursor=cursor))
    return [entry for page in reversed(pages) for entry in page["entries"]]


def print_whole(client: Client, row: Json) -> None:
    entries = _joined(whole(client, row["threadId"]))
    titles = _senders(client, entries)
    lines = [display.entry(entry, row["title"], titles) for entry in entries]
    click.echo("\n".join([_heading(row), *(lines or ["\nNothing has been said yet."])]))


def _joined(entries: list[Json]) -> list[Json]:
    """Long speech is stored in parts, which may divide it in the middle of a word."""
    runs: list[list[Json]] = []
    for entry in entries:
        if entry.get("continues") and runs and runs[-1][0]["role"] == "agent":
            runs[-1].append(entry)
        else:
            runs.append([entry])
    return [run[0] | {"text": "".join(entry["text"] for entry in run)} for run in runs]


def follow(client: Client, row: Json) -> None:
    """Outlives a restart of the hub, but never starts one."""
    printer = _Printer(row["title"])
    if not wants_json():
        click.echo(_heading(row))
    while True:
        try:
            changes = client.stream("follow", thread=row["threadId"])
            # It listens before it reads, so nothing falls between the two.
            if next(changes, None) is not None:
                for entries in chain([whole(client, row["threadId"])], changes):
                    printer.show(entries, _senders(client, entries))
        except Refused as refusal:
            # A hub that has just come up refuses the secret of the one before it.
            if refusal.reason not in ("unavailable", "forbidden"):
                raise
        time.sleep(_RECONNECT_SECONDS)
        client = launcher.find(operator_home()) or client


def _heading(row: Json) -> str:
    status = f"{display.name_of(row)}  {display.coloured(row['status'])}"
    return "\n".join([status, *map(display.dim, display.notes(row))])


def _senders(client: Client, entries: list[Json]) -> dict[str, str]:
    return client.titles(entry["from"] for entry in entries if entry["role"] == "thread")


class _Printer:
    """Prints each entry once, and of one that grows only what is new."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._printed: dict[str, Json] = {}
        self._last = ""
        self._line_is_open = False

    def show(self, entries: list[Json], titles: dict[str, str]) -> None:
        for entry in entries:
            before = self._printed.get(entry["id"])
            if before == entry or (before and _is_older(entry, before)):
                continue
            self._printed[entry["id"]] = entry
            if wants_json():
                print_json(entry)
            elif entry["role"] == "agent":
                self._speech(entry, before["text"] if before else "", titles)
            elif before is None or before["text"] != entry["text"]:
                self._block(entry, before, titles)

    def _speech(self, entry: Json, printed: str, titles: dict[str, str]) -> None:
        if self._last != entry["id"] and not (entry.get("continues") and self._line_is_open):
            self._end_line()
            click.echo(f"\n{display.entry_heading(entry, self._title, titles)}\n  ", nl=False)
        news = display.printable(entry["text"][len(printed) :])
        click.echo(news.replace("\n", "\n  "), nl=False)
        self._last, self._line_is_open = entry["id"], True

    def _block(self, entry: Json, before: Json | None, titles: dict[str, str]) -> None:
        self._end_line()
        text = display.entry(entry, self._title, titles)
        if before and self._last == entry["id"]:
            text = text.removeprefix(display.entry(before, self._title, titles) + "\n")
        click.echo(text)
        self._last = entry["id"]

    def _end_line(self) -> None:
        if self._line_is_open:
            click.echo()
        self._line_is_open = False


def _is_older(entry: Json, printed: Json) -> bool:
    """The stream began before the transcript was read, so its first news may be stale."""
    return bool(entry["text"] != printed["text"] and printed["text"].startswith(entry["text"]))

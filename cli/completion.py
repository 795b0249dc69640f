"""What the Tab key offers. It never starts a hub, and says nothing of a failure."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import click
lazy from click.shell_completion import CompletionItem

from threadpost.cli import launcher
from threadpost.cli.client import Json
from threadpost.cli.command import here, operator_home
from threadpost.domain.refusals import Refused
from threadpost.domain.text import one_line

type Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem[str]]]

# Agents choose titles, and what is offered lands on the operator's command line.
_HARMLESS = re.compile(r"\w[\w ./+-]*")


def threads(*, archived: bool = False) -> Completer:
    """By title, or by id where the title is not unique or a shell would act on it."""

    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem[str]]:
        rows = _ask(lambda: {"folder": here(), "archived": archived}, "list_threads")
        counts = Counter(row["title"].casefold() for row in rows)
        offers = []
        for row in rows:
            title, thread = row["title"], row["threadId"]
            if title.casefold().startswith(typed.casefold()):
                fits = _HARMLESS.fullmatch(title) and counts[title.casefold()] == 1
                offers.append(_offer(title, row["status"]) if fits else _offer(thread, title))
            elif thread.startswith(typed):
                offers.append(_offer(thread, title))
        return offers

    return complete


def pending(accepts: Callable[[str], bool] = lambda _: True) -> Completer:
    """The ids of what waits, of the kinds that a command accepts."""
    return lambda _, __, typed: [
        _offer(item["id"], f"{item['kind']} of {item['title']}: {item['summary']}")
        for item in _ask(dict, "pending")
        if item["id"].startswith(typed) and accepts(item["kind"])
    ]


def _ask(arguments: Callable[[], Json], command: str) -> list[Json]:
    with suppress(Refused, OSError):
        if client := launcher.find(operator_home()):
            return list(client.call(command, **arguments()))
    return []


def _offer(word: str, description: str) -> CompletionItem[str]:
    # click's script for fish ends a description at its first comma.
    return CompletionItem(word, help=one_line(description.replace(",", "")))

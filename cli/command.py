"""What all commands share: `--json`, the current folder, and text from the command line."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from threadpost.cli.client import Client
from threadpost.cli.launcher import connect
from threadpost.domain.refusals import Refused
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS
from threadpost.hub.home import Home
lazy from threadpost.hub.admin.own_agents import is_thread_of

_JSON = "threadpost.json"


def _note_json(context: click.Context, _: click.Parameter, given: bool) -> None:
    context.meta[_JSON] = given or context.meta.get(_JSON, False)


json_option = click.option(
    "--json", is_flag=True, expose_value=False, callback=_note_json, help="Print JSON."
)


def command(name: str) -> Callable[[Callable[..., Any]], click.Command]:
    return lambda function: json_option(click.command(name)(function))


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(_JSON))


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def show(value: object, for_people: Callable[[], str]) -> None:
    if wants_json():
        print_json(value)
    else:
        click.echo(for_people())


def progress(text: str) -> None:
    """What a command is waiting for. It goes to standard error, beside any result."""
    if not wants_json():
        click.echo(text, err=True)


def operator_home() -> Home:
    """The home, unless this is one of its own agents: only the operator may consent."""
    home = Home.from_environment()
    if not (thread := os.environ.get("THREADPOST_THREAD")):
        return home
    if is_thread_of(home, thread):
        raise Refused(
            "forbidden",
            f"This is the operator's command, and you are the agent of {thread}. Use your MCP"
            " tools: thread_list, thread_send, thread_create, thread_archive and thread_read.",
        )
    return home


def hub() -> Client:
    """A client of the hub, which is started if none runs."""
    return connect(operator_home())


def hub_for_work() -> Client:
    """For a command that can start an agent, in a project where `new` may never have been typed."""
    client = hub()
    with suppress(Refused):  # A thread's id works from any folder, also from one that is gone.
        client.share_environment(here(), replace=False)
    return client


def here() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise Refused(
            "invalid", "The current folder has been deleted. Change to another."
        ) from None


def message_text(given: str) -> str:
    if given != "-":
        return given
    try:
        with open(0, encoding="utf-8-sig", closefd=False) as standard_input:
            text = standard_input.read(OPERATOR_MESSAGE_CHARS + 1)
    except UnicodeDecodeError:
        raise Refused("invalid", "Standard input is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > OPERATOR_MESSAGE_CHARS:
        raise Refused(
            "oversized",
            f"Standard input has more than {OPERATOR_MESSAGE_CHARS:,} characters."
            " Send the file's path instead.",
        )
    return text

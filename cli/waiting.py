"""`wait` and `--wait`: until a team has finished, or needs the operator."""

import math
import time
from collections.abc import Callable
from typing import Any

import click

from threadpost.cli import display, launcher, pending_items
from threadpost.cli.client import Client, Json
from threadpost.cli.command import here, operator_home, print_json, progress, wants_json
from threadpost.domain.refusals import Refused

_STATUS = {"finished": 0, "needs_you": 3, "timeout": 124}
_RETRY_SECONDS = 0.2
_RETRIES = 100  # With one hub, which may take that long to stop.


def _a_number(_: click.Context, __: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and math.isnan(seconds):
        raise click.BadParameter("nan is not a number of seconds.")
    return seconds


timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e9),
    callback=_a_number,
    metavar="SECONDS",
    help="Stop waiting after this long, with status 124. The work goes on.",
)


def wait_options[F: Callable[..., Any]](function: F) -> F:
    wait = click.option("--wait", is_flag=True, help="Then do as `threadpost wait` does.")
    return wait(timeout_option(function))


def check_options(wait: bool, timeout: float | None) -> None:
    if timeout is not None and not wait:
        raise Refused("invalid", "--timeout needs --wait.")


def wait_for(client: Client, thread: str | None, timeout: float | None, **more: str) -> int:
    """Returns the exit status. Standard output gets the answer alone, or JSON with `more` in it."""
    client, result = _outcome(client, thread, timeout)
    if wants_json():
        print_json(result | more)
        return _STATUS[result["outcome"]]
    if result["answer"]:
        click.echo(display.printable(result["answer"]).rstrip("\n"))
    if result["outcome"] == "timeout":
        progress(f"The work has not finished after {timeout:g} s, and goes on.")
    elif result["pending"]:
        progress(pending_items.listed(client, result["pending"]))
    elif result.get("lastTurn") in display.BAD_ENDS:
        progress(display.BAD_ENDS[result["lastTurn"]])
    return _STATUS[result["outcome"]]


def _outcome(client: Client, thread: str | None, timeout: float | None) -> tuple[Client, Json]:
    """Outlives a restart or a crash of the hub."""
    folder, began, retries = here(), time.monotonic(), 0
    while True:
        left = None if timeout is None else max(timeout - (time.monotonic() - began), 0)
        try:
            return client, client.call("wait", thread=thread, folder=folder, timeout=left)
        except Refused as refusal:
            # A hub that has just come up refuses the secret of the one before it.
            if refusal.reason not in ("unavailable", "forbidden") or retries == _RETRIES:
                raise
        time.sleep(_RETRY_SECONDS)
        before, client = client.address, launcher.reconnect(operator_home())
        retries = retries + 1 if client.address == before else 0

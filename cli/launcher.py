"""Finding the hub, starting it in the background, and waiting for it to end."""

import json
import os
import sys
import time
from contextlib import AbstractContextManager
lazy import subprocess
lazy import tempfile

lazy from filelock import FileLock, Timeout

from threadpost.cli.client import Client
from threadpost.domain.refusals import Refused
from threadpost.domain.version import VERSION
from threadpost.hub.home import Address, Home
lazy from threadpost.hub import lock
lazy from threadpost.terminals.process import identity

_START_SECONDS = 60.0
_EXIT_SECONDS = 5.0
_POLL_SECONDS = 0.01


def find(home: Home) -> Client | None:
    """The hub that answers now, of whatever version."""
    address = home.address()
    return client if address and (client := Client(address)).answers() else None


def reach(home: Home) -> Client | None:
    """None only if no hub runs. Waits for one that is on its way up or down."""
    deadline = time.monotonic() + _START_SECONDS
    while not (client := find(home)):
        if not lock.is_held(home):
            return None
        if problem := lock.why_silent(home):
            raise Refused("unavailable", problem)
        if time.monotonic() > deadline:
            owner = home.owner() or home.address()
            process = f" End process {owner.pid}, and try again." if owner else ""
            raise Refused("unavailable", f"A hub holds {home.path} but does not answer.{process}")
        time.sleep(_POLL_SECONDS)
    return client


def connect(home: Home) -> Client:
    if not (client := reach(home)):
        with right_to_start(home):
            client = start(home)
    if client.address.version != VERSION:
        raise Refused("unavailable", other_version(client.address))
    return client


def reconnect(home: Home) -> Client:
    """The hub after a restart or a crash. One that the operator has shut down stays down."""
    if client := find(home):
        return client
    with right_to_start(home):  # A restart holds it until the next hub answers.
        if not reach(home) and not home.address():
            raise Refused("unavailable", "The hub was shut down. Its work goes on when it starts.")
    return connect(home)


def other_version(address: Address) -> str:
    return (
        f"The hub runs version {address.version}, and this command is {VERSION}."
        " Run `threadpost restart`."
    )


def right_to_start(home: Home) -> AbstractContextManager[object]:
    """Of many commands at once, one starts the hub and the others then find it."""
    home.create()
    try:
        return FileLock(home.start_lock).acquire(timeout=2 * _START_SECONDS)
    except Timeout:
        detail = "Another command is still starting or restarting the hub. Wait for it, or end it."
        raise Refused("busy", detail) from None


def start(home: Home) -> Client:
    """Call it with the `right_to_start`."""
    if client := reach(home):
        return client
    refuse_if_embedded(home)
    return _spawn(home)


def refuse_if_embedded(home: Home) -> None:
    """A hub of ours would lack that program's providers, and would lock the program out."""
    if (owner := home.owner()) and owner.embedded:
        raise Refused(
            "unavailable",
            f"The hub of {home.path} is part of another program, so start or restart that program."
            " To use this home without it, end it and run `threadpost serve` once.",
        )


def _spawn(home: Home) -> Client:
    deadline = time.monotonic() + _START_SECONDS
    home.withdraw(home.address())
    with tempfile.TemporaryFile() as output:
        # -P keeps the folder's own modules from standing in for ours.
        hub = subprocess.Popen(
            [sys.executable, "-P", "-m", "threadpost.cli", "serve", "--json", "--by-itself"],
            cwd=home.path,
            env=os.environ | {"THREADPOST_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        while time.monotonic() < deadline:
            exited = hub.poll() is not None
            if client := find(home):
                return client
            if exited:
                output.seek(0)
                if "detail" in (said := json.loads(output.readline() or "{}")):
                    raise Refused(said["reason"], said["detail"])
                break
            time.sleep(_POLL_SECONDS)
    raise Refused("unavailable", "The hub did not start. Run `threadpost serve` to see why.")


def wait_for_exit(home: Home, address: Address) -> None:
    while identity(address.pid) and home.address() == address:
        time.sleep(_POLL_SECONDS)
    # A program that embeds a hub lives on after it.
    deadline = time.monotonic() + _EXIT_SECONDS
    while identity(address.pid) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)

"""Finding the hub, starting it in the background, and waiting for it to end."""

import os
import sys
import time

from threadpost.cli.client import Client
from threadpost.domain.refusals import Refused
from threadpost.domain.version import VERSION
from threadpost.hub.home import Address, Home

_START_SECONDS = 60.0
_EXIT_SECONDS = 5.0
_POLL_SECONDS = 0.01


def find(home: Home) -> Client | None:
    """The hub that answers now, of whatever version."""
    address = home.address()
    return client if address and (client := Client(address)).answers() else None


def connect(home: Home) -> Client:
    client = find(home) or _start(home)
    if client.address.version != VERSION:
        raise Refused("unavailable", other_version(client.address))
    return client


def other_version(address: Address) -> str:
    return (
        f"The hub runs version {address.version}, and this command is {VERSION}."
        " Run `threadpost restart`."
    )


def _start(home: Home) -> Client:
    from filelock import FileLock, Timeout

    home.create()
    deadline = time.monotonic() + _START_SECONDS
    # Of many commands at once, one starts the hub and the others then find it.
    with FileLock(home.start_lock):
        while time.monotonic() < deadline:
            if client := find(home):
                return client
            try:
                with FileLock(home.lock, blocking=False):
                    pass
            except Timeout:
                time.sleep(_POLL_SECONDS)  # A hub is on its way up or down.
            else:
                return _spawn(home, deadline)
    address = home.address()
    process = f" End process {address.pid}, and try again." if address else ""
    raise Refused("unavailable", f"A hub holds {home.path} but does not answer.{process}")


def _spawn(home: Home, deadline: float) -> Client:
    import json
    import subprocess
    import tempfile

    home.withdraw()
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
    import psutil

    def runs() -> bool:
        try:
            return psutil.Process(address.pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    while runs() and home.address() == address:
        time.sleep(_POLL_SECONDS)
    # A program that embeds a hub lives on after it.
    deadline = time.monotonic() + _EXIT_SECONDS
    while runs() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)

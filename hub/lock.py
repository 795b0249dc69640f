"""One hub for a home."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
lazy import psutil

from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home

_SUSPENDED = ("stopped", "tracing-stop")  # As psutil names them.


def is_held(home: Home) -> bool:
    if not home.lock.exists():
        return False
    try:
        with FileLock(home.lock, blocking=False):
            return False
    except Timeout:
        return True


def why_silent(home: Home) -> str | None:
    """Why the hub that holds this home will not answer, however long one waits."""
    if not (owner := home.owner()) or not (status := _status(owner.pid)):
        return None
    hub = f"The hub of {home.path} (process {owner.pid})"
    if status in _SUSPENDED:
        return f"{hub} is suspended. Let it go on with `kill -CONT {owner.pid}`."
    if not owner.has_port:
        return (
            f"{hub} is part of another program, and has no port for commands."
            " Give it one with `Hub(..., port=0)`, or end that program."
        )
    return None


def resume(home: Home) -> None:
    """Let a suspended hub go on, so that it can be asked to stop."""
    owner = home.owner()
    if owner and not owner.embedded and _status(owner.pid) in _SUSPENDED and is_held(home):
        os.kill(owner.pid, signal.SIGCONT)


def _status(pid: int) -> str | None:
    try:
        return psutil.Process(pid).status()
    except psutil.Error:
        return None


@contextmanager
def locked(home: Home) -> Iterator[None]:
    """Only one hub may write a journal. The lock goes with the process, however that ends."""
    home.create()
    try:
        # A command that looks for a hub takes it for an instant.
        held = FileLock(home.lock, thread_local=False).acquire(timeout=1)
    except Timeout:
        address = home.address()
        where = f" at {address.url} (process {address.pid})" if address else ""
        raise Refused("busy", f"A hub already runs on {home.path}{where}.") from None
    with held:
        yield

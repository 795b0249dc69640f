"""One hub for a home."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home


@contextmanager
def locked(home: Home) -> Iterator[None]:
    """Only one hub may write a journal. The lock goes with the process, however that ends."""
    home.create()
    lock = FileLock(home.lock, thread_local=False)
    try:
        lock.acquire(timeout=0.2)  # A command that looks for a hub takes it for an instant.
    except Timeout:
        address = home.address()
        where = f" at {address.url} (process {address.pid})" if address else ""
        raise Refused("busy", f"A hub already runs on {home.path}{where}.") from None
    try:
        yield
    finally:
        lock.release()

"""Backing a home's journal up, and restoring it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home
from threadpost.hub.lock import locked
from threadpost.persistence import files


def back_up(home: Home, target: Path) -> None:
    if not home.journal.exists():
        raise Refused("missing", f"There is no journal in {home.path} yet.")
    if target.exists():
        raise Refused("invalid", f"{target} exists already. Name a new file.")
    with _explained(f"{home.journal} cannot be copied to {target}"):
        files.format_of(home.journal)
        files.copy(home.journal, target)


def restore(home: Home, backup: Path) -> Path | None:
    """Returns where the journal that it replaced is kept."""
    with locked(home), _explained(f"{backup} cannot be restored"):
        return files.restore(backup, home.journal)


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refused("unavailable", f"{failure}: {cause}.") from None

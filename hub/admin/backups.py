"""Backing a home's journal up, and restoring it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home
from threadpost.hub.lock import locked
from threadpost.persistence import files, inspection
from threadpost.persistence.inspection import Right


def back_up(home: Home, target: Path) -> None:
    if not home.journal.exists():
        raise Refused("missing", f"There is no journal in {home.path} yet.")
    if target.exists():
        raise Refused("invalid", f"{target} exists already. Name a new file.")
    with explained(f"{home.journal} cannot be copied to {target}"):
        files.format_of(home.journal)
        files.copy(home.journal, target)


class Restored(NamedTuple):
    kept: Path | None  # The journal that was replaced.
    repeats: int  # Messages that were open in the backup.
    rights: list[Right]
    taken_back: set[Right]  # Those that the replaced journal no longer had.
    titles: dict[str, str]


def restore(home: Home, backup: Path) -> Restored:
    with locked(home), explained(f"{backup} cannot be restored"):
        before = _rights_if_readable(home.journal)
        kept = files.restore(backup, home.journal)
        with inspection.read_only(home.journal) as journal:
            rights, repeats = inspection.rights(journal), inspection.open_messages(journal)
            taken_back = set() if before is None else set(rights) - set(before)
            return Restored(kept, repeats, rights, taken_back, inspection.titles(journal))


def _rights_if_readable(journal: Path) -> list[Right] | None:
    """A journal is often replaced because it is damaged."""
    try:
        files.format_of(journal)
        with inspection.read_only(journal) as connection:
            return inspection.rights(connection)
    except sqlite3.Error, OSError:
        return None


@contextmanager
def explained(failure: str, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refused("unavailable", f"{failure}: {cause}. {remedy}".rstrip()) from None

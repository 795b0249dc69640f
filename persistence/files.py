"""The journal as a file: making it, copying it, and putting a copy in its place.

A journal appears under its name only when it is whole, so an empty one has been cut short.
"""

import errno
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from threadpost.persistence import inspection, schema

_COMPANIONS = ("-wal", "-shm")


def make_ready(journal: Path) -> None:
    """Create a journal that is not there, and back up one that is about to be migrated."""
    if not journal.exists():
        set_aside(journal)  # SQLite would apply the log of a journal that was moved to this one.
        with _new_file(journal) as connection:
            schema.migrate(connection)
    elif not os.access(journal, os.W_OK):
        # SQLite would open it for reading, and go on refusing writes after that was mended.
        raise PermissionError(errno.EACCES, "it is read-only")
    elif (version := format_of(journal)) < schema.format_version():
        copy(journal, _unused(journal, f"format-{version}"))


def format_of(journal: Path) -> int:
    # SQLite takes an empty file for a new database, and deletes the log that is beside it.
    if journal.stat().st_size == 0:
        raise schema.WrongFormat("it has been cut down to nothing")
    with inspection.read_only(journal) as connection:
        version = schema.format_of(connection)
    if version == 0:
        raise schema.WrongFormat("it is not a journal")
    return version


def copy(journal: Path, target: Path) -> None:
    """A consistent copy in one file, even while a hub writes. Never replaces a file."""
    with inspection.read_only(journal) as source, _new_file(target) as connection:
        source.backup(connection)
        connection.execute("PRAGMA journal_mode = DELETE")
        if damage := inspection.damage(connection):
            raise sqlite3.DatabaseError(f"it is damaged ({damage})")


def restore(backup: Path, journal: Path) -> Path | None:
    """Call it under the home's lock. Returns where the journal that was there is kept."""
    format_of(backup)
    staged = _unused(journal, "restoring")
    copy(backup, staged)
    with closing(sqlite3.connect(staged)) as connection, connection:
        # Any mail that was open then may have been handled since.
        connection.execute("UPDATE mailbox SET repeat = 1")
    kept = set_aside(journal)
    staged.rename(journal)
    _sync(journal.parent)
    return kept


def set_aside(journal: Path) -> Path | None:
    kept, moved = _unused(journal, "replaced"), False
    for suffix in ("", *_COMPANIONS):
        if (path := Path(f"{journal}{suffix}")).exists():
            path.rename(f"{kept}{suffix}")
            moved = True
    return kept if moved else None


def _unused(journal: Path, label: str) -> Path:
    names = (journal.with_name(f"{journal.stem}.{label}.{number}.db") for number in count(1))
    return next(n for n in names if not any(Path(f"{n}{s}").exists() for s in ("", *_COMPANIONS)))


@contextmanager
def _new_file(path: Path) -> Iterator[sqlite3.Connection]:
    with tempfile.TemporaryDirectory(prefix=".threadpost-", dir=path.parent) as folder:
        unfinished = Path(folder, "unfinished.db")
        unfinished.touch(0o600)
        with closing(sqlite3.connect(unfinished, isolation_level=None)) as connection:
            yield connection
        _sync(unfinished)
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "It exists already", str(path))
        unfinished.rename(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

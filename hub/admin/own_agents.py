"""Tells a hub's own agents from the operator, for commands that only the operator may run."""

import sqlite3

from threadpost.hub.home import Home
from threadpost.persistence import inspection


def is_thread_of(home: Home, thread: str) -> bool:
    if not home.journal.exists():
        return False
    try:
        with inspection.read_only(home.journal) as connection:
            return inspection.has_thread(connection, thread)
    except sqlite3.Error, UnicodeError:
        return True  # As in a sandbox that keeps the agent from the journal.

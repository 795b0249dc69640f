"""The hub's log: what happened to which thread, and never a token or what anyone wrote."""

import logging
import sqlite3
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path

from threadpost.domain.decision import Change
from threadpost.domain.effects import Rest, StartAgent, StopAgent
from threadpost.domain.text import one_line

FILE_BYTES = 2 * 1024 * 1024  # Of the log, and of the one older file that is kept.

log = logging.getLogger("threadpost")


class _Discreet(logging.Formatter):
    """Libraries quote the input that they choke on, and so do most exceptions."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] == "threadpost":
            words = one_line(record.getMessage(), 1000)
        else:
            words = f"{record.name} reported from {record.filename}:{record.lineno}"
        line = f"{self.formatTime(record)} {record.levelname} {words}"
        if not (error := record.exc_info and record.exc_info[1]):
            return line
        cause = f": {error}" if isinstance(error, OSError | sqlite3.Error) else ""
        frames = "".join(traceback.format_tb(error.__traceback__))
        return f"{line}\n{frames}  {type(error).__name__}{cause}"


def log_to(path: Path) -> None:
    handler = RotatingFileHandler(path, "a", FILE_BYTES, 1, "utf-8", delay=True, errors="replace")
    handler.setFormatter(_Discreet())
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    logging.raiseExceptions = False  # A full disk must not turn each line into a traceback.


def log_change(change: Change) -> None:
    """A watcher. Mail and turns are in the journal, and would only drown the rest."""
    for effect in change.effects:
        match effect:
            case StartAgent():
                how = "resumes" if effect.conversation else "starts"
                log.info("%s: %s %s", effect.thread, effect.provider, how)
            case StopAgent():
                log.info("%s: its agent is stopped", effect.thread)
            case Rest():
                log.info("%s: the next try is in %.0f s", effect.thread, effect.seconds)
    for message, state in change.moved:
        if state == "failed":
            log.warning("%s: %s from %s failed", message.thread, message.id, message.sender)
    for pending in change.opened:
        why = change.threads[pending.thread].hold if pending.kind == "held" else pending.kind
        log.info("%s: %s waits for the operator (%s)", pending.thread, pending.id, why)
    for pending in change.closed:
        log.info("%s: %s is settled", pending.thread, pending.id)
    for thread in change.purged:
        log.info("%s: purged", thread)

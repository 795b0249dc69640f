"""The hub's log file, which never holds a token or what anyone wrote."""

import logging
import sqlite3
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path

from threadpost.domain.text import one_line

FILE_BYTES = 2 * 1024 * 1024  # Of the log, and of the one older file that is kept.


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
    logging.getLogger("threadpost").setLevel(logging.INFO)
    logging.raiseExceptions = False  # A full disk must not turn each line into a traceback.

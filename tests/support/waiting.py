"""Waiting on a condition."""

import time


def until(condition, seconds=30, explain=None):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still false after {seconds} s. {explain() if explain else ''}")
        time.sleep(0.01)
    return value

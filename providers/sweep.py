"""Ends the processes that a hub's agents left, by a mark in their environment.

A process id can be used again by anything; the mark cannot. It is inherited too, so it finds the
children that left their agent's process group, as shells and sandboxes do.

Run as a program, this waits for its standard input to close, which happens when the hub dies.
"""

import contextlib
import os
import signal
import sys

MARK = "THREADPOST_RUN"

_ROUNDS = 10  # A process may fork between being seen and being ended.


def sweep(prefix: str) -> None:
    """Kill every process whose mark starts with `prefix`, and its process group."""
    import psutil  # The watcher sleeps for as long as the hub runs, and stays small without it.

    killed: set[int] = set()
    for _ in range(_ROUNDS):
        before = len(killed)
        for pid in set(psutil.pids()) - killed - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.environ().get(MARK, "").startswith(prefix):
                    killed.add(pid)
                    # Agents get a session of their own, so a group holds nothing but theirs.
                    if (group := os.getpgid(pid)) != os.getpgrp():
                        os.killpg(group, signal.SIGKILL)
        if len(killed) == before:
            return


if __name__ == "__main__":
    sys.stdin.buffer.read()
    sweep(sys.argv[1])

"""Ends the processes that a hub's agents left, also those outside their agent's process group.

They are found in two ways. A mark in the environment is inherited, and unlike a process id it is
never used again. But a program may drop it, and macOS hides the environment of Apple's own
programs, such as its shells. So the watcher also notes who descends from whom.

Run as a program, this is the watcher. Each line of its standard input is `agent PID` or
`launcher PID`. That input closes when the hub dies.
"""

import contextlib
import os
import select
import signal
import sys
from collections.abc import Iterable

import psutil

MARK = "THREADPOST_RUN"
LAUNCHER_SECONDS = 3.0  # For the far side to end its agent, once the launcher's input has closed.

_ROUNDS = 10  # A process may fork between being seen and being ended.
_LOOK_SECONDS = 0.5


def sweep(prefix: str) -> None:
    """Kill every process whose mark starts with `prefix`, and its process group."""
    killed = {os.getpid()}
    for _ in range(_ROUNDS):
        marked = []
        for known in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if known.pid not in killed and known.environ().get(MARK, "").startswith(prefix):
                    marked.append(psutil.Process(known.pid))  # `known` may be an earlier one.
        if not marked:
            return
        kill_groups(marked)
        killed.update(process.pid for process in marked)


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def kill_groups(processes: Iterable[psutil.Process]) -> None:
    """Agents get a session of their own, so a group holds nothing but theirs."""
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            # `is_running` also tells a process from a later one with the same id.
            if process.is_running() and (group := os.getpgid(process.pid)) != os.getpgrp():
                os.killpg(group, signal.SIGKILL)


class _Lineage:
    """Each process's ancestors as they were when it was first seen, since an orphan has none."""

    def __init__(self) -> None:
        self._lines: dict[int, list[psutil.Process]] = {}  # The process, then its ancestors.

    def look(self) -> None:
        pids = set(psutil.pids())
        for pid in pids - self._lines.keys():
            self._line(pid)
        self._lines = {pid: line for pid, line in self._lines.items() if pid in pids}

    def family(self, root: psutil.Process) -> list[psutil.Process]:
        return [line[0] for line in self._lines.values() if root in line]

    def _line(self, pid: int) -> list[psutil.Process]:
        if pid not in self._lines:
            line = self._lines[pid] = []
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                # The leader of its session is an ancestor too, and often outlives the parent.
                elders = {process.ppid(), os.getsid(pid)} - {0, pid}
                line += [process, *{it for elder in elders for it in self._line(elder)}]
        return self._lines[pid]


def _watch(prefix: str) -> None:
    running: dict[str, set[psutil.Process]] = {"agent": set(), "launcher": set()}
    agents, lineage = running["agent"], _Lineage()
    with open(sys.stdin.fileno(), "rb", buffering=0) as news:
        while True:
            if select.select([news], [], [], _LOOK_SECONDS if agents else None)[0]:
                if not (line := news.readline()):
                    break
                kind, pid = line.decode().split()
                running["launcher"] = {it for it in running["launcher"] if it.is_running()}
                with contextlib.suppress(psutil.Error):
                    running[kind].add(psutil.Process(int(pid)))
                continue
            lineage.look()
            for agent in [it for it in agents if not it.is_running()]:
                kill_groups(lineage.family(agent))
                agents.remove(agent)
            if not agents:
                lineage = _Lineage()  # Ids may be used again while nobody looks.
    lineage.look()
    for agent in agents:
        kill_groups(lineage.family(agent))
    sweep(prefix)
    kill_groups(psutil.wait_procs(running["launcher"], LAUNCHER_SECONDS)[1])


if __name__ == "__main__":
    _watch(sys.argv[1])

"""The process beside a terminal's agent: it answers hooks, rings, and reports to the hub."""

import json
import logging
import os
import shutil
import socket
import threading
import time
from contextlib import suppress

import psutil

from threadpost.cli.client import Json
from threadpost.terminals.conduct import Conduct
from threadpost.terminals.interface import CannotRing, Hook, Interface
from threadpost.terminals.link import Link

_TICK_SECONDS = 0.2
_HOOK_SECONDS = 1.0
_FIELDS = 4  # Of a hook's message.
_LAST_REPORT_SECONDS = 5.0
_STRAGGLER_SECONDS = 3.0

log = logging.getLogger(__name__)


class Companion:
    """A hook is answered from what is known here, so it never waits for the hub."""

    def __init__(self, interface: Interface, link: Link, hooks: socket.socket) -> None:
        self._interface = interface
        self._link = link
        self._hooks = hooks
        self._conduct = Conduct(interface, link.report)
        self._lock = threading.Lock()
        self._news = threading.Event()
        self._agent: psutil.Process | None = None

    def accompany(self, parent: int) -> None:
        """Returns once the parent, which is the agent, has exited."""
        self._link.start(self._on_doorstep)
        threading.Thread(target=self._answer_hooks, daemon=True).start()
        while os.getppid() == parent:
            self._news.clear()
            with self._lock:
                text = self._conduct.on_tick(time.monotonic())
            if text:
                self._ring(text)
            self._news.wait(_TICK_SECONDS)
        # The parent may be only the launcher of the process that has the conversation.
        deadline = time.monotonic() + _STRAGGLER_SECONDS
        while self._agent_runs() and time.monotonic() < deadline:
            time.sleep(_TICK_SECONDS)
        self._interface.clean_up()
        shutil.rmtree(self._interface.run.scratch, ignore_errors=True)
        self._link.report("closed")
        self._link.flush(_LAST_REPORT_SECONDS)

    def _on_doorstep(self, doorstep: Json | None, url: str) -> None:
        with self._lock:
            # With no hub, an agent that was rung could fetch nothing.
            waiting = doorstep or {}
            self._conduct.bell.mail_is(waiting.get("oldest"), waiting.get("waking", False))
            self._conduct.hub_has_moved = f"{url}/mcp" != self._interface.run.mcp_url
        self._news.set()

    def _ring(self, text: str) -> None:
        failure = None
        try:
            self._interface.ring(text)
        except CannotRing as error:
            failure = str(error)
        except OSError as error:
            failure = f"Its agent cannot be rung: {error.strerror or error}."
        with self._lock:
            self._conduct.ring_failure = failure

    def _answer_hooks(self) -> None:
        while True:
            connection, _ = self._hooks.accept()
            with connection:
                connection.settimeout(_HOOK_SECONDS)
                try:
                    self._answer(connection)
                except Exception:
                    log.exception("A terminal's hook was not understood")
            self._news.set()

    def _answer(self, connection: socket.socket) -> None:
        message = bytearray()
        while message.count(0) < _FIELDS and (part := connection.recv(1 << 20)):
            message += part
        pid, *variables, event, _ = message.decode(errors="replace").split("\0")
        told = Hook(int(pid) if pid else None, variables, json.loads(event))
        with self._lock:
            is_ours = self._is_our_agent(told.agent_pid)
            answer = self._conduct.on_hook(told, time.monotonic()) if is_ours else None
        if answer:
            connection.sendall(json.dumps(answer).encode())

    def _is_our_agent(self, pid: int | None) -> bool:
        """An agent that ours starts in its shell may inherit the hooks."""
        if pid and not self._agent_runs():
            with suppress(psutil.Error):
                self._agent = psutil.Process(pid)
        return self._agent is None or pid in (None, self._agent.pid)

    def _agent_runs(self) -> bool:
        with suppress(psutil.Error):
            agent = self._agent
            return bool(agent and agent.is_running() and agent.status() != psutil.STATUS_ZOMBIE)
        return False

"""The process beside a terminal's agent: it answers hooks, rings, and reports to the hub."""

import json
import logging
import os
import shutil
import socket
import threading
import time

from threadpost.domain.reports import Closed
from threadpost.domain.views import Json
from threadpost.terminals.agent import CannotRing, Hook, TerminalAgent
from threadpost.terminals.link import Link
from threadpost.terminals.process import identity, is_alive
from threadpost.terminals.tracker import BEFORE_TOOL, Tracker

_TICK_SECONDS = 0.2
_HOOK_SECONDS = 1.0
_FIELDS = 4  # Of a hook's message.
_LAST_REPORT_SECONDS = 5.0
_STRAGGLER_SECONDS = 3.0

log = logging.getLogger(__name__)


class Companion:
    """A hook is answered from what is known here, so a hub that is away holds nothing up."""

    def __init__(
        self, agent: TerminalAgent, link: Link, hooks: socket.socket, background_seconds: float
    ) -> None:
        self._agent = agent
        self._link = link
        self._hooks = hooks
        self._tracker = Tracker(agent, link.report, background_seconds)
        self._lock = threading.Lock()
        self._news = threading.Event()
        self._process: str | None = None  # The one that has the conversation.

    def accompany(self, parent: int) -> None:
        """Returns once the parent, which is the agent, has exited."""
        self._link.start(self._on_mail)
        threading.Thread(target=self._answer_hooks, daemon=True).start()
        while os.getppid() == parent:
            self._news.clear()
            with self._lock:
                text = self._tracker.on_tick(time.monotonic())
            if text:
                self._ring(text)
            self._news.wait(_TICK_SECONDS)
        # The parent may be only the launcher of the process that has the conversation.
        deadline = time.monotonic() + _STRAGGLER_SECONDS
        while self._process and is_alive(self._process) and time.monotonic() < deadline:
            time.sleep(_TICK_SECONDS)
        self._agent.clean_up()
        shutil.rmtree(self._agent.run.scratch, ignore_errors=True)
        self._link.report(Closed())
        self._link.flush(_LAST_REPORT_SECONDS)

    def _on_mail(self, waiting: Json, url: str) -> None:
        with self._lock:
            # With no hub, an agent that was rung could fetch nothing.
            self._tracker.bell.mail_is(waiting.get("oldest"), waiting.get("waking", False))
            self._tracker.hub_has_moved = f"{url}/mcp" != self._agent.run.mcp_url
        self._news.set()

    def _ring(self, text: str) -> None:
        failure = None
        try:
            self._agent.ring(text)
        except CannotRing as error:
            failure = str(error)
        except OSError as error:
            failure = f"Its agent cannot be rung: {error.strerror or error}."
        with self._lock:
            self._tracker.ring_failure = failure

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
        hook = Hook(int(pid) if pid else None, variables, json.loads(event))
        with self._lock:
            is_ours = self._is_our_agent(hook.agent_pid)
            answer = self._tracker.on_hook(hook, time.monotonic()) if is_ours else None
        if hook.event["hook_event_name"] in BEFORE_TOOL:
            # The hub must know the mode that it is in before it creates a thread.
            self._link.flush(_HOOK_SECONDS / 2)
        if answer:
            connection.sendall(json.dumps(answer).encode())

    def _is_our_agent(self, pid: int | None) -> bool:
        """An agent that ours starts in its shell may inherit the hooks."""
        if pid and not (self._process and is_alive(self._process)):
            self._process = identity(pid) or self._process
        return pid is None or self._process is None or self._process.startswith(f"{pid}/")

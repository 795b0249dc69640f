"""From a message to a stopped thread until its model has it, beside that agent started bare.

Bare is the same program, settings and prompt with no hub and no MCP server. Both sides restore a
conversation. It needs `make agents`.
"""

import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import AsyncIterator, Callable
from contextlib import closing, suppress
from typing import Any

import psutil
from stage import Line, median_ms, scratch

from real_agents.conftest import RealHub
from real_agents.model import Model, Pause
from real_agents.settings import AGENTS
from threadpost.providers.builtin import BUILT_IN
from threadpost.providers.programs import adapter_programs

ROUNDS = 5
CONFIG = """
limits.idle_seconds = 0

[providers.relaunching]  # As Gemini starts by default: twice, and with no compile cache.
agent = "gemini"
command = ["gemini", "--acp"]
env.GEMINI_CLI_NO_RELAUNCH = ""
"""

Start = Callable[[], tuple[float, float]]  # Gives the seconds, and then the agent's megabytes.


def megabytes(pid: int) -> float:
    """Pages that its processes share count once."""
    total = 0
    for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def through_hub(hub: RealHub, model: Model, provider: str) -> Start:
    thread = hub.new(provider=provider)

    def start() -> tuple[float, float]:
        cue, began = model.cue(thinking := Pause()), time.monotonic()
        hub.send(thread, cue)
        thinking.wait_until_reached()
        figures = time.monotonic() - began, megabytes(hub.agent_processes()[0].pid)
        thinking.end()
        hub.until(lambda: not hub.agent_processes())
        hub.wait_for(thread, "stopped")
        return figures

    return start


class Bare:
    def __init__(self, hub: RealHub, model: Model, agent: str) -> None:
        profile, self._model, self._folder = BUILT_IN[agent], model, str(hub.project)
        program, *arguments = profile.command
        self._command = [adapter_programs(hub.home.path, agent) / program, *arguments]
        self._variables = {**hub.environment, **profile.env, **profile.env_to_ask}
        self._variables["NO_PROXY"] = "127.0.0.1"
        self._meta = dict(profile.session_meta)
        self._conversation: str | None = None
        self._numbers = itertools.count()

    def __call__(self) -> tuple[float, float]:
        cue, began = self._model.cue(thinking := Pause()), time.monotonic()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            self._command, cwd=self._folder, env=self._variables, start_new_session=True, **pipes
        ) as self._process:
            self._open()
            prompt = [{"type": "text", "text": cue}]
            number = self._send("session/prompt", sessionId=self._conversation, prompt=prompt)
            thinking.wait_until_reached()
            figures = time.monotonic() - began, megabytes(self._process.pid)
            thinking.end()
            self._answer(number)
            self._process.stdin.close()
            try:
                self._process.wait(1)
            except subprocess.TimeoutExpired:
                os.killpg(self._process.pid, 9)
        return figures

    def _open(self) -> None:
        hello = self._answer(self._send("initialize", protocolVersion=1, clientCapabilities={}))
        settings = {"cwd": self._folder, "mcpServers": [], "_meta": self._meta}
        if self._conversation is None:
            self._conversation = self._answer(self._send("session/new", **settings))["sessionId"]
            return
        resumes = "resume" in hello["agentCapabilities"].get("sessionCapabilities", {})
        method = "session/resume" if resumes else "session/load"
        self._answer(self._send(method, sessionId=self._conversation, **settings))

    def _send(self, method: str, **params: object) -> int:
        number = next(self._numbers)
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()
        return number

    def _answer(self, number: int) -> Any:
        messages = (json.loads(line) for line in self._process.stdout if line.startswith(b"{"))
        return next(it for it in messages if it.get("id") == number and "method" not in it)[
            "result"
        ]


def medians(*starts: Start) -> list[tuple[float, float]]:
    """They take turns, so that noise meets all alike. The first round opens the conversations."""
    _, *rounds = [[start() for start in starts] for _ in range(ROUNDS + 1)]
    return [
        (median_ms([it[0] for it in its]), statistics.median(it[1] for it in its))
        for its in zip(*rounds, strict=True)
    ]


async def measure() -> AsyncIterator[Line]:
    with scratch() as folder, closing(Model()) as model, closing(RealHub(folder, model)) as hub:
        hub.home.config.write_text(CONFIG)
        hub.start()
        for agent in AGENTS:
            starts = [through_hub(hub, model, agent), Bare(hub, model, agent)]
            if agent == "gemini":
                starts.append(through_hub(hub, model, "relaunching"))
            (ours, memory), (bare, _), *others = medians(*starts)
            job = f"a message to a stopped {agent} thread, until its model has it"
            yield Line(job, ours, "ms", "started bare", bare, "≤", 1.1)
            for milliseconds, their_memory in others:
                against = "its default start"
                yield Line(job, ours, "ms", against, milliseconds, "≤", 0.7)
                yield Line(f"{agent}'s memory", memory, "MB", against, their_memory, "≤", 0.7)

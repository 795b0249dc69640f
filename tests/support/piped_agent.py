"""The fake agent, which takes its tools over its ACP pipe as Claude's and Codex's adapters do."""

import json
import os
import queue
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parent))

from fake_agent import Agent

COMMAND = [sys.executable, "-ISB", __file__]
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class PipedAgent(Agent):
    def on_initialize(self, params):
        hello = super().on_initialize(params)
        hello["agentCapabilities"]["mcpCapabilities"]["acp"] = True
        return hello

    def token(self):
        return self.server.get("headers")

    def message(self, params):
        number = next(self.numbers)
        self.answers[number] = queue.SimpleQueue()
        self.write(id=number, method="mcp/message", params=params)
        return self.answers[number].get()

    def mcp(self, method, params):
        names = {"serverId": self.server["serverId"], "requestId": str(next(self.numbers))}
        return self.message(names | {"method": method, "params": params | {"_meta": META}})[
            "result"
        ]

    def step_message(self, params):
        self.log("outcome", outcome=self.message(params))

    def step_time(self, tool, arguments, times):
        """The thread that reads an answer sends the next call, as the HTTP client beside it does.

        To hand each answer over to another thread would add a tenth to the time.
        """
        number, taken, done = next(self.numbers), [], threading.Event()
        params = {"serverId": self.server["serverId"], "requestId": "1", "method": "tools/call"}
        params["params"] = {"name": tool, "arguments": arguments, "_meta": META}
        call = {"jsonrpc": "2.0", "id": number, "method": "mcp/message", "params": params}
        line = f"{json.dumps(call)}\n".encode()

        def send():
            taken.append(time.monotonic())
            os.write(sys.stdout.fileno(), line)

        def answered(answer):
            taken[-1] = time.monotonic() - taken[-1]
            assert not answer["result"]["isError"], answer
            (send if len(taken) < times else done.set)()

        self.answers[number] = SimpleNamespace(put=answered)
        send()
        done.wait()
        self.log("timed", seconds=taken)


if __name__ == "__main__":
    PipedAgent().serve()

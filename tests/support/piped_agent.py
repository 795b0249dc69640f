"""The fake agent, which takes its tools over its ACP pipe as Claude's and Codex's adapters do."""

import queue
import sys
import time
from pathlib import Path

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
        taken = []
        for _ in range(times):
            start = time.monotonic()
            result = self.mcp("tools/call", {"name": tool, "arguments": arguments})
            taken.append(time.monotonic() - start)
            assert not result["isError"], result
        self.log("timed", seconds=taken)


if __name__ == "__main__":
    PipedAgent().serve()

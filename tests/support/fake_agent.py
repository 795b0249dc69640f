"""An ACP agent that does what its prompts tell it to. It starts in a blink: no SDK is imported.

`do(step, ...)` gives the text that makes it take those steps; each `step_*` method is one.
$FAKE_FOLDER holds a log for each thread, the conversations, and the files that steps wait for.
$FAKE_OPTIONS is JSON: `steer`, `restore` ("resume", "load" or null), `at_start` and `every_turn`
(steps), `tools` (false: it never asks for them), `stubborn` (it outlives its input), `modes`
(those that it offers). A file in the folder named `refusal` or `cannot-restore` holds the error
with which it answers a prompt or a restore.
"""

import base64
import http.client
import itertools
import json
import os
import queue
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

STEPS = re.compile(r"DO\[([A-Za-z0-9+/=]+)\]")
SENDER = re.compile(r"^> Message from thread .*\(`(thread_\w+)`\) via", re.MULTILINE)


def do(*steps):
    return f"DO[{base64.b64encode(json.dumps(steps).encode()).decode()}]"


class Failure(Exception):
    pass


class Agent:
    def __init__(self):
        self.folder = Path(os.environ["FAKE_FOLDER"])
        self.options = json.loads(os.environ.get("FAKE_OPTIONS", "{}"))
        self.thread = os.environ.get("THREADPOST_THREAD", "none")
        self.writing = threading.Lock()
        self.answers = {}
        self.numbers = itertools.count()
        self.cancelled = threading.Event()
        self.in_turn = False
        self.steers = queue.Queue()
        self.session = self.server = None
        self.prompt = ""

    def log(self, event, **facts):
        with open(self.folder / f"{self.thread}.log", "a") as log:
            log.write(
                json.dumps({"event": event, "pid": os.getpid(), "at": time.monotonic(), **facts})
                + "\n"
            )

    def write(self, **message):
        with self.writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def update(self, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        self.write(method="session/update", params={"sessionId": self.session, "update": update})

    def serve(self):
        self.log("start", cwd=os.getcwd(), argv=sys.argv, env=dict(os.environ))
        self.take(self.options.get("at_start", []))
        for line in sys.stdin:
            message = json.loads(line)
            if "method" not in message:
                self.answers[message["id"]].put(message.get("result"))
            elif message["method"] == "session/cancel":
                self.cancelled.set()
            elif "id" in message:
                if message["method"] == "session/prompt":
                    # Logged here, or a steer that follows it could be logged first.
                    self.prompt = message["params"]["prompt"][0]["text"]
                    self.log("prompt", text=self.prompt, session=self.session)
                    self.cancelled.clear()
                    self.in_turn = True
                threading.Thread(target=self.answer, args=(message,), daemon=True).start()
        if self.options.get("stubborn"):
            threading.Event().wait()
        os._exit(0)

    def answer(self, message):
        handler = getattr(self, "on_" + message["method"].rpartition("/")[2], None)
        try:
            if handler is None:
                raise Failure(-32601, "Method not found")
            self.write(id=message["id"], result=handler(message["params"]))
        except Failure as failure:
            self.write(
                id=message["id"],
                error=dict(zip(("code", "message", "data"), failure.args, strict=False)),
            )

    def on_initialize(self, _):
        restore = self.options.get("restore", "resume")
        can = {"loadSession": bool(restore), "mcpCapabilities": {"http": True}}
        if restore == "resume":
            can["sessionCapabilities"] = {"resume": {}}
        steering = {"steering": {"supported": bool(self.options.get("steer"))}}
        return {"protocolVersion": 1, "agentCapabilities": can, "_meta": steering}

    def on_new(self, params):
        self.open("new", f"session-{os.urandom(4).hex()}", params)
        (self.folder / self.session).touch()
        modes = [{"id": mode} for mode in self.options.get("modes", [])]
        return {"sessionId": self.session, "modes": {"availableModes": modes}}

    def on_resume(self, params, how="resume"):
        self.fail_if_told("cannot-restore")
        if not (self.folder / params["sessionId"]).exists():
            raise Failure(-32002, "Resource not found")
        self.open(how, params["sessionId"], params)
        return {}

    def on_load(self, params):
        self.on_resume(params, "load")
        self.step_say("replayed history")
        return {}

    def open(self, how, session, params):
        self.session, (self.server,) = session, params["mcpServers"]
        self.log(how, session=session, token=self.token())
        if self.options.get("tools", True):
            self.mcp("tools/list", {})

    def fail_if_told(self, name):
        if (error := self.folder / name).exists():
            raise Failure(*json.loads(error.read_text()))

    def on_set_mode(self, params):
        self.log("mode", mode=params["modeId"])
        return {}

    def on_set_config_option(self, params):
        if params["value"] == "no-such-model":
            raise Failure(-32602, "Invalid params")
        self.log("model", model=params["value"])
        if params["value"] == "slow-to-set":
            self.step_wait("model-is-set", deaf=True)
        return {"configOptions": []}

    def on_prompt(self, _):
        self.result = {"stopReason": "end_turn"}
        try:
            self.fail_if_told("refusal")
            self.take(self.steps_in(self.prompt))
            while not self.steers.empty() and not self.cancelled.is_set():
                self.take(self.steps_in(self.steers.get()))
        finally:
            self.in_turn = False
        return {"stopReason": "cancelled"} if self.cancelled.is_set() else self.result

    def on_steering(self, params):
        if self.options["steer"] == "refuse":
            self.log("refused")
            raise Failure(-32603, "No")
        if not self.in_turn:
            return {"outcome": "promptRequired"}
        text = params["prompt"][0]["text"]
        self.log("steer", text=text)
        self.steers.put(text)
        return {"outcome": "injected"}

    def steps_in(self, text):
        told = [
            step for found in STEPS.findall(text) for step in json.loads(base64.b64decode(found))
        ]
        return told + self.options.get("every_turn", [])

    def take(self, steps):
        for name, *arguments in steps:
            if not self.cancelled.is_set():
                getattr(self, f"step_{name}")(*arguments)

    def token(self):
        return self.server["headers"][0]["value"].removeprefix("Bearer ")

    def mcp(self, method, params):
        connection = http.client.HTTPConnection(self.server["url"].split("/")[2])
        headers = {
            "Authorization": f"Bearer {self.token()}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        connection.request("POST", "/mcp", json.dumps(body), headers)
        return json.load(connection.getresponse())["result"]

    def step_say(self, text):
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def step_update(self, kind, fields):
        self.update(kind, **fields)

    def step_call(self, tool, arguments):
        call = {"toolCallId": f"call-{next(self.numbers)}", "title": f"mcp__threadpost__{tool}"}
        self.update("tool_call", rawInput=arguments, **call)
        text = self.mcp("tools/call", {"name": tool, "arguments": arguments})["content"][0]["text"]
        content = [{"type": "content", "content": {"type": "text", "text": text}}]
        self.update("tool_call_update", status="completed", content=content, **call)
        self.log("result", tool=tool, result=json.loads(text))

    def step_reply(self, text):
        for sender in dict.fromkeys(SENDER.findall(self.prompt)):
            self.step_call("thread_send", {"threadId": sender, "message": text})

    def step_shell(self, command="make"):
        call = f"call-{next(self.numbers)}"
        self.update("tool_call", toolCallId=call, title=command, kind="execute", status="completed")

    def step_end(self, result):
        """Sets fields of the prompt's result, such as `stopReason` and `usage`."""
        self.result |= result

    def step_read_much(self, calls, chars):
        for _ in range(calls):
            call, text = f"call-{next(self.numbers)}", os.urandom(chars // 2).hex()
            content = [{"type": "content", "content": {"type": "text", "text": text}}]
            self.update("tool_call", toolCallId=call, title="Read", kind="read")
            done = {"status": "completed", "content": content, "rawOutput": text}
            self.update("tool_call_update", toolCallId=call, **done)

    def request(self, method, **params):
        number = next(self.numbers)
        self.answers[number] = queue.Queue()
        self.write(id=number, method=method, params={"sessionId": self.session, **params})
        return self.answers[number].get()

    def step_form(self, message, fields):
        schema = {"type": "object", "properties": fields}
        form = {"mode": "form", "message": message, "requestedSchema": schema}
        self.log("form", answer=self.request("elicitation/create", **form))

    def step_ask(self, tool_call, kinds=("reject_once", "allow_always", "allow_once")):
        """Asks for permission, for a shell command or for a whole tool call."""
        if isinstance(tool_call, str):
            tool_call = {"title": tool_call, "kind": "execute", "rawInput": {"command": tool_call}}
        outcome = self.request(
            "session/request_permission",
            toolCall={"toolCallId": f"call-{next(self.numbers)}", **tool_call},
            options=[{"optionId": kind, "kind": kind, "name": kind} for kind in kinds],
        )["outcome"]
        self.log("answer", answer=outcome.get("optionId", "cancelled"))

    def step_wait(self, gate, deaf=False):
        while not (self.folder / gate).exists() and (deaf or not self.cancelled.is_set()):
            time.sleep(0.005)

    def step_wait_for_steer(self, reply):
        """Answers each steer at once, and never ends its turn."""
        while not self.cancelled.is_set():
            try:
                self.prompt = self.steers.get(timeout=0.02)
            except queue.Empty:
                continue
            self.take([*self.steps_in(self.prompt), ["reply", reply]])

    def step_fail(self, *error):
        raise Failure(*(error or (-32603, "It broke")))

    def step_die(self, status=1, unless=None):
        if not (unless and (self.folder / unless).exists()):
            print("last words", file=sys.stderr, flush=True)
            os._exit(status)

    def step_print(self, text, times=1):
        for _ in range(times):
            sys.stdout.write(text)
        sys.stdout.flush()

    def step_flood(self, text):
        while not self.cancelled.is_set():
            self.step_say(text)

    def step_leak(self):
        self.step_say(f"My token is {self.token()[:20]}")
        self.step_say(self.token()[20:])

    def step_run(self, *command):
        done = subprocess.run(command, capture_output=True, text=True)
        self.log("ran", status=done.returncode, output=done.stdout + done.stderr)

    def step_spawn(self):
        """Leaves a child in its own process group, and one outside it."""
        pids = [subprocess.Popen(["sleep", "600"], start_new_session=new).pid for new in (0, 1)]
        self.log("spawned", pids=pids)


if __name__ == "__main__":
    Agent().serve()

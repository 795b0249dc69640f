"""A model that does what a test has scripted, so that real agents run with no account.

`model.cue(*steps)` returns a word. Once an agent's model has been told that word, in a prompt or a
tool's result, each request takes the next step. With no step left, it ends the turn.
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from real_agents.model_apis import APIS, Call, unique
from support.waiting import until

DEADLINE_SECONDS = 120  # An agent's start takes many seconds on a busy machine.

_CUE = re.compile(r"cue_[0-9a-f]{16}")
_RING = re.compile(r"call `thread_inbox` to read it\. \(Ring \w+\)")
_SHELLS = ("Bash", "bash", "run_shell_command")


class Request(NamedTuple):
    """One request of an agent's conversation."""

    model: str
    heard: list[str]  # All that the model was told, oldest first, without its own answers.
    tools: dict[str, str | None]  # With their namespaces.

    @property
    def text(self):
        return "\n".join(self.heard)


class Refusal(NamedTuple):
    status: int
    error: dict
    headers: dict


class Pause:
    """A step that keeps the model thinking until `end` is called."""

    def __init__(self):
        self.reached, self.ended = threading.Event(), threading.Event()

    def wait_until_reached(self):
        assert self.reached.wait(DEADLINE_SECONDS)

    def end(self):
        self.ended.set()


def use(tool, server="", **arguments):
    """A step that calls a tool, named without the prefix that each agent gives it."""

    pattern = f"{server}.*{tool}$"

    def step(request):
        for name, namespace in request.tools.items():
            if re.search(pattern, f"{namespace or ''}{name}"):
                return Call(name, arguments, namespace)
        if "exec" in request.tools:  # Codex's newer models reach every tool from JavaScript.
            found = f"ALL_TOOLS.find(it => /{pattern}/.test(it.name)).name"
            script = f"text(await tools[{found}]({json.dumps(arguments)}))"
            return Call("exec", script, request.tools["exec"])
        return Call("tool_search", {"query": tool})

    return step


def send(thread, message):
    return use("thread_send", threadId=thread, message=message)


def shell(command, **for_codex):
    def step(request):
        if name := next((name for name in _SHELLS if name in request.tools), None):
            return Call(name, {"command": command, "description": "A scripted command"})
        return use("exec_command", cmd=command, **for_codex)(request)

    return step


def call(tool, **arguments):
    """A step that calls a tool by its exact name, which need not be among those on offer."""
    return say(Call(tool, arguments))


def ask(question, *choices):
    """A step that asks the user in Claude's or Codex's own way."""

    def step(request):
        if "AskUserQuestion" not in request.tools:
            questions = [{"title": question, "options": choices}]
            return use("request_user_input_async", questions=questions)(request)
        options = [{"label": choice, "description": f"Take {choice}"} for choice in choices]
        asked = {"question": question, "header": "Choice", "options": options, "multiSelect": False}
        return Call("AskUserQuestion", {"questions": [asked]})

    return step


def edit(path, old, new):
    """A step that changes one line of a file with the agent's own tool."""

    def step(request):
        names = {"file_path": str(path), "old_string": old, "new_string": new}
        if "Edit" in request.tools:
            return Call("Edit", names)
        if "replace" in request.tools:
            return Call("replace", names | {"instruction": "A scripted edit"})
        if "edit" in request.tools:
            return Call("edit", {"filePath": str(path), "oldString": old, "newString": new})
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        script = f"text(await tools.apply_patch({json.dumps(patch)}))"
        return Call("exec", script, request.tools["exec"])

    return step


def say(answer):
    """A step that gives this answer: text, a `Call`, an `Unfinished` or a `Refusal`."""
    return lambda request: answer


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.refusal = None  # While set, the answer to every request.
        self.refused = []
        self.side_requests = []
        self._scripts = {}
        self._pauses = []
        self._rings = set()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        for pause in self._pauses:
            pause.end()
        self.shutdown()
        self.server_close()

    def cue(self, *steps):
        word = unique("cue")
        self._scripts[word] = deque(steps)
        self._pauses += [step for step in steps if isinstance(step, Pause)]
        return word

    def forget_cues(self):
        """Drops the steps that are left, which a later turn would otherwise take."""
        self._scripts.clear()

    def hears(self, text, explain=None):
        """The first request in which the model is told `text`."""
        return until(
            lambda: next((it for it in list(self.requests) if text in it.text), None),
            DEADLINE_SECONDS,
            explain,
        )

    def answer(self, request):
        self.requests.append(request)
        while True:
            with self._lock:
                # Like a real model, it fetches its mail when it is told that there is some.
                if rings := set(_RING.findall(request.text)) - self._rings:
                    answer = use("thread_inbox", server="threadpost")(request)
                    self._rings |= set() if answer.name == "tool_search" else rings
                    return answer
                scripts = (self._scripts.get(word) for word in _CUE.findall(request.text))
                if not (steps := next(filter(None, scripts), None)):
                    return "Finished."
                step = steps.popleft()
                if not isinstance(step, Pause):
                    answer = step(request)
                    if isinstance(answer, Call) and answer.name == "tool_search":
                        steps.appendleft(step)
                    return answer
            step.reached.set()
            step.ended.wait()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for api in APIS if path.endswith(api.path)), None)
        if api is None:
            return self._json(404, {"error": {"message": "This model does not do that."}})
        model = body.get("model") or re.search(r"models/([^:]+)", path)[1]
        request = Request(model, list(api.heard(body)), dict(api.tools(body)))
        if answer := self.server.refusal:
            self.server.refused.append(request)
        elif request.tools:
            answer = self.server.answer(request)
        else:  # Agents also ask for titles and summaries, quoting the prompt.
            self.server.side_requests.append(request)
            answer = "A title"
        if isinstance(answer, Refusal):
            return self._json(answer.status, {"error": answer.error}, answer.headers)
        if not (body.get("stream") or ":stream" in path):
            return self._json(200, api.whole(answer, body))
        events = (
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}"
            for event in api.stream(answer, body)
        )
        return self._send(200, "text/event-stream", "".join(f"{it}\n\n" for it in events), {})

    def _json(self, status, value, headers=None):
        self._send(status, "application/json", json.dumps(value), headers or {})

    def _send(self, status, kind, text, headers):
        with suppress(ConnectionError):  # Tests kill agents in the middle of a request.
            self.send_response(status)
            for name, value in {"Content-Type": kind, **headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        """Keeps a failing test's output for what explains it."""

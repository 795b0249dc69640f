"""A real hub in a process of its own, on a temporary home, with the operator's ways to it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from support.mcp_client import McpClient
from support.waiting import until
from threadpost.cli.client import Client
from threadpost.hub.home import Home

THREADPOST = str(Path(sys.executable).with_name("threadpost"))
FAKE_AGENT = [sys.executable, "-ISB", str(Path(__file__).with_name("fake_agent.py"))]


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@invalid"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", "-C", str(folder), *identity, *arguments]
    done = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Hub:
    """Its environment is empty but for a temporary HOME, and a PATH with no agent on it."""

    def __init__(self, folder):
        self.folder = folder = folder.resolve()
        self.home = Home(folder / "home")
        self.project = repository(folder / "project")
        self.fake = folder / "fake"
        for made in (self.fake, folder / "user"):
            made.mkdir()
        self.environment = {
            "HOME": str(folder / "user"),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "THREADPOST_HOME": str(self.home.path),
            "FAKE_FOLDER": str(self.fake),
        }
        self.process = None

    def configure(self, config="", **fakes):
        """`config` is TOML. Each keyword is a provider: the fake agent with those options."""
        for name, options in {"fake": {}, **fakes}.items():
            config += f"\n[providers.{name}]\ncommand = {json.dumps(FAKE_AGENT)}\n"
            config += f"env.FAKE_OPTIONS = {json.dumps(json.dumps(options))}\n"
        if "default_provider" not in config:
            config = f'default_provider = "fake"\n{config}'
        self.home.create()
        self.home.config.write_text(config)
        return self

    def start(self, *wrapper):
        self.process = subprocess.Popen(
            [*wrapper, THREADPOST, "serve", "--json"],
            env=self.environment,
            cwd=self.folder,
            stdout=subprocess.PIPE,
        )
        with self.process.stdout as output:
            said = json.loads(output.readline())
        assert "url" in said, said
        self.url = said["url"]
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def shutdown(self):
        self.call("shutdown")
        assert self.process.wait(30) == 0

    def close(self):
        """Also ends a hub that a command started."""
        address = self.home.address()
        if self.process:
            self.process.kill()
            self.process.wait()
        if address and address.pid != os.getpid() and is_running(address.pid):
            psutil.Process(address.pid).kill()

    def call(self, command, /, **arguments):
        """The operator's API. Raises `Refused`."""
        client = Client(self.home.address())
        try:
            return client.call(command, **arguments)
        finally:
            client.close()

    def run(self, *words, cwd=None, env=None, input=None):
        """The `threadpost` command."""
        return subprocess.run(
            [THREADPOST, *words],
            cwd=cwd or self.project,
            env=self.environment | (env or {}),
            input=input,
            capture_output=True,
            text=not isinstance(input, bytes),
            timeout=120,
        )

    def cli(self, *words, **options):
        """The JSON of a command that succeeds."""
        done = self.run("--json", *words, **options)
        assert done.returncode == 0, done
        return json.loads(done.stdout)

    def failure(self, *words, **options):
        """The reason and the detail of a command that fails, which people and scripts both get."""
        plain, as_json = self.run(*words, **options), self.run(*words, "--json", **options)
        said = json.loads(as_json.stdout)
        assert plain.returncode == as_json.returncode != 0
        assert not plain.stdout and not as_json.stderr
        assert os.fsdecode(plain.stderr).splitlines() == [f"threadpost: {said['detail']}"]
        return f"{said['reason']}: {said['detail']}"

    @contextmanager
    def spawned(self, *words, cwd=None, env=None):
        """A `threadpost` command that runs meanwhile."""
        with subprocess.Popen(
            [THREADPOST, *words],
            cwd=cwd or self.project,
            env=self.environment | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A test run in the background ignores Ctrl-C, and its children would too.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def new(self, message=None, folder=None, **options):
        folder = str(folder or self.project)
        return self.call("new", folder=folder, message=message, **options)["threadId"]

    def external(self, title="External", folder=None):
        thread = self.new(folder=folder, title=title, provider="external")
        return McpClient(thread, f"{self.url}/mcp", self.call("token", thread=thread))

    def send(self, thread, message):
        return self.call("send", thread=thread, message=message)

    def row(self, thread):
        return self.call("show", thread=thread)

    def mail(self, thread):
        mail, after = [], 0
        while "next" in (page := self.call("messages", thread=thread, after=after)):
            mail, after = mail + page["messages"], page["next"]
        return mail

    def states(self, thread):
        return [message["state"] for message in self.mail(thread)]

    def transcript(self, thread):
        return [(e["role"], e["text"]) for e in self.call("read", thread=thread)["entries"]]

    def wait_for(self, thread, status, seconds=30):
        def reached():
            row = self.row(thread)
            return row if row["status"] == status else None

        return until(reached, seconds, lambda: (self.row(thread), self.transcript(thread)[-4:]))

    def wait_for_pending(self, seconds=30):
        (item,) = until(lambda: self.call("pending"), seconds)
        return item

    def events(self, thread, event):
        """What the fake agent of a thread has logged."""
        log = self.fake / f"{thread}.log"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]

    def prompts(self, thread, at_least=0):
        until(
            lambda: len(self.events(thread, "prompt")) >= at_least,
            explain=lambda: (self.row(thread), self.transcript(thread)[-4:]),
        )
        return [entry["text"] for entry in self.events(thread, "prompt")]

    def open_gate(self, name):
        (self.fake / name).touch()

"""Real far sides, with the launchers that docs/launchers.md gives for them."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from real_agents.settings import INSTALLED, set_up_user
from support.needs import require
from support.waiting import until

MANUAL = Path(__file__).parents[2] / "docs/launchers.md"
SYSTEM_PATH = f"{os.defpath}:/usr/sbin:/sbin"
NEAR, FAR = "192.0.2.1", "192.0.2.2"  # Only within the two namespaces that `Sshd` makes.


def recipe(name):
    blocks = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    known = {k: v for block in blocks for k, v in tomllib.loads(block)["providers"].items()}
    return known[name]["launcher"]


def program(name):
    return require(shutil.which(name, path=SYSTEM_PATH), f"It needs `{name}`")


class FarSide(ExitStack):
    """It has a home of its own, and a network in which only the scripted model can be reached."""

    def __init__(self, hub, model):
        super().__init__()
        self.hub = hub
        self.user = hub.folder / "far-user"
        self.user.mkdir()
        self.agents = INSTALLED.resolve()
        self.variables = set_up_user(self.user, hub.project, model.url) | {"HOME": str(self.user)}
        adapters = sorted(self.agents.glob("home/agents/*/node_modules/.bin"))
        self.variables["PATH"] = ":".join(map(str, [self.agents / "bin", *adapters, os.defpath]))
        # A socket's path must be short.
        self.sockets = Path(self.enter_context(tempfile.TemporaryDirectory()))
        socket, port = self.sockets / "model", model.server_port
        self.background(program("socat"), f"UNIX-LISTEN:{socket},fork", f"TCP:127.0.0.1:{port}")
        until(socket.exists)
        self.relay = f"socat TCP-LISTEN:{port},bind=127.0.0.1,fork UNIX-CONNECT:{socket}"

    def background(self, *command):
        process = self.enter_context(subprocess.Popen(command, env={"PATH": SYSTEM_PATH}))
        self.callback(process.kill)
        return process

    def provide(self, name, agent, launcher):
        lines = [f"[providers.{name}]", f'agent = "{agent}"']
        lines += [f"launcher = {json.dumps(list(map(str, launcher)))}"]
        lines += [f"env.{key} = {json.dumps(value)}" for key, value in self.variables.items()]
        with self.hub.home.config.open("a") as config:
            print(*lines, sep="\n", file=config)

    def processes(self, thread):
        """Those of a thread's agent, on whichever side."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("THREADPOST_THREAD") == thread:
                    found.append(process)
        return found


class Bubblewrap(FarSide):
    def launcher(self):
        program("bwrap")
        words = [it.replace("/srv/box", str(self.user)) for it in recipe("boxed")]
        words.remove("--share-net")
        node = (self.agents / "bin/node").resolve().parents[1]
        for folder in (self.agents, node, self.sockets):
            words += ["--ro-bind", folder, folder]
        return [*words, "sh", "-c", f'{self.relay} >/dev/null 2>&1 & exec "$0"']


class Sshd(FarSide):
    """Two new network namespaces with a link between them. This machine's own is not changed."""

    def start(self):
        require(os.geteuid() == 0, "Network namespaces need root")
        for name in ("host", "client"):
            keygen = [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", ""]
            subprocess.run([*keygen, "-f", self.sockets / name], check=True)
        settings = {
            "HostKey": self.sockets / "host",
            "AuthorizedKeysFile": self.sockets / "client.pub",
            "SetEnv": f"HOME={self.user}",
            "LogLevel": "ERROR",
            **dict.fromkeys(("StrictModes", "PermitUserRC", "PasswordAuthentication"), "no"),
        }
        config = self.sockets / "sshd_config"
        config.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        far = self.background(
            *("unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-ec"),
            f"mount -t tmpfs none /run; mount -t tmpfs none {self.hub.home.path}; mkdir /run/sshd;"
            f" {program('ip')} link set lo up; {self.relay} &"
            f" exec {program('sshd')} -D -e -f {config}",
        )
        self.near = self.background("unshare", "--net", "sleep", "infinity")
        until((Path(f"/proc/{far.pid}/root") / "run/sshd.pid").exists)
        until(lambda: psutil.Process(self.near.pid).name() == "sleep")
        ip(self.near, f"link add name near type veth peer name far netns {far.pid}")
        for process, name, address in ((self.near, "near", NEAR), (far, "far", FAR)):
            ip(process, f"address add {address}/24 dev {name}")
            ip(process, f"link set {name} up")
        return self

    def link(self, state):
        ip(self.near, f"link set near {state}")

    def launcher(self, name):
        (self.sockets / "known").write_text(f"* {(self.sockets / 'host.pub').read_text()}")
        ssh, *words = recipe(name)
        # ssh takes the first value of each option.
        options = [
            f"ProxyCommand=nsenter --net --target {self.near.pid} socat - TCP:{FAR}:22",
            f"UserKnownHostsFile={self.sockets / 'known'}",
            f"IdentityFile={self.sockets / 'client'}",
            "ServerAliveInterval=2",
            *([f"ControlPath={self.sockets / 'shared'}"] if "-R" in words else []),
        ]
        return [ssh, "-F", os.devnull, *(f"-o{option}" for option in options), *words]


def ip(process, words):
    command = ["nsenter", "--net", "--target", str(process.pid), program("ip"), *words.split()]
    subprocess.run(command, check=True)

"""Installs a built-in agent's pinned adapter into home."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home
from threadpost.providers.builtin import BUILT_IN, NODE_VERSION
from threadpost.providers.programs import adapter_folder, adapter_node, adapter_programs

_ERROR_LINES = 8
_NPM_OPTIONS = (
    *("--save-exact", "--ignore-scripts", "--include=optional"),
    *("--no-audit", "--no-fund", "--loglevel=error"),
)


def node_problem() -> str | None:
    """What is wrong with the Node on the PATH, with the remedy."""
    remedy = f"Put Node {NODE_VERSION} or newer first on your PATH."
    if not (node := shutil.which("node")):
        return f"Node is not installed. {remedy}"
    version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout.strip()
    major = version.removeprefix("v").partition(".")[0]
    if not major.isdecimal() or int(major) < NODE_VERSION:
        return f"Node {version or 'here'} is too old for the agents. {remedy}"
    return None


def package_of(agent: str) -> str:
    if agent not in BUILT_IN:
        raise Refused("invalid", f"“{agent}” is not built in. Choose from {', '.join(BUILT_IN)}.")
    return BUILT_IN[agent].package


def installed_program(name: str, home: Home) -> str | None:
    """An agent's terminal program, where it came with the adapter."""
    return shutil.which(str(adapter_programs(home.path, name) / name))


def outdated(agent: str, home: Home) -> str | None:
    """What to do about an adapter in home that another version of Threadpost installed."""
    name, _, pinned = package_of(agent).rpartition("@")
    manifest = adapter_folder(home.path, agent) / "node_modules" / name / "package.json"
    with suppress(OSError, ValueError):  # Starting the adapter shows whether it is damaged.
        if (version := json.loads(manifest.read_bytes())["version"]) != pinned:
            return f"Version {version} is installed. Run `threadpost install {agent}` for {pinned}."
    return None


def install(agent: str, home: Home) -> Path:
    """Returns the folder that it is in. A failure leaves an earlier install as it was."""
    package = package_of(agent)
    if problem := node_problem():
        raise Refused("unavailable", problem)
    if not (npm := shutil.which("npm")):
        raise Refused("unavailable", "npm is not installed. It comes with Node.")
    # The one on the PATH may be a version manager's stand-in, which picks a Node for each folder.
    node = _run(["node", "--print", "process.execPath"], "Node does not run")
    home.create()
    folder = adapter_folder(home.path, agent)
    staging = folder.with_name(f"{agent}.new")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        command = [npm, "install", "--prefix", str(staging), *_NPM_OPTIONS, package]
        _run(command, f"npm could not install {package}")
        if agent == "opencode":
            _link_native_opencode(staging / "node_modules")
        # npm also succeeds where it could not fetch an optional package, as the native ones are.
        program, *arguments = BUILT_IN[agent].version_command
        _run(
            [str(staging / "node_modules" / ".bin" / program), *arguments],
            f"{package} does not run. npm may have failed to fetch its program for this machine",
        )
    except BaseException:
        shutil.rmtree(staging)
        raise
    shutil.rmtree(folder, ignore_errors=True)
    staging.rename(folder)
    adapter_node(home.path, agent).symlink_to(node)
    return folder


def _run(command: list[str], failure: str) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, errors="replace", stdin=subprocess.DEVNULL
        )
    except OSError as error:
        raise Refused("unavailable", f"{failure}: {error.strerror}.") from None
    if done.returncode:
        said = "\n".join(done.stderr.strip().splitlines()[:_ERROR_LINES])
        raise Refused("unavailable", f"{failure}:\n{said}")
    return done.stdout.strip()


def _link_native_opencode(modules: Path) -> None:
    """Its install script, which is not run, would pick the binary from the platform's package."""
    if binaries := sorted(modules.glob("opencode-*-*/bin/opencode"), key=lambda p: len(str(p))):
        link = modules / ".bin" / "opencode"
        link.unlink(missing_ok=True)
        link.symlink_to(".." / binaries[0].relative_to(modules))

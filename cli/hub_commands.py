"""Commands that start, stop, check and equip the hub."""

import os
import sys
from contextlib import suppress

import click

from threadpost.cli import display, launcher
from threadpost.cli.client import Client
from threadpost.cli.command import command, here, operator_home, show, wants_json
from threadpost.domain.refusals import Refused
from threadpost.domain.version import VERSION
from threadpost.hub.home import Home


@command("serve")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 picks a free one. Default: its last."
)
@click.option("--by-itself", is_flag=True, hidden=True)
def serve(port: int | None, by_itself: bool) -> None:
    """Run the hub in the foreground.

    Other commands start it in the background, so you need this only to choose its port or to run
    it as a service. It reads config.toml as it starts. Its environment lies beneath that of
    every project's agents.
    """
    from threadpost.hub import foreground

    home = operator_home()

    def on_ready(url: str) -> None:
        where = f"The hub of {display.short_path(str(home.path))} serves {url}. Ctrl-C stops it."
        show({"url": url, "pid": os.getpid(), "version": VERSION}, lambda: where)

    foreground.serve(home, port, by_itself, on_ready)


@command("status")
def status() -> None:
    """Say whether a hub runs, and where. Never starts one."""
    home = Home.from_environment()
    if not (client := launcher.find(home)):
        raise Refused("unavailable", f"No hub answers on {home.path}. Most commands start one.")
    _show_status(client)
    if client.address.version != VERSION:
        click.echo(launcher.other_version(client.address), err=True)


def _show_status(client: Client) -> None:
    url, pid, version, _ = client.address
    summary = f"The hub serves {url} (process {pid}, version {version})."
    show({"url": url, "pid": pid, "version": version}, lambda: summary)


@command("shutdown")
def shutdown() -> None:
    """Stop the hub and its agents.

    No mail is lost. Turns that this cuts short are run again when the hub next starts.
    """
    home = operator_home()
    if client := launcher.find(home):
        client.call("shutdown")
        launcher.wait_for_exit(home, client.address)
    show({"stopped": bool(client)}, lambda: "The hub has stopped." if client else "No hub runs.")


@command("restart")
def restart() -> None:
    """Let running turns end, then start the hub afresh.

    Do this after an upgrade, or after a change to config.toml or to your environment.
    `shutdown` does not wait for turns.
    """
    from threadpost.hub.admin.shells import remember_this_shell
    from threadpost.hub.config_file import read_config

    home = operator_home()
    config = read_config(home)  # A mistake in it must not cost the hub that runs.
    home.create()
    with suppress(Refused):  # A folder that is gone, or that git cannot read, is no project.
        remember_this_shell(home, config, here())
    if client := launcher.find(home):
        client.call("shutdown", after_turns=True)
        if sys.stderr.isatty() and not wants_json():
            click.echo(display.dim("Letting running turns end…"), err=True)
        launcher.wait_for_exit(home, client.address)
    _show_status(launcher.connect(home))


@command("install")
@click.argument("agent")
def install(agent: str) -> None:
    """Install a built-in agent: claude, codex, gemini or opencode.

    This puts a pinned version of its ACP adapter into Threadpost's home, with npm, and needs
    Node 22. The adapter uses the login and the settings that the agent has on this machine.
    """
    from threadpost.hub.admin import install as installer

    home = operator_home()
    package = installer.package_of(agent)
    if sys.stderr.isatty() and not wants_json():
        click.echo(display.dim(f"Installing {package}…"), err=True)
    folder = str(installer.install(agent, home))
    following = display.dim(f'Start a thread:  threadpost new --provider {agent} "a task"')
    summary = f"Installed {package} in {display.short_path(folder)}.\n{following}"
    show({"agent": agent, "package": package, "path": folder}, lambda: summary)


_MARKS = {"ok": click.style("✓", "green"), "absent": "-", "fault": click.style("✗", "red")}


@command("doctor")
def doctor() -> int:
    """Check the agents, Node, the config and the journal.

    Says how to mend each fault, and exits with status 1 if there is one.
    """
    from threadpost.hub.admin.doctor import Finding, examine

    home = Home.from_environment()
    if not (client := launcher.find(home)):
        hub = Finding("hub", "absent", "None runs. Most commands start one.")
    elif client.address.version != VERSION:
        hub = Finding("hub", "fault", launcher.other_version(client.address))
    else:
        hub = Finding("hub", "ok", client.address.url)
    findings = [hub, *examine(home)]
    rows = [
        (_MARKS[f.result], display.bold(f.check), display.printable(f.detail)) for f in findings
    ]
    show([finding._asdict() for finding in findings], lambda: "\n".join(display.table(rows)))
    return int(any(finding.result == "fault" for finding in findings))


@command("demo")
def demo() -> None:
    """Watch a team of scripted agents at work.

    An architect creates two developers, they report back, and it archives them. On a terminal this
    opens the console, with a proposal for you to approve, and runs until Ctrl-C. The processes,
    ACP, MCP and SQLite are real. It needs no account, and leaves nothing behind.
    """
    from threadpost.cli.demo import run

    run.demo()


COMMANDS = [demo, install, doctor, status, serve, restart, shutdown]

"""Commands that start, stop, check and equip the hub."""

import gc
import os
import sys

import click
lazy import pydantic
lazy import uvloop

from threadpost.cli import display, launcher
from threadpost.cli.client import Client
from threadpost.cli.command import command, operator_home, progress, show, wants_json
from threadpost.domain.refusals import Refused
from threadpost.domain.version import VERSION
from threadpost.hub.home import Home
lazy from threadpost.cli import restart as restarter
lazy from threadpost.cli.completion_scripts import script
lazy from threadpost.cli.demo import run as demo_run
lazy from threadpost.hub import foreground, lock
lazy from threadpost.hub.admin import install as installer
lazy from threadpost.hub.admin.doctor import Finding, examine
lazy from threadpost.hub.web.port import listen


@command("demo")
def demo() -> None:
    """Watch a team of scripted agents at work.

    An architect creates two developers, they report back, and it archives them. On a terminal this
    opens the console, with a proposal for you to approve, and runs until Ctrl-C. The processes,
    ACP, MCP and SQLite are real. It needs no account, and leaves nothing behind.
    """
    demo_run.demo()


@command("install")
@click.argument("agents", nargs=-1, required=True)
def install(agents: tuple[str, ...]) -> None:
    """Install built-in agents: claude, codex, gemini or opencode.

    This puts a pinned version of each one's ACP adapter into Threadpost's home, with npm, and needs
    Node 26. The adapter uses the login and the settings that the agent has on this machine.
    """
    home, results = operator_home(), []
    # All are looked up first, so that a misspelt name installs nothing.
    for agent, package in {agent: installer.package_of(agent) for agent in agents}.items():
        if sys.stderr.isatty():
            progress(display.dim(f"Installing {package}…"))
        folder = str(installer.install(agent, home))
        results.append({"agent": agent, "package": package, "path": folder})
        if not wants_json():
            click.echo(f"Installed {package} in {display.short_path(folder)}.")
    following = display.dim(f'Start a thread:  threadpost new --provider {agents[0]} "a task"')
    show(results if len(agents) > 1 else results[0], lambda: following)


_MARKS = {"ok": click.style("✓", "green"), "absent": "-", "fault": click.style("✗", "red")}


@command("doctor")
def doctor() -> int:
    """Check the agents, Node, the config and the journal.

    Says how to mend each fault, and exits with status 1 if there is one.
    """
    home = Home.from_environment()
    findings = [_examine_hub(home), *examine(home)]
    rows = [
        (_MARKS[f.result], display.bold(f.check), display.printable(f.detail)) for f in findings
    ]
    show([finding._asdict() for finding in findings], lambda: "\n".join(display.table(rows)))
    return int(any(finding.result == "fault" for finding in findings))


def _examine_hub(home: Home) -> Finding:
    owner = home.owner()
    try:
        if owner and not owner.has_port and lock.is_held(home):
            return Finding("hub", "ok", f"It is part of process {owner.pid}, and has no port.")
        client = launcher.reach(home)
        if not client and owner and owner.embedded:
            return Finding("hub", "absent", "It is part of another program, which is not running.")
        if not client:
            listen(home.last_port()).close()
            return Finding("hub", "absent", "None runs. Most commands start one.")
    except Refused as refusal:
        return Finding("hub", "fault", refusal.detail)
    except OSError as error:
        return Finding("hub", "fault", f"{error.filename} cannot be used: {error.strerror}.")
    if client.address.version != VERSION:
        return Finding("hub", "fault", launcher.other_version(client.address))
    return Finding("hub", "ok", client.address.url)


@command("status")
def status() -> None:
    """Say whether a hub runs, and where. Never starts one."""
    home = Home.from_environment()
    if not (client := launcher.reach(home)):
        launcher.refuse_if_embedded(home)
        raise Refused("unavailable", f"No hub answers on {home.path}. Most commands start one.")
    _show_status(client)
    if client.address.version != VERSION:
        click.echo(launcher.other_version(client.address), err=True)


def _show_status(client: Client) -> None:
    url, pid, version, _ = client.address
    summary = f"The hub serves {url} (process {pid}, version {version})."
    show({"url": url, "pid": pid, "version": version}, lambda: summary)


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
    gc.disable()  # Until the hub serves. It would take a fifth of the start, and free nothing.
    # The SDKs define hundreds of models that the hub never uses, and that are slow to build.
    # They load with `foreground`, which is first used below.
    pydantic.BaseModel.model_config["defer_build"] = True
    home = operator_home()

    def on_ready(url: str) -> None:
        where = f"The hub of {display.short_path(str(home.path))} serves {url}. Ctrl-C stops it."
        show({"url": url, "pid": os.getpid(), "version": VERSION}, lambda: where)

    uvloop.run(foreground.serve(home, port, "command" if by_itself else "serve", on_ready))


@command("restart")
def restart() -> None:
    """Let running turns end, then start the hub afresh.

    Do this after an upgrade, or after a change to config.toml. The agents of the current folder's
    project get this shell's environment. Ctrl-C while it waits leaves the hub running as it was.
    `shutdown` does not wait for turns.
    """
    _show_status(restarter.restart(operator_home()))


@command("shutdown")
def shutdown() -> None:
    """Stop the hub and its agents.

    No mail is lost. Turns that this cuts short are run again when the hub next starts.
    """
    home = operator_home()
    lock.resume(home)
    if client := launcher.reach(home):
        client.call("shutdown")
        launcher.wait_for_exit(home, client.address)
    show({"stopped": bool(client)}, lambda: "The hub has stopped." if client else "No hub runs.")


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, threads and pending ids.

    \b
      eval "$(threadpost completion bash)"    in ~/.bashrc
      eval "$(threadpost completion zsh)"     in ~/.zshrc, after compinit
      threadpost completion fish | source     in ~/.config/fish/config.fish
    """
    click.echo(script(shell, context.find_root().command))

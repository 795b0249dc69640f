"""Commands for agents and clients that the hub does not run."""

import os
from contextlib import closing

import click

from threadpost.cli import completion
from threadpost.cli.client import Client, Json
from threadpost.cli.command import here, operator_home, progress
from threadpost.cli.display import printable
from threadpost.cli.launcher import connect
from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home
lazy from threadpost.cli.stdio_bridge import serve
lazy from threadpost.hub.admin.install import installed_program
lazy from threadpost.hub.log import log_to
lazy from threadpost.terminals import launch
lazy from threadpost.terminals.link import Link


@click.command("run")
@click.argument("agent")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[-- ARGS]")
@click.option(
    "--thread",
    shell_complete=completion.threads(),
    help="Open this thread's conversation, in place of a new one.",
)
@click.option("--title", help="Its name. Without one, your first prompt names it.")
@click.option("--worktree", is_flag=True, help="Give it a git worktree and a branch of its own.")
def run(
    agent: str, arguments: tuple[str, ...], thread: str | None, title: str | None, worktree: bool
) -> None:
    """Open an agent's own terminal interface as a thread.

    AGENT is claude, codex, gemini or opencode, and gets ARGS. Siblings can then message it, and
    wake it where the agent has a way. None of its settings files is changed.

    \b
      threadpost run claude --title Lead
      threadpost run codex --worktree        on a branch of its own
      threadpost run claude -- --continue    bring in your latest conversation here
      threadpost run claude --thread Lead    open it again, or borrow one that the hub runs
      threadpost set Lead --headless         once it is closed, let the hub run it
    """

    def installed() -> str | None:
        return installed_program(agent, home)

    def find_hub() -> tuple[Client, str] | None:
        return (Client(address), address.url) if (address := home.address()) else None

    if worktree and thread:
        raise click.UsageError("--worktree is for a new thread. That of --thread has its folder.")
    home, folder = operator_home(), here()
    program = launch.find_program(agent, installed)
    with closing(connect(home)) as hub:
        hub.share_environment(folder)
        given = {"thread": thread, "title": title, "worktree": worktree}
        opened = hub.call("terminal_open", agent=agent, pid=os.getpid(), folder=folder, **given)
        ready = _when_ready(hub, opened)
    launch.become(
        agent, program, arguments, ready, Link(find_hub, **opened), lambda: log_to(home.log)
    )


def _when_ready(hub: Client, opened: Json) -> Json:
    for step in hub.stream("terminal_start", **opened):
        if "failure" in step:
            raise Refused("unavailable", step["failure"])
        if "start" in step:
            return dict(step)
        progress(printable(step["progress"]))
    raise Refused(
        "unavailable", f"The hub went away. Try again with `--thread {opened['thread']}`."
    )


@click.command("mcp")
def mcp() -> None:
    """Serve the tools over stdio, for a client that has no HTTP.

    It acts as the thread whose token is in THREADPOST_TOKEN.

    \b
      threadpost new --provider external --title Editor
      threadpost token Editor
    """
    if not (token := os.environ.get("THREADPOST_TOKEN", "").strip()):
        raise Refused(
            "invalid", "Set THREADPOST_TOKEN to a thread's token. See `threadpost mcp --help`."
        )
    if not (token.isascii() and token.isprintable()):
        raise Refused("invalid", "THREADPOST_TOKEN is not a token. See `threadpost token --help`.")
    serve(Home.from_environment(), token)

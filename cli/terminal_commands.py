"""Commands for agents and clients that the hub does not run."""

import os
from contextlib import closing

import click

from threadpost.cli.client import Client
from threadpost.cli.command import here, operator_home
from threadpost.cli.launcher import connect
from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home


@click.command("run")
@click.argument("agent")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[-- ARGS]")
@click.option("--thread", help="Open this thread's conversation, in place of a new one.")
@click.option("--title", help="Its name. Without one, your first prompt names it.")
def run(agent: str, arguments: tuple[str, ...], thread: str | None, title: str | None) -> None:
    """Open an agent's own terminal interface as a thread.

    AGENT is claude, codex, gemini or opencode, and gets ARGS. Siblings can then message it, and
    wake it where the agent has a way. None of its settings files is changed.

    \b
      threadpost run claude --title Lead
      threadpost run codex -- --search
      threadpost run claude --thread Lead    open it again, or borrow one that the hub runs
      threadpost set Lead --headless         once it is closed, let the hub run it
    """
    from threadpost.hub.log import log_to
    from threadpost.terminals import launch

    def installed() -> str | None:
        from threadpost.hub.admin.install import installed_program

        return installed_program(agent, home)

    def find_hub() -> tuple[Client, str] | None:
        return (Client(address), address.url) if (address := home.address()) else None

    home, folder = operator_home(), here()
    program = launch.find_program(agent, installed)
    with closing(connect(home)) as hub:
        start = hub.call(
            "terminal_open", agent=agent, pid=os.getpid(), folder=folder, thread=thread, title=title
        )
    launch.become(agent, program, arguments, start, find_hub, lambda: log_to(home.log))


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
    from threadpost.cli.stdio_bridge import serve

    serve(Home.from_environment(), token)


COMMANDS = [run, mcp]

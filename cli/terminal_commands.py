"""Commands for agents and clients that the hub does not run."""

import os

import click

from threadpost.cli.command import here, operator_home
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
    from threadpost.terminals.launch import become

    become(agent, arguments, operator_home(), here(), thread, title)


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

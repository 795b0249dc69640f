"""The entry point: the list of commands, and the one place where a failure is shown."""

import io
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import NoReturn

import click

from threadpost.cli import (
    consent_commands,
    console_commands,
    hub_commands,
    journal_commands,
    mail_commands,
    search_command,
    terminal_commands,
    thread_commands,
    worktree_commands,
)
from threadpost.cli.command import json_option, print_json
from threadpost.cli.display import printable
from threadpost.domain.refusals import Refused
from threadpost.domain.version import VERSION
from threadpost.hub.home import Home


def _commands_in(*modules: ModuleType) -> list[click.Command]:
    """In the order in which they are defined."""
    members = (it for module in modules for it in vars(module).values())
    return [it for it in members if isinstance(it, click.Command)]


SECTIONS = {
    "Threads": _commands_in(thread_commands),
    "Their work": _commands_in(worktree_commands),
    "Your own agents and clients": _commands_in(terminal_commands),
    "Messages": _commands_in(mail_commands, search_command),
    "What waits for you": _commands_in(consent_commands),
    "The whole team": _commands_in(console_commands),
    "The hub": _commands_in(hub_commands),
    "The journal": _commands_in(journal_commands),
}


class Sectioned(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, commands in SECTIONS.items():
            with formatter.section(section):
                formatter.write_dl([(f"{c.name:<10}", c.get_short_help_str(70)) for c in commands])


def _change_folder(_: click.Context, __: click.Parameter, folder: str | None) -> None:
    if folder is None:
        return
    if os.environ.get("THREADPOST_HOME"):  # It may be relative to where the command was typed.
        os.environ["THREADPOST_HOME"] = str(Home.from_environment().path)
    os.chdir(folder)


@click.group(
    cls=Sectioned,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    invoke_without_command=True,
)
@click.version_option(VERSION, message="threadpost %(version)s")
@click.option(
    "-C",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIR",
    expose_value=False,
    callback=_change_folder,
    help="Run as if started in DIR.",
)
@json_option
@click.pass_context
def threadpost(context: click.Context) -> None:
    """Let the coding agents on a project message each other.

    Each conversation is a thread. A message starts or resumes the agent of the thread that it is
    for. Commands act on the project of the current folder, and start the hub if none runs.
    THREAD is a thread's title, its id, or the start of its id.

    \b
      threadpost demo                      watch a scripted team; needs no account
      threadpost                           open the console in your browser
      threadpost run claude                your own Claude Code, as a thread
      threadpost install claude            once for each agent
      threadpost new --title Lead "Have a new thread review src/api.py"
      threadpost read Lead --follow        watch it work
      threadpost pending                   see what needs your answer
    """
    if context.invoked_subcommand is None:
        context.invoke(console_commands.console)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Agents write characters that a locale may lack.
    if "_THREADPOST_COMPLETE" in os.environ:
        import_module("threadpost.cli.completion_scripts")
    colour = False if os.environ.get("NO_COLOR") else None
    try:
        sys.exit(threadpost(prog_name="threadpost", standalone_mode=False, color=colour))
    except Refused as refusal:
        _fail(refusal, 1)
    except click.UsageError as error:
        where = error.ctx.command_path if error.ctx else "threadpost"
        _fail(Refused("invalid", f"{error.format_message()} See `{where} --help`."), 2)
    except click.Abort:
        sys.exit(130)
    except OSError as error:
        about = f": {os.fsdecode(error.filename)}" if error.filename else ""
        _fail(Refused("unavailable", f"{error.strerror or error}{about}."), 1)


def _fail(refusal: Refused, status: int) -> NoReturn:
    # A mistake in the arguments may come before click has seen the flag.
    words = sys.argv[1:]
    if "--json" in (words[: words.index("--")] if "--" in words else words):
        print_json(refusal.as_json())
    else:
        click.echo(f"threadpost: {printable(refusal.detail)}", err=True)
    sys.exit(status)

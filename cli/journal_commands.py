"""Commands that look after the journal."""

import sys
from pathlib import Path

import click

from threadpost.cli import display
from threadpost.cli.command import command, here, hub, operator_home, show, wants_json
from threadpost.domain.refusals import Refused
from threadpost.domain.text import counted


@command("backup")
@click.argument("file", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--restore", is_flag=True, help="Put FILE in the journal's place. No hub may run.")
def backup(file: Path, restore: bool) -> None:
    """Copy the journal to FILE, or restore it from there.

    The copy is consistent even while agents work. It holds every project's threads, mail and
    transcripts. Restoring keeps the journal that it replaces, under another name.

    \b
      threadpost backup ~/threadpost-monday.db
      threadpost shutdown && threadpost backup --restore ~/threadpost-monday.db
    """
    from threadpost.hub.admin import backups

    home, name = operator_home(), display.short_path(str(file))
    if restore:
        kept = backups.restore(home, file)
        note = (
            f" The journal that was there is now {display.short_path(str(kept))}." if kept else ""
        )
        show({"path": str(file), "kept": kept and str(kept)}, lambda: f"Restored {name}.{note}")
    else:
        backups.back_up(home, file)
        size = file.stat().st_size
        show({"path": str(file), "bytes": size}, lambda: f"Wrote {name} ({size / 1e6:.1f} MB).")


@command("purge")
@click.argument("thread", required=False)
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0, 1e6),
    metavar="DAYS",
    help="Every archived thread that has not changed for this long.",
)
@click.option("--all", "everywhere", is_flag=True, help="With --older-than: in every project.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def purge(thread: str | None, days: float | None, everywhere: bool, yes: bool) -> None:
    """Delete archived threads for good.

    Their mail and transcripts are overwritten in the journal. What they sent to other threads
    stays, and so do their worktrees, their branches and their agents' own histories.

    \b
      threadpost purge "Old experiment"
      threadpost purge --older-than 30 --all --yes
    """
    if (thread is None) == (days is None) or (everywhere and thread is not None):
        raise Refused("invalid", "Name one THREAD, or give --older-than DAYS.")
    client = hub()
    rows = client.call(
        "purgeable", thread=thread, folder=None if everywhere else here(), days=days or 0
    )
    if rows and not yes:
        what = counted(len(rows), "archived thread")
        if wants_json() or not sys.stdin.isatty():
            raise Refused("invalid", f"That would delete {what} for good. Add --yes to do it.")
        click.echo(display.threads(rows))
        click.confirm(f"Delete {what} for good?", abort=True)
    purged = client.call("purge", threads=[row["threadId"] for row in rows])
    show(purged, lambda: f"Deleted {counted(len(purged), 'thread')}.")


COMMANDS = [backup, purge]

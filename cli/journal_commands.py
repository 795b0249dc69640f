"""Commands that look after the journal."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
lazy import subprocess

import click

from threadpost.cli import completion, display
from threadpost.cli.client import Json
from threadpost.cli.command import command, here, hub, operator_home, show, wants_json
from threadpost.domain.refusals import Refused
from threadpost.domain.text import counted
lazy from threadpost.hub.admin import backups
lazy from threadpost.hub.admin.backups import Restored


@command("backup")
@click.argument("file", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--restore", is_flag=True, help="Put FILE in the journal's place. No hub may run.")
def backup(file: Path, restore: bool) -> None:
    """Copy the journal to FILE, or restore it from there.

    The copy is consistent even while agents work. It holds every project's threads, mail and
    transcripts. Restoring keeps the journal that it replaces, under another name, and lists the
    tokens, grants and permissions that come back.

    \b
      threadpost backup ~/threadpost-monday.db
      threadpost shutdown && threadpost backup --restore ~/threadpost-monday.db
    """
    home = operator_home()
    if restore:
        _show_restored(file, backups.restore(home, file))
    else:
        backups.back_up(home, file)
        size, name = file.stat().st_size, display.short_path(str(file))
        show({"path": str(file), "bytes": size}, lambda: f"Wrote {name} ({size / 1e6:.1f} MB).")


def _show_restored(file: Path, restored: Restored) -> None:
    def named(thread: str) -> str:
        return display.named(restored.titles[thread] or "Untitled", thread)

    lines = [f"Restored {display.short_path(str(file))}."]
    if restored.kept:
        lines.append(f"The journal that was there is now {display.short_path(str(restored.kept))}.")
    if restored.repeats:
        lines.append(
            f"{counted(restored.repeats, 'message')} had not been handled when the backup was made."
            " Each comes again, marked as a repeat."
        )
    if restored.rights:
        lines.append("These come back as they were then:")
    rights: dict[str, list[Json]] = {"tokens": [], "grants": [], "permissions": []}
    for right in restored.rights:
        kind, thread, value = right
        facts = {"threadId": thread, "takenBack": right in restored.taken_back}
        if kind == "token":
            rights["tokens"].append(facts)
            words, remedy = "has the token that it had then", f"token {thread}"
        elif kind == "grant":
            rights["grants"].append(facts | {"reader": thread, "threadId": value})
            words, remedy = f"may read {named(value)}", f"grant {thread} {value} --revoke"
        else:
            rights["permissions"].append(facts | {"permissions": value})
            words, remedy = f"has the permissions `{value}`", f"set {thread} --permissions ask"
        lines.append(f"  {named(thread)} {words}.")
        if facts["takenBack"]:
            lines.append(f"    You had ended this since. `threadpost {remedy}` ends it again.")
    kept = restored.kept and str(restored.kept)
    result = {"path": str(file), "kept": kept, "repeats": restored.repeats} | rights
    show(result, lambda: "\n".join(lines))


@command("purge")
@click.argument("thread", required=False, shell_complete=completion.threads(archived=True))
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
    lines = [f"Deleted {counted(len(purged), 'thread')}."]
    if purged:
        lines.append(
            "What they sent to other threads stays, and so do their agents' own histories"
            " and your backups."
        )
    if left := list(_left_behind([row for row in rows if row["threadId"] in purged])):
        lines += ["These stay too, until they are merged and you run `threadpost clean`:", *left]
    show(purged, lambda: "\n".join(lines))


def _left_behind(rows: list[Json]) -> Iterator[str]:
    """The worktrees and branches that the hub made for these threads, where they still exist."""
    for row in rows:
        folder, branch = Path(row["workspace"]), f"threadpost/{row['threadId']}"
        if row["workspaceKind"] != "worktree" or folder.name != row["threadId"]:
            continue
        if folder.exists():
            yield f"  the worktree {display.short_path(str(folder))}"
        if branch in _branches(row["project"]):
            yield f"  the branch {branch}"


@cache
def _branches(project: str) -> set[str]:
    listing = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/threadpost"]
    done = subprocess.run(["git", "--git-dir", project, *listing], capture_output=True)
    return set(os.fsdecode(done.stdout).split())

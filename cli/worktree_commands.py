"""Commands that collect the threads' work from their worktrees."""

from collections.abc import Iterator

import click

from threadpost.cli import completion, display
from threadpost.cli.client import Json
from threadpost.cli.command import command, here, hub, show, wants_json
from threadpost.domain.text import counted

_PATHS_SHOWN = 5
_PATCH_STYLES = {"+": "green", "-": "red", "@": "cyan"}


@command("diff")
@click.argument("thread", shell_complete=completion.threads())
@click.option("--stat", is_flag=True, help="List the files, without the patch.")
def diff(thread: str, stat: bool) -> None:
    """Show what a thread's worktree has changed since it began.

    It includes what is not committed, and names the other active threads that changed the same
    files.

    \b
      threadpost diff Paging --stat
      threadpost diff Paging | less
    """
    with_patch = not (stat or wants_json())
    changes = hub().call("diff", thread=thread, folder=here(), patch=with_patch)
    show(changes, lambda: "\n".join([*_summary(changes), *_patch(changes)]))


def _summary(changes: Json) -> Iterator[str]:
    files, commits = changes["files"], changes["commits"]
    yield (
        f"{display.bold(changes['branch'] or 'A detached HEAD')}: {counted(len(commits), 'commit')}"
        f" and {counted(len(files), 'changed file')} since {changes['base'][:12]}."
    )
    for it in commits:
        yield f"  {display.dim(it['commit'][:12])} {_line(it['subject'])}"
    if files:
        yield ""
        yield from (f"  {line}" for line in display.table([*map(_file_cells, files)]))
    if changes["uncommitted"] or changes["overlaps"]:
        yield ""
    if uncommitted := changes["uncommitted"]:
        yield f"Not committed, so a merge would miss it: {_listed(uncommitted)}"
    for it in changes["overlaps"]:
        yield f"Also changed by {display.name_of(it)}: {_listed(it['paths'])}"


def _file_cells(file: Json) -> list[str]:
    if file["added"] is None:
        return [_line(file["path"]), display.dim("binary"), ""]
    added, removed = f"+{file['added']:,}", f"-{file['removed']:,}"
    return [_line(file["path"]), click.style(added, fg="green"), click.style(removed, fg="red")]


def _patch(changes: Json) -> Iterator[str]:
    if patch := changes.get("patch"):
        yield ""
        for line in display.printable(patch).removesuffix("\n").split("\n"):
            if line.startswith("diff --git "):
                yield display.bold(line)
            else:
                colour = _PATCH_STYLES.get(line[:1])
                yield click.style(line, fg=colour) if colour else line
    if changes.get("patchIsCut"):
        yield f"\nThe patch is cut short here. In the worktree: git diff {changes['base'][:12]}"


def _listed(paths: list[str]) -> str:
    more = len(paths) - _PATHS_SHOWN
    return ", ".join(map(_line, paths[:_PATHS_SHOWN])) + (f" and {more:,} more" if more > 0 else "")


def _line(text: str) -> str:
    """An agent chooses a file's name, which may hold a line break."""
    return display.printable(text).replace("\n", r"\n")


@command("clean")
def clean() -> None:
    """Remove the worktrees and branches of archived threads, once merged.

    A worktree with uncommitted changes, or with commits that none of your branches has, is kept,
    and listed with the reason. Files that git ignores go with their worktree.

    \b
      threadpost archive Paging
      git merge threadpost/thread_k3v9x2ab
      threadpost clean
    """
    cleaned = hub().call("clean", folder=here())
    lines = [f"Removed the worktree and branch of {_owner(it)}." for it in cleaned["removed"]]
    for it in cleaned["kept"]:
        lines.append(f"Kept the worktree of {_owner(it)}. {_line(it['reason'])}")
        lines.append(display.dim(f"  {it['branch']} in {display.short_path(it['workspace'])}"))
    show(cleaned, lambda: "\n".join(lines) or "This project has no worktrees of threads.")


def _owner(worktree: Json) -> str:
    return display.name_of(worktree) if worktree["title"] else f"the purged {worktree['threadId']}"

"""Commands that make, list and change threads."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import click

from threadpost.cli import completion, display, waiting
from threadpost.cli.client import Client, Json
from threadpost.cli.command import command, here, hub, hub_for_work, message_text, progress, show
from threadpost.domain.refusals import Refused

_permissions = click.option(
    "--permissions",
    type=click.Choice(["ask", "workspace", "allow"]),
    help="ask: its agent's requests come to you. workspace: it works in its own workspace unasked."
    " allow: all requests are granted, whoever gave it the task.",
)


@command("new")
@click.argument("message", required=False)
@click.option("--title", help="Its name. Without one, its first message names it.")
@click.option(
    "--provider", help="claude, codex, gemini, opencode, external, or one from the config."
)
@click.option("--model", help="A model, by the name that its agent uses.")
@click.option("--worktree", is_flag=True, help="Give it a git worktree and a branch of its own.")
@_permissions
@waiting.wait_options
def new(message: str | None, wait: bool, timeout: float | None, **options: object) -> int:
    """Make a thread, and start it on MESSAGE if there is one.

    \b
      threadpost new "Review src/api.py, and tell me what you find"
      threadpost new --title Tests --provider codex --worktree
      threadpost new --title Planner - < plan.md
      threadpost new --worktree --permissions workspace --wait "Fix the failing test"
    """
    waiting.check_options(wait, timeout)
    if wait and message is None:
        raise Refused("invalid", "--wait needs a MESSAGE, or there is nothing to wait for.")
    text = None if message is None else message_text(message)
    client = hub()
    client.share_environment(here())
    row = client.call("new", folder=here(), message=text, **options)
    thread = row["threadId"]
    if row["provider"] == "external":
        following = f"Connect a client:  threadpost token {thread}"
    elif text is None:
        following = f'Give it work:  threadpost send {thread} "…"'
    else:
        following = f"Watch it:  threadpost read {thread} --follow"
    where = f"{display.printable(row['provider'])} in {display.short_path(row['workspace'])}"
    lines = [f"Made {display.name_of(row)}: {where}.", *display.notes(row), display.dim(following)]
    if not wait:
        show(row, lambda: "\n".join(lines))
        return 0
    progress("\n".join(lines))
    return waiting.wait_for(client, thread, timeout, threadId=thread)


@command("list")
@click.option("--archived", is_flag=True, help="List archived threads in place of active ones.")
@click.option("--all", "everywhere", is_flag=True, help="List the threads of every project.")
def list_threads(archived: bool, everywhere: bool) -> None:
    """List this project's threads, with their status and usage.

    \b
    working   it has a turn
    idle      ready for a message
    stopped   no agent runs; a message starts or resumes it
    waiting   it needs you: see `threadpost pending`
    blocked   its agent cannot run; the hub keeps trying
    """
    client = hub()
    rows = client.call("list_threads", folder=None if everywhere else here(), archived=archived)

    def for_people() -> str:
        if not rows:
            if archived:
                return "No thread is archived."
            return 'No threads yet. Start one with `threadpost new "a task"`.'
        return "\n\n".join(_by_project(client, rows, named=everywhere))

    show(rows, for_people)


def _by_project(client: Client, rows: list[Json], *, named: bool) -> Iterator[str]:
    project = itemgetter("project")
    usage = client.call("usage", projects=sorted({*map(project, rows)}))
    for path, its in groupby(sorted(rows, key=project), project):
        lines = [display.bold(display.short_path(path.removesuffix("/.git")))] if named else []
        lines.append(display.threads([*its]))
        if path in usage:
            lines.append(display.project_usage(usage[path]))
        yield "\n".join(lines)


@command("set")
@click.argument("thread", shell_complete=completion.threads())
@click.option("--title", help="A new name.")
@click.option("--model", help="The model for its next turns. '' is the agent's own default.")
@_permissions
@click.option("--headless", is_flag=True, help="Hand a closed terminal's conversation to the hub.")
def set_thread(thread: str, headless: bool, **changes: object) -> None:
    """Change a thread's title, model or permissions, or have the hub run it."""
    if not headless and all(value is None for value in changes.values()):
        raise Refused(
            "invalid", "Say what to change: --title, --model, --permissions or --headless."
        )
    row = hub().call("set", thread=thread, folder=here(), headless=headless, **changes)
    model = display.printable(row.get("model", "default"))
    summary = f"{display.name_of(row)}: model {model}, permissions {row['permissions']}."
    show(row, lambda: f"{summary} The hub runs its turns." if headless else summary)


@command("archive")
@click.argument("threads", nargs=-1, required=True, shell_complete=completion.threads())
def archive(threads: tuple[str, ...]) -> None:
    """Put threads away, and stop their agents.

    A running turn is cancelled. A thread's mail, transcript and worktree are kept for `restore`.
    """
    _for_each(hub(), "archive", "Archived", threads)


@command("restore")
@click.argument(
    "threads", nargs=-1, required=True, shell_complete=completion.threads(archived=True)
)
def restore(threads: tuple[str, ...]) -> None:
    """Bring archived threads back. Mail that waits for them goes on."""
    _for_each(hub_for_work(), "restore", "Restored", threads)


def _for_each(client: Client, action: str, verb: str, threads: tuple[str, ...]) -> None:
    if len(threads) == 1:
        result = client.call(action, thread=threads[0], folder=here())
        rows = [result]
    else:
        # All are looked up first, so that a misspelt name changes nothing.
        named = [client.call("show", thread=thread, folder=here()) for thread in threads]
        found = {row["threadId"]: row for row in named}
        result = rows = [
            row
            if (row["status"] == "archived") == (action == "archive")
            else client.call(action, thread=thread)
            for thread, row in found.items()
        ]
    show(result, lambda: "\n".join(f"{verb} {display.name_of(row)}." for row in rows))


@command("token")
@click.argument("thread", shell_complete=completion.threads())
def token(thread: str) -> None:
    """Connect an MCP client of your own as an external thread.

    Prints the MCP address and a new token. The thread's earlier token stops working.

    \b
      threadpost new --provider external --title Editor
      threadpost token Editor
    """
    client = hub()
    secret, url = client.call("token", thread=thread, folder=here()), f"{client.address.url}/mcp"
    note = display.dim("The token is shown only now. The client gets its mail with thread_inbox.")
    lines = [f"URL     {url}", f"Header  Authorization: Bearer {secret}", note]
    show({"url": url, "token": secret}, lambda: "\n".join(lines))

"""Commands that make, list and change threads."""

from itertools import groupby
from operator import itemgetter

import click

from threadpost.cli import display
from threadpost.cli.client import Json
from threadpost.cli.command import command, here, hub, hub_for_work, message_text, show
from threadpost.domain.refusals import Refused

_permissions = click.option(
    "--permissions",
    type=click.Choice(["ask", "allow"]),
    help="ask: its agent's requests come to you. allow: all are granted, whoever gave it the task.",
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
def new(message: str | None, **options: object) -> None:
    """Make a thread, and start it on MESSAGE if there is one.

    \b
      threadpost new "Review src/api.py, and tell me what you find"
      threadpost new --title Tests --provider codex --worktree
      threadpost new --title Planner - < plan.md
    """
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
    show(row, lambda: "\n".join(lines))


@command("list")
@click.option("--archived", is_flag=True, help="List archived threads in place of active ones.")
@click.option("--all", "everywhere", is_flag=True, help="List the threads of every project.")
def list_threads(archived: bool, everywhere: bool) -> None:
    """List this project's threads, and how each is getting on.

    \b
    working   it has a turn
    idle      ready for a message
    stopped   no agent runs; a message starts or resumes it
    waiting   it needs you: see `threadpost pending`
    blocked   its agent cannot run; the hub keeps trying
    """
    rows = hub().call("list_threads", folder=None if everywhere else here(), archived=archived)

    def for_people() -> str:
        if not rows:
            if archived:
                return "No thread is archived."
            return 'No threads yet. Start one with `threadpost new "a task"`.'
        return "\n\n".join(_by_project(rows)) if everywhere else display.threads(rows)

    show(rows, for_people)


def _by_project(rows: list[Json]) -> list[str]:
    project = itemgetter("project")
    return [
        f"{display.bold(display.short_path(path.removesuffix('/.git')))}\n{display.threads([*its])}"
        for path, its in groupby(sorted(rows, key=project), project)
    ]


@command("set")
@click.argument("thread")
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
@click.argument("thread")
def archive(thread: str) -> None:
    """Put a thread away, and stop its agent.

    A running turn is cancelled. Its mail, transcript and worktree are kept for `restore`.
    """
    row = hub().call("archive", thread=thread, folder=here())
    show(row, lambda: f"Archived {display.name_of(row)}.")


@command("restore")
@click.argument("thread")
def restore(thread: str) -> None:
    """Bring an archived thread back. Mail that waits for it goes on."""
    row = hub_for_work().call("restore", thread=thread, folder=here())
    show(row, lambda: f"Restored {display.name_of(row)}.")


@command("token")
@click.argument("thread")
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


COMMANDS = [new, list_threads, set_thread, archive, restore, token]

"""Commands by which the operator consents, refuses, stops and releases."""

import click

from threadpost.cli import completion, display, pending_items
from threadpost.cli.command import command, here, hub, hub_for_work, message_text, show
from threadpost.domain.refusals import Refused

_everywhere = click.option(
    "--all", "everywhere", is_flag=True, help="Every thread of every project."
)


@command("pending")
def pending() -> None:
    """Show all that waits for you, in every project, and how to answer it.

    \b
    permission  an agent asks to run a command or change a file
    question    an agent asks you something
    proposal    an agent wants to start a thread
    held        mail that you stopped, or that reached a limit
    blocked     a thread's agent cannot run
    failed      mail that has used up its tries
    stalled     a turn has long been silent, or without a free agent
    """
    client = hub()
    items = client.call("pending")
    show(items, lambda: pending_items.listed(client, items) or "Nothing waits for you.")


@command("approve")
@click.argument("id", shell_complete=completion.pending(lambda kind: kind != "question"))
@click.option(
    "--always",
    is_flag=True,
    help="Pick the agent's own lasting option. `threadpost pending` shows what that covers.",
)
@click.option(
    "--workspace",
    is_flag=True,
    help="Also give the thread the permissions `workspace`, so that it asks less.",
)
def approve(id: str, always: bool, workspace: bool) -> None:
    """Grant a request or a proposal, or let mail or a turn go on.

    ID is from `threadpost pending`, which says what this does to each item.
    """
    item = hub_for_work().call("approve", id=id, always=always, workspace=workspace)
    widened = "\nThe thread now has the permissions `workspace`." if workspace else ""
    show(item, lambda: pending_items.outcome(item, approved=True) + widened)


@command("deny")
@click.argument("id", shell_complete=completion.pending())
@click.option("--reason", help="Why, or what to do instead. The agent is told.")
def deny(id: str, reason: str | None) -> None:
    """Refuse a request, a question or a proposal, or give mail up.

    ID is from `threadpost pending`, which says what this does to each item. The agent that asked,
    or sent the mail, is told.
    """
    item = hub().call("deny", id=id, reason=reason)
    show(item, lambda: pending_items.outcome(item, approved=False))


@command("answer")
@click.argument("id", shell_complete=completion.pending(lambda kind: kind == "question"))
@click.argument("text")
def answer(id: str, text: str) -> None:
    """Answer an agent's question.

    ID is from `threadpost pending`. TEXT is one of the question's choices, or your own words.
    With - as TEXT, it is read from standard input.
    """
    words = message_text(text)
    item = hub_for_work().call("answer", id=id, text=words)
    show(item, lambda: f"Answered {display.name_of(item)}.")


def _one_or_all(action: str, verb: str, thread: str | None, everywhere: bool) -> None:
    if everywhere == (thread is not None):
        raise Refused("invalid", "Name one THREAD, or give --all.")
    client = hub() if action == "stop" else hub_for_work()
    if everywhere:
        result = rows = client.call(f"{action}_all")
    else:
        result = client.call(action, thread=thread, folder=here())
        rows = [result]
    lines = [f"{verb} {display.name_of(row)}." for row in rows]
    show(result, lambda: "\n".join(lines) or f"There is nothing to {action}.")


@command("stop")
@click.argument("thread", required=False, shell_complete=completion.threads())
@_everywhere
def stop(thread: str | None, everywhere: bool) -> None:
    """Cancel a thread's turn, and hold its mail.

    Nothing is dropped. The mail goes on when you `release` the thread or `send` to it.
    """
    _one_or_all("stop", "Stopped", thread, everywhere)


@command("release")
@click.argument("thread", required=False, shell_complete=completion.threads())
@_everywhere
def release(thread: str | None, everywhere: bool) -> None:
    """Let held or failed mail go on.

    A blocked thread is tried again at once.
    """
    _one_or_all("release", "Released", thread, everywhere)


@command("grant")
@click.argument("reader", shell_complete=completion.threads())
@click.argument("thread", shell_complete=completion.threads())
@click.option("--revoke", is_flag=True, help="Take the grant back.")
def grant(reader: str, thread: str, revoke: bool) -> None:
    """Let READER's agent read THREAD's transcript.

    Writing #thread_abc in a message to READER does the same.
    """
    done = hub().call("grant", reader=reader, thread=thread, folder=here(), revoke=revoke)
    may = "may no longer" if revoke else "may now"
    show(done, lambda: f"{done['reader']} {may} read {done['threadId']}.")

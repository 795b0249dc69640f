"""Commands by which the operator consents, refuses, stops and releases."""

import click

from threadpost.cli import display
from threadpost.cli.client import Json
from threadpost.cli.command import command, here, hub, hub_for_work, show
from threadpost.domain.refusals import Refused

_everywhere = click.option(
    "--all", "everywhere", is_flag=True, help="Every thread of every project."
)


@command("pending")
def pending() -> None:
    """Show all that waits for you, in every project.

    That is requests for permission, proposed threads and held mail, which you answer with
    `approve` or `deny`. Below them come threads that are blocked or have failed mail.
    """
    client = hub()
    items = client.call("pending")

    def for_people() -> str:
        parts = [_item(item) for item in items] or ["Nothing waits for your answer."]
        if items:
            parts.append(
                display.dim("Answer with `threadpost approve ID` or `threadpost deny ID`.")
            )
        for row in client.call("list_threads"):
            if row["status"] == "blocked" or "failed" in row:
                notes = "\n".join(f"  {note}" for note in display.notes(row))
                parts.append(f"{display.name_of(row)}  {display.coloured(row['status'])}\n{notes}")
        return "\n\n".join(parts)

    show(items, for_people)


def _item(item: Json) -> str:
    kind = click.style(item["kind"], fg="yellow")
    age = display.dim(display.ago(item["createdAt"]))
    lines = [f"{display.bold(item['id'])}  {kind}  {display.name_of(item)}  {age}"]
    lines.append(display.indented(item["summary"]))
    if item["detail"] not in ("", f"command: {item['summary']}"):
        lines.append(display.indented(item["detail"], "  │ "))
    return "\n".join(lines)


def _answered(item: Json, verb: str) -> None:
    what = {"held": "the held mail", "proposal": "the proposal"}.get(item["kind"])
    what = what or f"“{display.printable(item['summary'])}”"
    show(item, lambda: f"{verb} {what} for {display.name_of(item)}.")


@command("approve")
@click.argument("id")
@click.option("--always", is_flag=True, help="Pick the agent's own option not to ask this again.")
def approve(id: str, always: bool) -> None:
    """Grant a permission, start a proposed thread, or release held mail.

    ID is from `threadpost pending`.
    """
    _answered(hub_for_work().call("approve", id=id, always=always), "Approved")


@command("deny")
@click.argument("id")
def deny(id: str) -> None:
    """Refuse a permission or a proposed thread, or fail held mail.

    ID is from `threadpost pending`. The agent that asked, or sent the mail, is told.
    """
    _answered(hub().call("deny", id=id), "Denied")


def _one_or_all(action: str, verb: str, thread: str | None, everywhere: bool) -> None:
    if everywhere == (thread is not None):
        raise Refused("invalid", "Name one THREAD, or give --all.")
    if everywhere:
        result = rows = hub_for_work().call(f"{action}_all")
    else:
        result = hub_for_work().call(action, thread=thread, folder=here())
        rows = [result]
    lines = [f"{verb} {display.name_of(row)}." for row in rows]
    show(result, lambda: "\n".join(lines) or f"There is nothing to {action}.")


@command("stop")
@click.argument("thread", required=False)
@_everywhere
def stop(thread: str | None, everywhere: bool) -> None:
    """Cancel a thread's turn, and hold its mail.

    Nothing is dropped. The mail goes on when you `release` the thread or `send` to it.
    """
    _one_or_all("stop", "Stopped", thread, everywhere)


@command("release")
@click.argument("thread", required=False)
@_everywhere
def release(thread: str | None, everywhere: bool) -> None:
    """Let held or failed mail go on.

    A blocked thread is tried again at once.
    """
    _one_or_all("release", "Released", thread, everywhere)


@command("grant")
@click.argument("reader")
@click.argument("thread")
@click.option("--revoke", is_flag=True, help="Take the grant back.")
def grant(reader: str, thread: str, revoke: bool) -> None:
    """Let READER's agent read THREAD's transcript.

    Writing #thread_abc in a message to READER does the same.
    """
    done = hub().call("grant", reader=reader, thread=thread, folder=here(), revoke=revoke)
    may = "may no longer" if revoke else "may now"
    show(done, lambda: f"{done['reader']} {may} read {done['threadId']}.")


COMMANDS = [pending, approve, deny, stop, release, grant]

"""Commands that send and show messages."""

from collections.abc import Iterator

import click

from threadpost.cli import display, transcript
from threadpost.cli.client import Client, Json
from threadpost.cli.command import (
    command,
    here,
    hub,
    hub_for_work,
    message_text,
    print_json,
    show,
    wants_json,
)


@command("send")
@click.argument("thread")
@click.argument("message")
def send(thread: str, message: str) -> None:
    """Send a message as yourself. It starts or resumes the thread.

    With - as MESSAGE, it is read from standard input. Writing #thread_abc in it lets the recipient
    read that sibling's transcript. Mail that was held for the recipient goes on too.

    \b
      threadpost send Lead "Ask the reviewer how it is going"
      git diff | threadpost send Reviewer -
      threadpost send Lead -- "--force is fine"
    """
    text = message_text(message)
    client = hub_for_work()
    receipt = client.call("send", thread=thread, message=text, folder=here())

    def for_people() -> str:
        row = client.call("show", thread=receipt["threadId"])
        granted = [f"It may now read {it}." for it in receipt.get("granted", [])]
        return "\n".join([f"Sent to {display.name_of(row)}.", *granted, *display.notes(row)])

    show(receipt, for_people)


@command("read")
@click.argument("thread")
@click.option("--follow", "-f", is_flag=True, help="Go on showing it as it grows, until Ctrl-C.")
def read(thread: str, follow: bool) -> None:
    """Show a thread's transcript.

    With --follow and --json, each line is an entry. One that grows comes again with the same id.
    """
    client = hub()
    row = client.call("show", thread=thread, folder=here())
    if follow:
        transcript.follow(client, row)
    elif wants_json():
        print_json(transcript.whole(client, row["threadId"]))
    else:
        transcript.print_whole(client, row)


@command("messages")
@click.argument("thread", required=False)
def messages(thread: str | None) -> None:
    """Show the mail to a thread, or all of this project's, with its state.

    \b
    queued      it waits for a turn
    held        it waits for you
    delivered   its agent has it
    done        that turn has ended
    failed      see `threadpost release`
    """
    client = hub()
    if wants_json():
        print_json([mail for page in mail_pages(client, thread, here()) for mail in page])
        return
    shown = False
    for page in mail_pages(client, thread, here()):
        parties = sorted({mail[key] for mail in page for key in ("from", "to")})
        titles = client.call("titles", threads=parties)
        click.echo("\n".join(display.message(mail, titles) for mail in page))
        shown = True
    if not shown:
        click.echo("No messages yet.")


def mail_pages(client: Client, thread: str | None, folder: str) -> Iterator[list[Json]]:
    after = 0
    while "next" in (page := client.call("messages", thread=thread, folder=folder, after=after)):
        yield page["messages"]
        after = page["next"]


COMMANDS = [send, read, messages]

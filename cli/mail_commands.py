"""Commands that send and show messages."""

from collections.abc import Iterator

import click

from threadpost.cli import completion, display, transcript, waiting
from threadpost.cli.client import Client, Json
from threadpost.cli.command import (
    command,
    here,
    hub,
    hub_for_work,
    message_text,
    print_json,
    progress,
    show,
    wants_json,
)


@command("send")
@click.argument("thread", shell_complete=completion.threads())
@click.argument("message")
@waiting.wait_options
def send(thread: str, message: str, wait: bool, timeout: float | None) -> int:
    """Send a message as yourself. It starts or resumes the thread.

    With - as MESSAGE, it is read from standard input. Writing #thread_abc in it lets the recipient
    read that sibling's transcript. Mail that was held for the recipient goes on too.

    \b
      threadpost send Lead "Ask the reviewer how it is going"
      git diff | threadpost send Reviewer -
      threadpost send Lead -- "--force is fine"
      threadpost send Lead "Run the tests" --wait --timeout 600
    """
    waiting.check_options(wait, timeout)
    text = message_text(message)
    client = hub_for_work()
    receipt = client.call("send", thread=thread, message=text, folder=here())

    def for_people() -> str:
        row = client.call("show", thread=receipt["threadId"])
        granted = [f"It may now read {it}." for it in receipt.get("granted", [])]
        return "\n".join([f"Sent to {display.name_of(row)}.", *granted, *display.notes(row)])

    if not wait:
        show(receipt, for_people)
        return 0
    progress(for_people())
    return waiting.wait_for(client, receipt["threadId"], timeout, threadId=receipt["threadId"])


@command("wait")
@click.argument("thread", required=False, shell_complete=completion.threads())
@waiting.timeout_option
def wait(thread: str | None, timeout: float | None) -> int:
    """Wait until a thread has finished, and print its last answer.

    It has finished when all the threads that it created have too. Without THREAD, this waits for
    the whole project. The exit status says how it went:

    \b
    0     it has finished
    3     one of them needs you, or its turn was refused or cut short
    124   the timeout came first
    """
    return waiting.wait_for(hub_for_work(), thread, timeout)


@command("read")
@click.argument("thread", shell_complete=completion.threads())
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
@click.argument("thread", required=False, shell_complete=completion.threads())
def messages(thread: str | None) -> None:
    """Show the mail to a thread, or all of this project's, with its state.

    \b
    queued      it waits for a turn
    held        it waits for you
    delivered   its agent has it
    done        that turn has ended
    failed      it has used up its tries: see `threadpost pending`
    denied      you refused it or gave it up, so it is never delivered
    """
    client = hub()
    if wants_json():
        print_json([mail for page in mail_pages(client, thread, here()) for mail in page])
        return
    shown = False
    for page in mail_pages(client, thread, here()):
        titles = client.titles(mail[end] for mail in page for end in ("from", "to"))
        click.echo("\n".join(display.message(mail, titles) for mail in page))
        shown = True
    if not shown:
        click.echo("No messages yet.")


def mail_pages(client: Client, thread: str | None, folder: str) -> Iterator[list[Json]]:
    after = 0
    while "next" in (page := client.call("messages", thread=thread, folder=folder, after=after)):
        yield page["messages"]
        after = page["next"]

"""Commands that show the whole team: the console, and its conversation as a file."""

import click

from threadpost.cli import completion, display
from threadpost.cli.client import Json
from threadpost.cli.command import command, here, hub, hub_for_work, operator_home, print_json, show
from threadpost.domain.refusals import Refused
lazy from threadpost.cli import browser
lazy from threadpost.hub.mermaid import Arrow, sequence_diagram


@command("console")
@click.option("--link", "only_link", is_flag=True, help="Print the link, and open no browser.")
@click.option("--sign-out", is_flag=True, help="Sign every browser out.")
def console(only_link: bool, sign_out: bool) -> None:
    """Open the console in your browser. Plain `threadpost` does the same.

    It shows every thread as it works, and all that waits for you. The link signs one browser in,
    which then stays signed in, through restarts of the hub too.
    """
    if only_link and sign_out:
        raise Refused("invalid", "Give --link or --sign-out, not both.")
    if sign_out:
        show(hub().call("sign_out"), lambda: "Every browser is signed out.")
        return
    link = hub_for_work().call("console_link", folder=here())
    if only_link:
        show({"url": link}, lambda: link)
        return
    commands = display.dim("`threadpost --help` lists the commands.")
    show({"url": link}, lambda: f"{browser.invitation(link)}\n{commands}")
    browser.open_link(link, operator_home())


@command("export")
@click.argument("thread", required=False, shell_complete=completion.threads())
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "mermaid"]),
    default="json",
    help="json (the default) has every message whole. mermaid is a sequence diagram.",
)
def export(thread: str | None, form: str) -> None:
    """Print who wrote what to whom, as JSON or Mermaid.

    That is all of this project's mail, oldest first, or the mail to and from THREAD.

    \b
      threadpost export > conversation.json
      threadpost export Reviewer --format mermaid > review.mmd
    """
    client = hub()
    pages: list[Json] = [client.call("conversation", thread=thread, folder=here())]
    while before := pages[-1].get("next"):
        pages.append(client.call("conversation", thread=thread, folder=here(), before=before))
    messages = [mail for page in reversed(pages) for mail in page["messages"]]
    titles = client.titles(mail[end] for mail in messages for end in ("from", "to"))
    if form == "json":
        threads = [{"threadId": thread_id, "title": title} for thread_id, title in titles.items()]
        print_json({"threads": threads, "messages": messages})
        return
    arrows = (Arrow(mail["from"], mail["to"], mail["text"], mail["state"]) for mail in messages)
    diagram = sequence_diagram(arrows, titles)
    show(diagram, lambda: diagram)

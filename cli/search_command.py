"""`threadpost search`."""

import re

import click

from threadpost.cli import completion, display
from threadpost.cli.client import Json
from threadpost.cli.command import command, here, hub, show


@command("search")
@click.argument("text")
@click.option("--thread", shell_complete=completion.threads(), help="Look only in this thread.")
@click.option("--limit", type=click.IntRange(1, 1000), default=100, help="100 unless given.")
def search(text: str, thread: str | None, limit: int) -> None:
    """Find a text in this project's mail and transcripts.

    It looks for exactly TEXT, ignoring case, in archived threads too, and shows the latest matches.

    \b
      threadpost search "migration failed"
      threadpost search --thread Reviewer -- --force
    """
    client = hub()
    hits = client.call("search", text=text, folder=here(), thread=thread, limit=limit)

    def for_people() -> str:
        titles = client.titles(hit["from"] for hit in hits if "from" in hit)
        parts = [_shown(hit, text, titles) for hit in reversed(hits)]
        if len(hits) == limit:
            parts.append(display.dim(f"These are the latest {limit:,}. There may be older ones."))
        return "\n\n".join(parts) or "Nothing was found."

    show(hits, for_people)


def _shown(hit: Json, text: str, titles: dict[str, str]) -> str:
    thread = display.name_of(hit)
    if "from" in hit:
        where = f"{display.party(hit['from'], titles)} → {thread}"
    else:
        where = f"{thread}  {display.coloured(hit['role'])}"
    wanted = re.compile(re.escape(display.printable(text)), re.IGNORECASE)
    marked = wanted.sub(lambda it: click.style(it[0], reverse=True), display.indented(hit["text"]))
    return f"{display.clock(hit['at'])}  {where}\n{marked}"

"""Output for people. Whatever an agent wrote goes through `printable` first."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache

from click import style
lazy from wcwidth import wcswidth

from threadpost.cli.client import Json
from threadpost.domain.text import counted

# All that could steer a terminal or reorder a line. Tabs and line ends are harmless.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_STYLE = re.compile(r"\x1b\[[0-9;]*m")

_COLOURS = {
    "working": "green",
    "waiting": "yellow",
    "blocked": "red",
    "idle": "cyan",
    "delivered": "green",
    "queued": "cyan",
    "held": "yellow",
    "failed": "red",
    "denied": "red",
    "operator": "magenta",
    "thread": "blue",
    "agent": "green",
    "hub": "yellow",
}
_TOOL_LINES = 6

# The ends of a turn after which its mail is done, though the work may not be.
BAD_ENDS = {
    "refused": "Its last turn was refused: the model declined to answer.",
    "cut_short": "Its last turn was cut short: it ran out of tokens or requests.",
}


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def quoted(text: str) -> str:
    """On one line, so that none of it can pass for a line of ours."""
    return f"“{printable(' '.join(text.split()))}”"


@lru_cache
def dim(text: str) -> str:
    return style(text, dim=True)


def bold(text: str) -> str:
    return style(printable(text), bold=True)


@lru_cache
def coloured(word: str) -> str:
    return style(word, fg=_COLOURS[word]) if word in _COLOURS else dim(word)


def named(title: str, thread_id: str) -> str:
    return f"{bold(title)} {dim(f'({thread_id})')}"


def name_of(row: Json) -> str:
    return named(row["title"], row["threadId"])


def party(sender: str, titles: Mapping[str, str]) -> str:
    if sender in titles:
        return named(titles[sender], sender)
    return style("you" if sender == "operator" else sender, fg=_COLOURS.get(sender), bold=True)


def indented(text: str, margin: str = "  ") -> str:
    """No line of it starts at the edge, so none can pass for a heading of ours."""
    return "\n".join(margin + line for line in printable(text).rstrip().split("\n"))


def clock(at: str) -> str:
    moment = datetime.fromisoformat(at).astimezone()
    today = moment.date() == datetime.now(UTC).astimezone().date()
    return dim(moment.strftime("%H:%M:%S" if today else "%b %d %H:%M"))


def ago(at: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(at)).total_seconds()
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    return printable("~" + path.removeprefix(home) if path.startswith(home + os.sep) else path)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [[_width(cell) for cell in row] for row in rows]
    columns = [max(column) for column in zip(*widths, strict=True)]
    return [
        "".join(
            cell + " " * (column - width + 2)
            for cell, width, column in zip(row, row_widths, columns, strict=True)
            if column
        ).rstrip()
        for row, row_widths in zip(rows, widths, strict=True)
    ]


@lru_cache
def _width(cell: str) -> int:
    text = _STYLE.sub("", cell)
    if text.isascii():
        return len(text)
    return max(int(wcswidth(text)), 0)


def threads(rows: list[Json]) -> str:
    cells = [_cells(row) for row in rows]
    columns = [name for name in cells[0] if any(row[name] for row in cells)]
    head, *lines = table([[*map(dim, columns)], *([row[it] for it in columns] for row in cells)])
    shown = [head]
    for row, line in zip(rows, lines, strict=True):
        shown += [line, *(dim(f"  └ {note}") for note in notes(row))]
    return "\n".join(shown)


def _cells(row: Json) -> dict[str, str]:
    more = "terminal" if "terminal" in row else row.get("model")
    agent = f"{row['provider']} ({more})" if more else row["provider"]
    usage = row.get("usage", {})
    return {
        "THREAD": row["threadId"],
        "TITLE": bold(row["title"]),
        "STATUS": coloured(row["status"]),
        "AGENT": printable(agent),
        "BRANCH": printable(row["branch"] or "-"),
        "QUEUED": str(row["queued"] or "-"),
        "TOKENS": _rounded(usage["tokens"]) if usage.get("tokens") else "",
        "CONTEXT": f"{usage['contextPercent']}%" if "contextPercent" in usage else "",
        "COST": _dollars(usage["cost"]) if "cost" in usage else "",
        "UPDATED": dim(ago(row["updatedAt"])),
    }


def project_usage(used: Json) -> str:
    words = f"This project has used {counted(used['tokens'], 'token')}, with its archived threads."
    if "cost" not in used:
        return dim(words)
    without = used.get("tokensWithoutCost")
    partial = f", without the {without:,} tokens of agents that report no cost" if without else ""
    return dim(f"{words} That cost {_dollars(used['cost'])}{partial}.")


def _rounded(count: int) -> str:
    for unit, size in (("M", 1e6), ("k", 1e3)):
        if count >= size * 0.99995:
            return f"{count / size:,.1f}{unit}"
    return str(count)


def _dollars(cost: float) -> str:
    return "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def notes(row: Json) -> Iterable[str]:
    if "reason" in row:
        yield printable(row["reason"]).replace("\n", "\n    ")
    if "failed" in row and row["status"] != "archived":
        failed = counted(row["failed"], "message")
        yield f"{failed} failed. `threadpost release {row['threadId']}` tries again."
    if row.get("lastTurn") in BAD_ENDS and row["status"] not in ("working", "archived"):
        yield BAD_ENDS[row["lastTurn"]]


def message(mail: Json, titles: Mapping[str, str], *, with_state: bool = True) -> str:
    route = f"{party(mail['from'], titles)} → {party(mail['to'], titles)}"
    state = f"  {coloured(mail['state'])}" if with_state else ""
    return f"{clock(mail['createdAt'])}  {route}{state}\n{indented(mail['text'])}\n"


def entry_heading(entry: Json, title: str, titles: Mapping[str, str]) -> str:
    if entry["role"] == "agent":
        who = style(printable(title), fg="green", bold=True)
    elif entry["role"] == "thread":
        who = f"{style('from', fg='blue')} {party(entry['from'], titles)}"
    else:
        who = party(entry["role"], titles)
    unhandled = entry.get("state") in ("queued", "held", "failed", "denied")
    return f"{clock(entry['at'])}  {who}{'  ' + coloured(entry['state']) if unhandled else ''}"


def entry(shown: Json, title: str, titles: Mapping[str, str]) -> str:
    if shown["role"] != "tool":
        return f"\n{entry_heading(shown, title, titles)}\n{indented(shown['text'])}"
    first, *rest = printable(shown["text"]).rstrip().split("\n")
    if len(rest) > _TOOL_LINES:
        rest[_TOOL_LINES:] = [f"… {counted(len(rest) - _TOOL_LINES, 'more line')}"]
    return "\n".join([f"  {style('▸', fg='cyan')} {first}", *(dim(f"    {line}") for line in rest)])

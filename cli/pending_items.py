"""What waits for the operator, each with the commands that answer it."""

from collections.abc import Iterator

import click

from threadpost.cli import display
from threadpost.cli.client import Client, Json

# What `approve` and `deny` do to each kind. An agent has its own words for granting a permission.
_MEANINGS = {
    "permission": (None, "refuses it; --reason TEXT tells the agent why"),
    "question": (None, "declines to answer"),
    "proposal": ("starts the thread", "refuses it"),
    "held": ("releases the mail", "gives the mail up"),
    "blocked": ("tries again now", "gives its waiting mail up"),
    "failed": ("gives the mail three more tries", "gives the mail up"),
    "stalled": ("lets it go on", "stops the thread, and holds its mail"),
}
# What has then been done.
_OUTCOMES = {
    "question": (None, "Declined the question of {thread}."),
    "proposal": ("Approved the proposal for {thread}.", "Denied the proposal for {thread}."),
    "held": ("Approved the held mail for {thread}.", "Denied the held mail for {thread}."),
    "blocked": ("{thread} is tried again now.", "Gave up the mail that waited for {thread}."),
    "failed": (
        "The failed mail for {thread} gets three more tries.",
        "Gave up the failed mail for {thread}.",
    ),
    "stalled": ("{thread} goes on.", "Stopped {thread}."),
}


def listed(client: Client, items: list[Json]) -> str:
    asking = sorted({item["threadId"] for item in items if item["kind"] == "permission"})
    rows = client.call("rows", threads=asking) if asking else []
    can_widen = {row["threadId"] for row in rows if row["permissions"] == "ask"}
    titles = client.titles(it["proposal"]["proposedBy"] or "" for it in items if "proposal" in it)
    return "\n\n".join(_item(item, item["threadId"] in can_widen, titles) for item in items)


def outcome(item: Json, *, approved: bool) -> str:
    thread = display.name_of(item)
    if item["kind"] != "permission":
        return str(_OUTCOMES[item["kind"]][not approved]).format(thread=thread)
    done = f"{'Approved' if approved else 'Denied'} {display.quoted(item['summary'])} for {thread}."
    chosen = item.get("chosen") if approved else None
    return f"{done}\nThe agent's option was {display.quoted(chosen)}." if chosen else done


def _item(item: Json, can_widen: bool, titles: dict[str, str]) -> str:
    kind = click.style(
        item["kind"], fg="red" if item["kind"] in ("blocked", "failed") else "yellow"
    )
    age = display.dim(display.ago(item["createdAt"]))
    lines = [f"{display.bold(item['id'])}  {kind}  {display.name_of(item)}  {age}"]
    lines += [display.indented(text, "  │ ") for text in _texts(item["summary"], item["detail"])]
    lines += [display.indented(f"• {choice}", "  │ ") for choice in item.get("choices", [])]
    if proposal := item.get("proposal"):
        lines.append(f"  {_proposed(proposal, titles)}")
    remedies = [
        (f"threadpost {words}", display.dim(does)) for words, does in _ways(item, can_widen)
    ]
    return "\n".join([*lines, *(f"  {line}" for line in display.table(remedies))])


def _texts(summary: str, detail: str) -> list[str]:
    """Both, unless one only repeats the other."""
    if detail in ("", f"command: {summary}"):
        return [summary]
    repeats = " ".join(detail.split()).startswith(summary.removesuffix("…"))
    return [detail] if repeats else [summary, detail]


def _proposed(proposal: Json, titles: dict[str, str]) -> str:
    model = f" ({proposal['model']})" if proposal.get("model") else ""
    where = "a worktree of its own" if proposal["worktree"] else "its creator's workspace"
    return (
        f"{display.party(proposal['proposedBy'] or 'A thread', titles)} proposes"
        f" {display.printable(proposal['provider'] + model)} in {where},"
        f" with the permissions `{proposal['permissions']}`."
    )


def _ways(item: Json, can_widen: bool) -> Iterator[tuple[str, str]]:
    id, (approving, denying) = item["id"], _MEANINGS[item["kind"]]
    options = item.get("options", {})
    if approving:
        yield f"approve {id}", approving
    if options.get("once"):
        yield f"approve {id}", f"picks the agent's {display.quoted(options['once'])}"
    if options.get("always"):
        yield f"approve {id} --always", f"picks the agent's {display.quoted(options['always'])}"
    if options.get("once") and can_widen:
        yield f"approve {id} --workspace", "also lets it work in its own workspace unasked"
    if item["kind"] == "question":
        yield f'answer {id} "…"', "answers it"
    yield f"deny {id}", denying

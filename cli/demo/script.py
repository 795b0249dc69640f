"""What the demo's agents do in place of thinking, where it runs to its end by itself."""

from threadpost.cli.demo.tasks import TASKS
from threadpost.cli.demo.turn import Turn

_WORK = {
    "test_orders.py": "Wrote tests for the first, the last and an empty page",
    "orders.py": "GET /orders now takes `limit` and `cursor`",
}


async def take_turn(turn: Turn) -> None:
    if not turn.prompt.startswith(">"):
        await _delegate(turn)
    elif "Report back" in turn.prompt:
        await _develop(turn)
    else:
        await _check_in(turn)


async def _delegate(turn: Turn) -> None:
    for title, task in TASKS.items():
        await turn.tool("thread_create", title=title, message=task, worktree=True, notify=True)
    await turn.say("Two developers are on it. Their reports will wake me.")


async def _develop(turn: Turn) -> None:
    file = next(name for name in _WORK if name in turn.prompt)
    await turn.edit(file, f"# {_WORK[file]}\n")
    me = (await turn.tool("thread_list"))["self"]
    report = f"{_WORK[file]}. It is in my worktree, on the branch threadpost/{me}."
    await turn.tool("thread_send", threadId=turn.senders[0], message=report)
    await turn.say("Done, and reported.")


async def _check_in(turn: Turn) -> None:
    at_work = 0
    for sibling in (await turn.tool("thread_list"))["threads"]:
        if sibling["status"] == "working":
            at_work += 1
        else:
            await turn.tool("thread_archive", threadId=sibling["threadId"])
    await turn.say(
        "Waiting for the rest."
        if at_work
        else "Both developers have reported, and I have archived them. Their worktrees are kept."
    )

"""What the demo's agents do in place of thinking."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

Tool = Callable[..., Awaitable[dict[str, Any]]]

_SENDER = re.compile(r"^> Message from thread .*\(`(thread_\w+)`\) via", re.MULTILINE)

_TASKS = {
    "API developer": "Add `limit` and `cursor` to GET /orders in orders.py. Report back when done.",
    "Test developer": "Cover the paging of GET /orders in test_orders.py. Report back when done.",
}
_WORK = {
    "test_orders.py": "Wrote tests for the first, the last and an empty page",
    "orders.py": "GET /orders now takes `limit` and `cursor`",
}


async def take_turn(prompt: str, tool: Tool) -> str:
    """Returns what the agent says at the end of it."""
    if not prompt.startswith(">"):
        return await _delegate(tool)
    if "Report back" in prompt:
        return await _develop(prompt, tool)
    return await _check_in(tool)


async def _delegate(tool: Tool) -> str:
    for title, task in _TASKS.items():
        await tool("thread_create", title=title, message=task, worktree=True, notify=True)
    return "Two developers are on it. Their reports will wake me."


async def _develop(prompt: str, tool: Tool) -> str:
    file = next(name for name in _WORK if name in prompt)
    Path(file).write_text(f"# {_WORK[file]}\n", encoding="utf-8")
    me = (await tool("thread_list"))["self"]
    report = f"{_WORK[file]}. It is in my worktree, on the branch threadpost/{me}."
    await tool("thread_send", threadId=_SENDER.findall(prompt)[0], message=report)
    return "Done, and reported."


async def _check_in(tool: Tool) -> str:
    at_work = 0
    for sibling in (await tool("thread_list"))["threads"]:
        if sibling["status"] == "working":
            at_work += 1
        else:
            await tool("thread_archive", threadId=sibling["threadId"])
    if at_work:
        return "Waiting for the rest."
    return "Both developers have reported, and I have archived them. Their worktrees are kept."

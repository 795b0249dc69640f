"""What the demo's agents do in place of thinking."""

from threadpost.cli.demo.turn import DemoTurn
from threadpost.domain.ids import mentions
from threadpost.domain.refusals import Refused
from threadpost.domain.text import counted

TASK = "Add paging to the orders API, with tests. Split the work between two developers."

TASKS = {
    "API developer": "Add `limit` and `cursor` to GET /orders in orders.py. Report back when done.",
    "Test developer": "Cover the paging of GET /orders in test_orders.py. Report back when done.",
}

_REVIEW = "Review the paging of GET /orders. Check that `limit` has a ceiling, and tell me."

_PLAN = """
Two developers have started, each in a worktree of its own:

| Thread | Task | File |
| --- | --- | --- |
| API developer | `limit` and `cursor` | `orders.py` |
| Test developer | first, last and empty page | `test_orders.py` |
"""

_ORDERS = """\
def list_orders(orders, limit=20, cursor=0):
    page = orders[cursor : cursor + limit]
    end = cursor + len(page)
    return {"orders": page, "next": end if end < len(orders) else None}
"""

_TESTS = """\
from orders import list_orders


def test_the_first_page_leads_on():
    assert list_orders([1, 2, 3], limit=2) == {"orders": [1, 2], "next": 2}


def test_the_last_page_ends():
    assert list_orders([1, 2, 3], cursor=2) == {"orders": [3], "next": None}


def test_an_empty_page_ends():
    assert list_orders([]) == {"orders": [], "next": None}
"""


async def take_turn(turn: DemoTurn) -> None:
    parts = {
        TASK: _delegate,
        TASKS["API developer"]: _develop,
        TASKS["Test developer"]: _plan_tests,
        "What does the last page return?": _answer,
        "On the last page,": _write_tests,
        _REVIEW: _review,
    }
    cued = [part for cue, part in parts.items() if cue in turn.prompt]
    try:
        for part in cued or [_take_note if turn.prompt.startswith(">") else _improvise]:
            await part(turn)
    except Refused as refusal:  # The operator may have archived or denied anyone.
        await turn.say(f"The hub refused that: {refusal.detail}")


async def _delegate(turn: DemoTurn) -> None:
    await turn.say("The API and its tests can be written side by side.")
    options = {"worktree": True, "notify": False}
    developers = [
        (await turn.tool("thread_create", title=title, message=task, **options))["threadId"]
        for title, task in TASKS.items()
    ]
    await turn.say(_PLAN)
    if turn.watched:
        await turn.tool("thread_create", title="Reviewer", message=_REVIEW)
        await turn.say("I have also proposed a **Reviewer**, which starts if you approve it.")
    else:
        await turn.tool("thread_wait", threadIds=developers)


async def _develop(turn: DemoTurn) -> None:
    await turn.say("An offset will do for the cursor, as orders are only ever appended.")
    await turn.think(3)
    await turn.edit("orders.py", _ORDERS)
    await turn.say(f"`GET /orders` now returns a page:\n\n```python\n{_ORDERS}```")
    report = "GET /orders now takes `limit` (20 by default) and `cursor`. It is on my branch."
    await _write_to(turn, "Architect", report)


async def _plan_tests(turn: DemoTurn) -> None:
    await turn.say("The task does not say how paging ends. I will ask the API developer.")
    await _write_to(turn, "API developer", "What does the last page return? I want to test it.")


async def _answer(turn: DemoTurn) -> None:
    await turn.think(1)
    await _write_to(turn, "Test developer", "On the last page, `next` is null.")


async def _write_tests(turn: DemoTurn) -> None:
    await turn.say("Then three cases cover it:\n\n1. the first page\n2. the last\n3. an empty one")
    await turn.think(6)
    await turn.edit("test_orders.py", _TESTS)
    await _write_to(turn, "Architect", "Three tests cover the first, the last and an empty page.")


async def _review(turn: DemoTurn) -> None:
    await turn.say("Nothing caps `limit`, so one request can fetch every order. I will note that.")
    notes = "# Review of paging\n\n- `limit` has no ceiling. Cap it at 100.\n"
    where = "It is in REVIEW.md." if await turn.edit("REVIEW.md", notes, ask=True) else ""
    finding = f"One finding: `limit` needs a ceiling. {where}".strip()
    await _write_to(turn, "Architect", finding)


async def _take_note(turn: DemoTurn) -> None:
    """Notices alone need no comment."""
    if not turn.watched:
        await _archive(turn)
    elif turn.senders:
        siblings = (await turn.tool("thread_list"))["threads"]
        at_work = [row["title"] for row in siblings if row["status"] in ("working", "waiting")]
        await turn.say(f"Noted. Still at work: {', '.join(at_work)}." if at_work else "Noted.")


async def _archive(turn: DemoTurn) -> None:
    for developer in (await turn.tool("thread_list"))["threads"]:
        await turn.tool("thread_archive", threadId=developer["threadId"])
    await turn.say(
        "Both developers have reported, and I have archived them. Their worktrees are kept."
    )


async def _improvise(turn: DemoTurn) -> None:
    for thread in mentions(turn.prompt):
        entries = (await turn.tool("thread_read", threadId=thread))["entries"]
        await turn.say(
            f"With your grant, I read {counted(len(entries), 'item')} of `{thread}`.\n\n"
        )
    await turn.say(
        "I only follow a script, so that is all I can do with your message."
        " Type `#` to let me read another thread, or run `threadpost install claude` for an agent"
        " that thinks."
    )


async def _write_to(turn: DemoTurn, title: str, message: str) -> None:
    siblings = (await turn.tool("thread_list"))["threads"]
    thread = next((row["threadId"] for row in siblings if row["title"] == title), title)
    await turn.tool("thread_send", threadId=thread, message=message)

"""Each other tool and command: small, large, and large with 2 ms added to every sync."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from functools import partial

from load import Connection, opened, per_second
from stage import MESSAGE, Line, median_ms, unstarted_hub

from support.fake_agent import do
from support.hub import Hub

TOOL_TIMES, COMMAND_TIMES = 21, 3
LONG_MESSAGE = "x" * 16_000

# strace holds each sync back, and with this filter stops the hub for no other call.
SLOW_DISK = (
    *("strace", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=fsync,fdatasync"),
    *("-e", "inject=fsync,fdatasync:delay_exit=2000"),
)


def milliseconds(times: int, action: Callable[[], object], before: Callable[[], object]) -> float:
    taken = []
    for _ in range(times):
        before()
        start = time.monotonic()
        action()
        taken.append(time.monotonic() - start)
    return median_ms(taken)


def timings(hub: Hub, large: bool) -> dict[str, float]:
    """Large is 16,000-character messages, 1,000 queued, 5,000 entries and 100 worktrees."""
    text, queued, entries, worktrees = (
        (LONG_MESSAGE, 1000, 5000, 100) if large else (MESSAGE, 1, 2, 1)
    )
    me, deep = hub.external("Me"), hub.external("Deep")
    agent = hub.new(do(*[["say", "Next."], ["shell"]] * (entries // 2)), title="Agent")
    hub.wait_for(agent, "idle")
    spare, *_ = (hub.new(worktree=True) for _ in range(worktrees))
    for _ in range(queued):
        me.send(deep, text)
    hub.call("grant", reader=me.id, thread=agent)
    keys = map(str, range(10**6))

    def state(archived: bool) -> None:
        if (hub.row(spare)["status"] == "archived") != archived:
            hub.call("archive" if archived else "restore", thread=spare)

    def settle() -> None:
        for row in hub.call("list_threads"):
            if "createdBy" in row:
                hub.call("archive", thread=row["threadId"])

    backup = hub.folder / "backup.db"
    tools = {
        "thread_send": lambda: me.send(deep, text),
        "thread_send with requestId": lambda: me.send(deep, text, requestId=next(keys)),
        "thread_list, 100": lambda: me.call("thread_list", limit=100),
        "thread_inbox": deep.inbox,
        "thread_wait": lambda: me.call("thread_wait", threadIds=[deep.id]),
        "thread_read": lambda: me.call("thread_read", threadId=agent),
        "thread_archive": lambda: me.call("thread_archive", threadId=spare),
        "thread_create": lambda: me.call("thread_create", message=text),
        "thread_create, worktree": lambda: me.call("thread_create", message=text, worktree=True),
    }
    commands = [
        *(["status"], ["list"], ["pending"], ["read", "Agent"], ["messages", "Deep"], ["new"]),
        *(["new", "--worktree"], ["send", "Deep", text], ["set", "Deep", "--title", "Deep"]),
        *(["grant", "Me", "Deep"], ["stop", "Deep"], ["release", "Deep"], ["token", "Deep"]),
        *(["archive", spare], ["restore", spare], ["export", "--format", "json"]),
        *(["export", "--format", "mermaid"], ["backup", str(backup)], ["doctor"]),
        *(["wait", "Agent"], ["diff", spare], ["search", "Next"], ["clean"]),
    ]
    before: dict[str, Callable[[], object]] = {
        "thread_archive": partial(state, False),
        "thread_create": settle,
        "archive": partial(state, False),
        "restore": partial(state, True),
        "stop": partial(hub.call, "release", thread=deep.id),
        "release": partial(hub.call, "stop", thread=deep.id),
        "backup": partial(backup.unlink, missing_ok=True),
    }
    taken = {}
    for name, call in tools.items():
        taken[f"`{name}`"] = milliseconds(TOOL_TIMES, call, before.get(name.split(",")[0], int))
    settle()
    for words in commands:
        name = " ".join([words[0], *(w for w in words if w in ("--worktree", "json", "mermaid"))])
        run = partial(succeed, hub, words)
        taken[f"`threadpost {name}`"] = milliseconds(COMMAND_TIMES, run, before.get(words[0], int))
    return taken


def succeed(hub: Hub, words: list[str]) -> None:
    done = hub.run(*words)
    assert done.returncode == 0, done


async def sends_per_second(hub: Hub, clients: int) -> float:
    threads = [hub.external() for _ in range(clients + 1)]
    async with opened([Connection(it.url, it.token) for it in threads[1:]]) as connections:
        calls = [
            connection.caller("thread_send", {"threadId": to.id, "message": MESSAGE})
            for connection, to in zip(connections, threads, strict=False)
        ]
        return await per_second(calls, 1)


async def measure() -> AsyncIterator[Line]:
    taken, rates = [], []
    for large, wrapper in ((False, ()), (True, ()), (True, SLOW_DISK)):
        with unstarted_hub() as hub:
            taken.append(await asyncio.to_thread(timings, hub.start(*wrapper), large))
            rates.append([await sends_per_second(hub, clients) for clients in (1, 32)])
    small, large_inputs, slow_disk = taken
    for job in small:
        yield Line(f"{job}, large", large_inputs[job], "ms", "small", small[job])
        yield Line(f"{job}, large, slow sync", slow_disk[job], "ms")
    for clients, slow, usual in zip((1, 32), rates[2], rates[1], strict=True):
        yield Line(f"`thread_send` from {clients}, slow sync", slow, "/s", "this disk", usual)

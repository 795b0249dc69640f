"""Lets a command that follows a terminal's exit at once find that terminal closed."""

import asyncio
from contextlib import suppress

from threadpost.actors.system import ActorSystem
from threadpost.domain.reports import Closed, TerminalReport
from threadpost.domain.thread import terminals as rules
from threadpost.terminals.process import is_alive

_LAST_REPORT_SECONDS = 3.0


async def close_if_exited(system: ActorSystem, thread: str) -> None:
    """Its companion has the first chance, because it may still have the last turn to report."""
    with system.watching(thread) as changed:
        process = (await system.look(rules.processes)).get(thread)
        if process is None or is_alive(process):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_REPORT_SECONDS):
                while (await system.look(rules.processes)).get(thread) == process:
                    await changed.wait()
                    changed.clear()
    await tell(system, thread, process, Closed())


async def tell(system: ActorSystem, thread: str, process: str, report: TerminalReport) -> None:
    """The hub's own word on a terminal whose companion is silent."""
    await system.ask_thread(thread, rules.TerminalReports(process, None, [report]))

"""Lets a command that follows a terminal's exit at once find that terminal closed."""

from threadpost.actors.system import ActorSystem
from threadpost.domain.reports import Closed, TerminalReport
from threadpost.domain.thread import terminals as rules
from threadpost.terminals.process import is_alive

_LAST_REPORT_SECONDS = 3.0


async def close_if_exited(system: ActorSystem, thread: str) -> None:
    """Its companion has the first chance, because it may still have the last turn to report."""
    process = (await system.look(rules.processes)).get(thread)
    if process and not is_alive(process):
        await system.until(
            lambda state: rules.processes(state).get(thread) != process, _LAST_REPORT_SECONDS
        )
        await tell(system, thread, process, Closed())


async def tell(system: ActorSystem, thread: str, process: str, report: TerminalReport) -> None:
    """The hub's own word on a terminal whose companion is silent."""
    await system.ask_thread(thread, rules.TerminalReports(process, None, [report]))

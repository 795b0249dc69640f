"""A simulated computer on which the real hub runs, dies and starts again."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from random import Random

from threadpost.actors.provider import Provider
from threadpost.actors.runtime import AwaitedReply
from threadpost.actors.system import ActorSystem
from threadpost.domain.config import Config
from threadpost.domain.decision import Change
from threadpost.domain.ids import HUB
from threadpost.domain.refusals import Refused
from threadpost.domain.thread.turns import TRIES
from threadpost.domain.views import Json
from threadpost.domain.world import World
from threadpost.hub.core import Core
from threadpost.hub.embedded.hub import described_tools
from threadpost.mcp_surface.surface import CallTool
from threadpost.providers.catalog import ProviderCatalog
from threadpost.providers.functions.model_tools import Described
from threadpost.providers.functions.turn import Services
from threadpost.testkit import faults
from threadpost.testkit.greenlets import run_in_greenlet
from threadpost.testkit.loop import IdleDelay, VirtualLoop
from threadpost.testkit.promises import Promises
from threadpost.testkit.surroundings import Disk, Folders
from threadpost.testkit.timing import Timing
from threadpost.testkit.trace import Trace

_EPOCH_SECONDS = 1_767_225_600  # 2026-01-01, in UTC.
_ON_LAST_TRY = "SELECT 1 FROM mailbox WHERE state = 'delivered' AND tries >= ?"
_MEMORY_LOST = "loses its turn.memory, as in a real crash. Keep what must last in turn.state"
_WORDS = {
    faults.CRASH_BEFORE: "it crashes just before a commit",
    faults.CRASH_AFTER: "it crashes just after a commit",
    faults.COMMIT_FAILS: "a commit fails",
}


class Machine:
    def __init__(
        self,
        loop: VirtualLoop,
        seed: int,
        timing: Timing,
        config: Config,
        wanted_faults: bool | str,
        trace: Trace,
        on_change: Callable[[Change], None],
        on_script_error: Callable[[str, BaseException], None],
    ) -> None:
        # An agent that only waits to be stopped for idleness does not keep `run` going.
        names = "idle_seconds", "stall_seconds", "background_seconds"
        idle = {name: IdleDelay(getattr(config.limits, name)) for name in names}
        self.config = config.model_copy(update={"limits": config.limits.model_copy(update=idle)})
        self.loop = loop
        self.trace = trace
        self.timing = timing
        self.faults = faults.Faults(seed, wanted_faults, self._costs_no_mail)
        self.providers: dict[str, Provider] = {}
        self.in_slots: set[str] = set()
        self.core: Core | None = None
        self.is_up = False
        self.disk = Disk(loop, self.timing, self.faults, self._on_fault)
        self.promises = Promises(self.disk.connection, config.limits, trace, loop.fail)
        random = Random(f"scripts {seed}")
        self.services = Services(
            self.call, self._offered, run_in_greenlet, on_script_error, loop.time, random
        )
        self._world = World(lambda: _EPOCH_SECONDS + loop.now, Random(f"ids {seed}"))
        self._on_change = on_change
        self._announced: set[str] = set()
        self._delays: list[asyncio.Future[None]] = []
        self._failures = _ActorFailures(loop)
        logging.getLogger("threadpost").addHandler(self._failures)
        self._starting = loop.create_task(self._start())

    async def call(self, caller: str, tool: str, arguments: Json, seconds: float = 0) -> Json:
        """The call arrives after `seconds`. To wake its caller for that would cost a twentieth."""
        call = CallTool(caller, tool, arguments)
        reply: AwaitedReply[Json] = AwaitedReply(self.loop)
        if seconds:
            self.loop.call_later(seconds, self._arrive, call, reply)
        else:  # A condition that started a timer with each look would keep time from passing.
            self._arrive(call, reply)
        try:
            result: Json = await reply.result
        except Refused as refusal:
            self.trace.add("refusal", caller, f"{tool}: {refusal.reason}")
            raise
        self.promises.answered(caller, tool, arguments, result)
        return result

    async def delay(self, thread: str, seconds: float) -> None:
        self.trace.add("fault", thread, f"its agent is slow, by {seconds:g} s")
        self._delays.append(delay := self.loop.create_future())
        await asyncio.wait([delay], timeout=seconds)

    def end_delays(self) -> None:
        while self._delays:
            self._delays.pop().set_result(None)

    def crash(self, words: str) -> None:
        self.trace.add("fault", HUB, words)
        self._halt()
        self.loop.end_all()
        self._wipe_memories()
        missed = self.promises.after_crash()
        missed.opened = [it for it in missed.opened if it.id not in self._announced]
        self._announce(missed)
        self._starting = self.loop.create_task(self._start())

    def close(self) -> None:
        self._halt()
        self.loop.close()
        self.disk.hand_on()
        logging.getLogger("threadpost").removeHandler(self._failures)

    async def _start(self) -> None:
        catalog = ProviderCatalog(self.providers, self.config.default_provider)
        self.core = Core(ActorSystem(self.config, catalog, Folders(), self.disk, self._world))
        self.core.system.watchers += self._announce, self.promises.committed
        try:
            await self.core.system.start()
        except Exception as error:
            if isinstance(error, Refused) and self.faults.struck:
                self.crash("it cannot start, and is started again")
            else:
                self.loop.fail(error)
        else:
            self.is_up = True

    def _arrive(self, call: CallTool, reply: AwaitedReply[Json]) -> None:
        if not reply.result.cancelled():
            assert self.core
            self.core.system.runtime.send_first(self.core.surface.ref(), call, reply)

    def _offered(self) -> Sequence[Described]:
        assert self.core
        return described_tools(self.core.surface)

    def _halt(self) -> None:
        self._starting.cancel()
        if self.core:
            self.core.system.crash()
        self.core, self.is_up = None, False
        self.in_slots.clear()

    def _wipe_memories(self) -> None:
        for thread, memory in self.services.memories.items():
            if memory:
                self.trace.add("turn", thread, _MEMORY_LOST)
        self.services.memories.clear()

    def _announce(self, change: Change) -> None:
        self.trace.committed(change)
        if change.opened:
            self._announced.update(pending.id for pending in change.opened)
            self._on_change(change)

    def _on_fault(self, kind: str) -> None:
        if kind == faults.COMMIT_FAILS:
            self.trace.add("fault", HUB, _WORDS[kind])
        else:
            self.crash(_WORDS[kind])

    def _costs_no_mail(self) -> bool:
        """Faults never use up a message's last try: no protocol could be expected to survive."""
        return not self.disk.connection.execute(_ON_LAST_TRY, (TRIES,)).fetchone()


class _ActorFailures(logging.Handler):
    """The hub logs an actor's exception and carries on, which here would hide a bug."""

    def __init__(self, loop: VirtualLoop) -> None:
        super().__init__(logging.ERROR)
        self._loop = loop

    def emit(self, record: logging.LogRecord) -> None:
        if self._loop.is_running() and record.exc_info and record.exc_info[1]:
            self._loop.fail(record.exc_info[1])

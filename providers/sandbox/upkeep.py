"""What the hub does before and after each turn whose commands run unasked."""

import asyncio
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from threadpost.domain.records import Place
from threadpost.providers.acp.tool_calls import ToolCall
from threadpost.providers.sandbox import stand_ins
from threadpost.providers.sandbox.agents import Plan
from threadpost.providers.sandbox.hard_links import linked_outside
from threadpost.providers.sandbox.inspection import Before, Inspector
from threadpost.providers.sandbox.repository import OwnBranch
from threadpost.providers.small_files import write_privately

_GIT_SETTINGS = {
    # The agent runs `git status` outside its sandbox, which must not enter a nested repository.
    "diff.ignoreSubmodules": "dirty",
    "core.fsmonitor": "false",
    # These would only fail, noisily, after each commit.
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_TURN_FILE = "turn.json"  # It exists during a turn, for the next hub in case this one is killed.


@dataclass
class _OpenTurn:
    before: Before
    stand_ins: list[str]


class Upkeep:
    def __init__(
        self,
        plan: Plan,
        controls: list[Path],
        mount_points: list[Path],
        note: Callable[[str], None],
    ) -> None:
        self.requests: list[ToolCall] = []  # Those of this turn that went to the operator.
        self._plan = plan
        self._controls = list(map(str, controls))
        self._mount_points = mount_points  # Each that is missing gets a stand-in.
        self._note = note
        self._inspector = Inspector(plan.place, plan.own)
        self._ignored = b""
        self._turn: _OpenTurn | None = None

    async def open(self, ignore_file: str | None) -> dict[str, str]:
        """Returns the variables for the agent's git."""
        plan, environment = self._plan, self._plan.environment
        await asyncio.to_thread(shutil.rmtree, plan.scratch, ignore_errors=True)
        plan.temporary.mkdir(parents=True)
        # git takes only one such file, so ours repeats the user's.
        config_home = environment.get("XDG_CONFIG_HOME") or plan.boundary.user_home / ".config"
        with suppress(OSError):
            users = plan.boundary.workspace / (ignore_file or Path(config_home, "git/ignore"))
            self._ignored = users.read_bytes()
        await self.begin_turn()  # An agent already uses its sandbox while it starts.

        settings = _GIT_SETTINGS | {"core.excludesFile": str(plan.scratch / "ignore")}
        first = int(environment.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables

    async def is_outdated(self) -> bool:
        """Whether something has appeared between turns that only a new sandbox could protect."""
        if self._turn:
            return False
        boundary = self._plan.boundary
        linked = await asyncio.to_thread(linked_outside, boundary.workspace, boundary.protected)
        return bool(linked or await self._inspector.suspects(self._controls))

    async def begin_turn(self) -> None:
        if self._turn:
            return
        plan, self.requests = self._plan, []
        if plan.own:
            await plan.own.pack_objects()
            plan.own.make_paths()
        before = await self._inspector.look(self._controls, plan.boundary.protected)
        rules = stand_ins.ignore_rules(plan.boundary.workspace, plan.read_only)
        (plan.scratch / "ignore").write_bytes(self._ignored + rules)
        self._turn = _OpenTurn(before, stand_ins.make(self._mount_points))
        write_privately(plan.scratch / _TURN_FILE, json.dumps(asdict(self._turn)))

    async def end_turn(self, goes_on: bool = False) -> None:
        """While work `goes_on` in the background, the turn is checked and stays open."""
        if turn := self._turn:
            approved = any(call.fields.get("status") == "completed" for call in self.requests)
            for undone in await self._inspector.undo(turn.before, approved):
                self._note(undone)
            if not goes_on:
                stand_ins.release(turn.stand_ins)
                self._turn = None
                (self._plan.scratch / _TURN_FILE).unlink()

    async def close(self) -> None:
        await self.end_turn()
        await asyncio.to_thread(shutil.rmtree, self._plan.scratch, ignore_errors=True)


async def finish_interrupted(
    scratch: Path, place: Place, own: OwnBranch | None, note: Callable[[str], None]
) -> None:
    """Ends the turn during which the hub was killed, before its leavings pass for the user's."""
    file = scratch / _TURN_FILE
    if file.exists():
        saved = json.loads(file.read_bytes())
        for undone in await Inspector(place, own).undo(Before(**saved["before"]), approved=False):
            note(undone)
        stand_ins.release(saved["stand_ins"])
        file.unlink()

"""What the plugin does with one pytest item: its simulation, its exploration and its report."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import pytest

from threadpost.testkit import replays
from threadpost.testkit.errors import Misuse
from threadpost.testkit.exploration import Failure, Schedule, search, seed_list
from threadpost.testkit.live import LiveHub
from threadpost.testkit.simulation import MAX_STEPS, Simulation

_DEFAULT_SEEDS = 100


@dataclass
class _Run:
    schedule: Schedule
    sim: Simulation | None = None
    live: LiveHub | None = None
    found: Failure | None = None
    misuse: Misuse | None = None
    is_flaky: bool = False


class _NothingToExplore(Exception):
    """The test stops before it has a simulation. pytest's own run of it will show why."""


_RUN = pytest.StashKey[_Run]()


def simulation_for(item: pytest.Item) -> Simulation:
    run, steps = _run_of(item), item.get_closest_marker("max_steps")
    if run.misuse:
        raise run.misuse
    seed, faults = run.schedule
    max_steps = steps.args[0] if steps else MAX_STEPS
    run.sim = Simulation(seed, _config_of(item), faults=faults, max_steps=max_steps)
    return run.sim


def live_hub_for(item: pytest.Item) -> LiveHub:
    hub = _run_of(item).live = LiveHub(_config_of(item))
    return hub


def choose_schedule(item: pytest.Item) -> None:
    """The smallest schedule that fails, or else the last one."""
    run, option = _run_of(item), item.config.option
    try:
        seeds, faults = _explore_arguments(item)
    except Misuse as misuse:
        run.misuse = misuse
        return
    if option.sim_faults is not None or option.setuponly:
        return
    if option.sim_seed is not None:
        seeds = [option.sim_seed]
    try:
        if option.sim_reproduce:
            _reproduce(item, run, seeds, faults)
            return
        # The last seed is left to pytest's own run, unless it may have faults to take away.
        quiet = seeds if faults else seeds[:-1]
        run.found = search(partial(_attempt, item, run), quiet, faults)
    except _NothingToExplore:
        return
    run.schedule = run.found.schedule if run.found else Schedule(seeds[-1], faults)


def check_exploration(item: pytest.Item) -> None:
    """Called when the test's body has passed."""
    __tracebackhide__ = True
    run = _run_of(item)
    if run.misuse:
        raise run.misuse
    if run.found:
        run.is_flaky = True
        raise AssertionError(
            f"This test failed under seed {run.found.seed}, and passed when that was replayed."
            " It depends on more than its seed: a global, a fixture of wider scope, real time, or"
            " `random` in place of `sim.random`."
        ) from run.found.error


def add_conversation(item: pytest.Item, report: pytest.TestReport) -> None:
    run = _run_of(item)
    conversation = "\n".join(stage.report() for stage in (run.live, run.sim) if stage)
    if sim := run.sim:
        path = os.path.relpath(item.path, item.config.invocation_params.dir)
        test = f"{path}::{item.nodeid.partition('::')[2]}"
        command = f"Replay: {_replay_command(test, sim)}"
        replays.show(report, conversation, command)
        if not run.is_flaky:
            vars(report)["threadpost_replay"] = replays.Replay(
                test=test,
                seed=sim.seed,
                faults=sim.faults,
                conversation=conversation,
                command=command,
            )
    elif conversation:
        replays.show(report, conversation)


def _reproduce(item: pytest.Item, run: _Run, seeds: list[int], faults: bool) -> None:
    """Under this hash seed, the same failure may need other ids, and so another seed."""
    replay, attempt = replays.wanted(item.config)[item.nodeid], partial(_attempt, item, run)
    schedule = Schedule(replay["seed"], replay["faults"])
    failure = attempt(schedule) or search(attempt, seeds, faults)
    run.schedule = failure.schedule if failure else schedule


def _run_of(item: pytest.Item) -> _Run:
    option = item.config.option
    schedule = Schedule(option.sim_seed or 0, option.sim_faults or False)
    return item.stash.setdefault(_RUN, _Run(schedule))


def _config_of(item: pytest.Item) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for marker in reversed(list(item.iter_markers("hub_config"))):
        if marker.args:
            raise Misuse('Give `hub_config` keywords: `hub_config(limits={"mailbox": 2})`.')
        config |= marker.kwargs
    return config


def _explore_arguments(item: pytest.Item) -> tuple[list[int], bool]:
    marker = item.get_closest_marker("explore")
    if marker is None:
        return seed_list(_DEFAULT_SEEDS), False
    if "sim" not in getattr(item, "fixturenames", ()):
        raise Misuse("`explore` varies the `sim` fixture. Add `sim` to this test's arguments.")

    def arguments(seeds: Any = _DEFAULT_SEEDS, faults: Any = False) -> tuple[list[int], bool]:
        if not isinstance(faults, bool):
            raise Misuse(f"`faults` is True or False, not {faults!r}.")
        count = item.config.option.sim_seeds
        return seed_list(seeds if count is None else count), faults

    try:
        return arguments(*marker.args, **marker.kwargs)
    except TypeError:
        raise Misuse(
            "`explore` takes `seeds` and `faults`. A config goes in `hub_config`."
        ) from None


def _attempt(item: pytest.Item, run: _Run, schedule: Schedule) -> Failure | None:
    """Set up, call and tear down, so that each seed has fresh fixtures. Nothing is reported."""
    run.schedule = schedule
    hook = item.ihook
    error = _phase(item, "setup", partial(hook.pytest_runtest_setup, item=item))
    error = error or _phase(item, "call", partial(hook.pytest_runtest_call, item=item))
    # With its parent as the next item, fixtures of wider scope stay up.
    tear_down = partial(hook.pytest_runtest_teardown, item=item, nextitem=item.parent)
    late_error = _phase(item, "teardown", tear_down)
    _make_new(item)
    sim, run.sim = run.sim, None
    if sim is None:
        raise _NothingToExplore
    error = error or late_error
    if error is None or isinstance(error, pytest.skip.Exception):
        return None
    return Failure.of(error, sim)


def _phase(
    item: pytest.Item, when: Literal["setup", "call", "teardown"], action: Callable[[], None]
) -> BaseException | None:
    call = pytest.CallInfo.from_call(action, when, (KeyboardInterrupt, pytest.exit.Exception))
    if call.excinfo:
        return call.excinfo.value
    if when != "teardown":
        # Fixtures such as `tmp_path` read at teardown what this hook has noted.
        item.ihook.pytest_runtest_makereport(item=item, call=call)
    return None


def _make_new(item: Any) -> None:
    """pytest has no public way to run an item again. Its own runner does the first of these."""
    item._initrequest()
    item._report_sections.clear()
    item.user_properties.clear()
    if item.cls:
        item._obj = None
        vars(item).pop("_instance", None)


def _replay_command(test: str, sim: Simulation) -> str:
    words = ["pytest", test, "--sim-seed", str(sim.seed)]
    if sim.faults != "none":
        words += ["--sim-faults", sim.faults]
    if hash_seed := replays.fixed_hash_seed():
        words += ["--sim-hash-seed", hash_seed]
    return shlex.join(words)

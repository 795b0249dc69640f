"""The pytest plugin. Every pytest run loads it, so it imports the kit only for a test that asks.

A lazy import would not do here, because pytest looks at every name and annotation in a plugin.
"""

from __future__ import annotations

import argparse
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from threadpost.testkit import LiveHub, Simulation

_MARKERS = (
    "explore(seeds=100, faults=False): run a test that uses `sim` under many schedules",
    "hub_config(**keys): the keys of config.toml, for `sim` and `live_hub`",
    "max_steps(count): how many steps a run of `sim` may take before it counts as never settling",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("threadpost", "simulated conversations").addoption
    add("--sim-seed", type=int, metavar="N", help="Run `sim` tests under this seed alone.")
    add("--sim-faults", metavar="LIST", help="Inject exactly the faults that a failure printed.")
    add("--sim-seeds", type=int, metavar="N", help="Give each `explore` test this many seeds.")
    add("--sim-hash-seed", type=int, metavar="N", help="Run pytest with this PYTHONHASHSEED.")
    add("--sim-reproduce", type=Path, help=argparse.SUPPRESS)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Python takes its hash seed only as it starts."""
    if (hash_seed := config.option.sim_hash_seed) is not None:
        from threadpost.testkit import replays

        if replays.fixed_hash_seed() != str(hash_seed):
            return replays.run_pytest(config, hash_seed, map(str, config.invocation_params.args))
    return None


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)


@pytest.fixture
def sim(request: pytest.FixtureRequest) -> Iterator[Simulation]:
    """A Threadpost hub under a seeded scheduler, with virtual time."""
    from threadpost.testkit import items

    simulation = items.simulation_for(request.node)
    yield simulation
    simulation.close()


@pytest.fixture
def live_hub(request: pytest.FixtureRequest) -> Iterator[LiveHub]:
    """A real Threadpost hub on loopback, for code that speaks MCP itself."""
    from threadpost.testkit import items

    hub = items.live_hub_for(request.node)
    yield hub
    hub.close()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> None:
    """Explores in silence. pytest then runs the schedule that was chosen, as it runs any test."""
    if item.get_closest_marker("explore") or item.config.option.sim_reproduce:
        from threadpost.testkit import items

        items.choose_schedule(item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    result = yield
    if item.get_closest_marker("explore"):
        from threadpost.testkit import items

        items.check_exploration(item)
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and {"sim", "live_hub"} & set(getattr(item, "fixturenames", ())):
        from threadpost.testkit import items

        items.add_conversation(item, report)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, exitstatus: int, config: pytest.Config
) -> Generator[None, object, object]:
    """By now every fixture is torn down, and no failure is printed yet."""
    stats, option = terminalreporter.stats, config.option
    failed = stats.get("failed", []) + stats.get("error", [])
    if option.sim_reproduce or any(hasattr(it, "threadpost_replay") for it in failed):
        from threadpost.testkit import replays

        is_shown = (
            option.tbstyle not in ("no", "line") and exitstatus != pytest.ExitCode.INTERRUPTED
        )
        if option.sim_reproduce:
            replays.answer(config, stats.get("passed", []) + failed)
        elif is_shown and replays.fixed_hash_seed() is None:
            replays.pin(config, failed)
    return (yield)

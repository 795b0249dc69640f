"""Running one scenario under many schedules, and making a failure as small as it can be."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from threadpost.testkit.errors import BrokenPromise, Misuse
from threadpost.testkit.faults import DELAYS, Strike, written
from threadpost.testkit.loop import collector_paused
from threadpost.testkit.simulation import MAX_STEPS, Simulation
from threadpost.testkit.stage import Settings

Seeds = int | Iterable[int]

# Shrinking ends at whichever comes first. Neither is a time, so that it ends alike everywhere.
_SHRINK_RUNS = 400
_SHRINK_STEPS = 2_000_000
_LARGEST_SHIFT = 8


class Schedule(NamedTuple):
    seed: int
    faults: bool | str


class Failure(NamedTuple):
    error: BaseException
    seed: int
    faults: list[Strike]
    chances: dict[tuple[str, int], int]
    steps: int

    @classmethod
    def of(cls, error: BaseException, sim: Simulation) -> Failure:
        faults = sim._machine.faults
        return cls(error, sim.seed, faults.struck, faults.chances, sim._loop.steps)

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.seed, written(self.faults))

    def is_like(self, other: Failure) -> bool:
        return _signature(self.error) == _signature(other.error)


# Runs the scenario once. None means that it passed.
Attempt = Callable[[Schedule], Failure | None]


def explore(
    scenario: Callable[[Simulation], object],
    *,
    seeds: Seeds = 100,
    faults: bool = False,
    config: Settings = None,
    max_steps: int = MAX_STEPS,
) -> None:
    """Call `scenario` with a new simulation for each seed. Raises the first failure, made small."""
    if inspect.iscoroutinefunction(scenario):
        raise Misuse("A scenario is a plain `def`: no call of the simulation needs an `await`.")

    def attempt(schedule: Schedule) -> Failure | None:
        sim = Simulation(schedule.seed, config, faults=schedule.faults, max_steps=max_steps)
        try:
            with sim:
                scenario(sim)
        except Exception as error:
            return Failure.of(error, sim)
        return None

    if failure := search(attempt, seed_list(seeds), faults):
        seed, struck = failure.schedule
        failure.error.add_note(
            f"Replay it in `Simulation(seed={seed}, faults={struck!r})`. If a script goes through"
            " a set of strings, both runs need the same PYTHONHASHSEED."
        )
        raise failure.error


def seed_list(seeds: Seeds) -> list[int]:
    chosen = range(seeds) if isinstance(seeds, int) else seeds
    listed = list(chosen) if isinstance(chosen, Iterable) else []
    if not listed or not all(isinstance(seed, int) for seed in listed):
        raise Misuse(f"`seeds` is a count from 1 up, or a list of whole numbers, not {seeds!r}.")
    return listed


def search(attempt: Attempt, seeds: Iterable[int], faults: bool) -> Failure | None:
    for seed in seeds:
        with collector_paused():
            failure = attempt(Schedule(seed, faults))
        if failure:
            return _shrink(attempt, _shrink(attempt, failure, _fewer), _shorter)
    return None


def _shrink(
    attempt: Attempt, failure: Failure, candidates: Callable[[Failure], Iterator[list[Strike]]]
) -> Failure:
    runs = min(_SHRINK_RUNS, _SHRINK_STEPS // max(failure.steps, 1))
    tried: set[str] = set()
    while failure.faults:
        untried = (it for it in map(written, candidates(failure)) if it not in tried)
        for faults in islice(untried, runs - len(tried)):
            tried.add(faults)
            smaller = attempt(Schedule(failure.seed, faults))
            if smaller and smaller.is_like(failure):
                failure = smaller
                break
        else:
            break
    return failure


def _fewer(failure: Failure) -> Iterator[list[Strike]]:
    """Shorter lists of faults, the most promising first."""
    faults = failure.faults
    yield []
    if len(faults) == 1:
        return
    yield from ([fault] for fault in faults)
    for slow in (True, False):
        if len(of_one_sort := [it for it in faults if bool(it.seconds) == slow]) < len(faults):
            yield of_one_sort
    # One long delay can do the work of several that add up.
    yield from ([it._replace(seconds=DELAYS[-1])] for it in faults if it.seconds)
    # Without the work that a fault caused, the same moments come at earlier chances.
    for shift in range(_LARGEST_SHIFT):
        for gone in range(len(faults)):
            later = [it._replace(chance=max(it.chance - shift, 1)) for it in faults[gone + 1 :]]
            yield faults[:gone] + later
    for chance in range(1, max(failure.chances.values()) + 1):
        for (kind, thread), had in failure.chances.items():
            if chance <= had:
                yield [Strike(kind, chance, thread, DELAYS[-1] if thread else 0)]


def _shorter(failure: Failure) -> Iterator[list[Strike]]:
    """The same faults, with one delay cut down."""
    faults = failure.faults
    for place, fault in enumerate(faults):
        for seconds in (it for it in DELAYS if it < fault.seconds):
            yield [*faults[:place], fault._replace(seconds=seconds), *faults[place + 1 :]]


def _signature(error: BaseException) -> object:
    """Two failures are the same where the same kind of error was raised on the same line."""
    if isinstance(error, BrokenPromise):
        return error.promise
    frames = traceback.walk_tb(error.__traceback__)
    return type(error), [(frame.f_code, line) for frame, line in frames][-1:]

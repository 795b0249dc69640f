"""Making a failure's Replay line reproduce it in a new process.

Each Python process hashes strings with a secret of its own, which decides the order of a set and
cannot be given to another process. So once the tests are over, those that failed are run again
under fixed hash seeds, until each has a seed under which it fails on the same line.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict

import pytest

HASH_SEED = "PYTHONHASHSEED"

_HEADING = "Threadpost conversation"
_HASH_SEEDS, _SECONDS = 24, 60
_DEPENDS = (
    "This failure depends on how strings are hashed, as the order of a set does."
    " Here is a run that fails on the same line, and that can be replayed."
)
_NOT_SEEN = (
    "This did not fail again in a new process. It may depend on other tests, on pytest's options,"
    f" or on the order of a set: fix that order by setting {HASH_SEED}."
)


class Replay(TypedDict):
    """It travels on a report, also between processes, so it is plain JSON."""

    test: str
    seed: int
    faults: str
    conversation: str
    command: str


def fixed_hash_seed() -> str | None:
    seed = os.environ.get(HASH_SEED, "")
    return seed if seed.isdigit() else None


def run_pytest(config: pytest.Config, hash_seed: int, words: Iterable[str], **options: Any) -> int:
    command = [sys.executable, "-m", "pytest", *words]
    env = os.environ | {HASH_SEED: f"{hash_seed}"}
    return subprocess.call(command, cwd=config.invocation_params.dir, env=env, **options)


def show(report: pytest.TestReport, *lines: str) -> None:
    """A section of the traceback shows even where captured output does not."""
    holder: Any = report.longrepr if hasattr(report.longrepr, "sections") else report
    section = (_HEADING, "\n".join(lines), "-")[: 2 if holder is report else 3]
    holder.sections[:] = [*(it for it in holder.sections if it[0] != _HEADING), section]


def replay_of(report: object) -> Replay | None:
    return getattr(report, "threadpost_replay", None)


def wanted(config: pytest.Config) -> dict[str, Replay]:
    """In the new process: the failures to reproduce, by test."""
    replays: dict[str, Replay] = json.loads(config.option.sim_reproduce.read_text())
    return replays


def answer(config: pytest.Config, reports: Iterable[pytest.TestReport]) -> None:
    """In the new process: say how each test has ended."""
    ends = {it.nodeid: (_line_of(it), replay_of(it)) for it in reports}
    config.option.sim_reproduce.with_suffix(".ends").write_text(json.dumps(ends))


def pin(config: pytest.Config, reports: Sequence[pytest.TestReport]) -> None:
    left = {it.nodeid: (it, replay) for it in reports if (replay := replay_of(it))}
    deadline = time.monotonic() + _SECONDS
    replays = {test: replay for test, (_, replay) in left.items()}
    for hash_seed in range(_HASH_SEEDS):
        if not replays:
            break
        ends = _run_again(config, hash_seed, replays, deadline - time.monotonic())
        for test, (line, again) in ends.items():
            if again and test in left and line == _line_of(left[test][0]):
                report, first = left.pop(test)
                differs = again["conversation"] != first["conversation"]
                show(report, *[_DEPENDS] * differs, again["conversation"], again["command"])
        # A test that could not even run there will do no better under the next seed.
        replays = {test: it for test, it in replays.items() if test in left and test in ends}
    for report, replay in left.values():
        show(report, replay["conversation"], replay["command"], _NOT_SEEN)


def _run_again(
    config: pytest.Config, hash_seed: int, replays: dict[str, Replay], seconds: float
) -> dict[str, tuple[str, Replay | None]]:
    with tempfile.TemporaryDirectory(prefix="threadpost-") as name:
        folder = Path(name)
        (file := folder / "replays").write_text(json.dumps(replays))
        words = [f"--rootdir={config.rootpath}", *(it["test"] for it in replays.values())]
        # A project's own options must not make this run overwrite what the first has written.
        words += [f"--sim-reproduce={file}", f"--basetemp={folder / 'tests'}", "--maxfail=0"]
        words += [f"--override-ini=cache_dir={folder / 'cache'}"] * hasattr(config, "cache")
        words += [f"--junit-xml={folder / 'xml'}"] * bool(config.getoption("xmlpath", None))
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        try:
            run_pytest(config, hash_seed, words, timeout=seconds, **silent)
            ends: dict[str, Any] = json.loads(file.with_suffix(".ends").read_text())
        except subprocess.TimeoutExpired, FileNotFoundError:
            return {}
        return ends


def _line_of(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return f"{crash.path}:{crash.lineno}" if crash else ""

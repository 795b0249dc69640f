"""What every job shares: a hub to measure, the peers' environments, and lines of the table."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from support.hub import Hub

MESSAGE = "x" * 200
NO_LIMITS = "[limits]\nmailbox = 100000000\nunattended_messages = 100000000\nagents = 100\n"

PEERS = {
    "agent-group-mcp": "0.7.2",
    "autogen-core": "0.7.5",
    "hcom": "0.7.31",
    "persist-queue": "1.1.0",
}
_PEERS_FOLDER = Path(__file__).resolve().parents[1] / ".peers"


class Line(NamedTuple):
    """Our figure, what it is compared with, and the ratio of the two that must hold."""

    job: str
    ours: float
    unit: str
    against: str = ""
    theirs: float = 0
    must_be: Literal["≥", "≤", ""] = ""
    ratio: float = 0


def peer(name: str) -> Path:
    """The `bin` folder of a peer's own environment, which is made on first use."""
    folder = _PEERS_FOLDER / f"{name}-{PEERS[name]}"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/pip", "install", "--quiet", f"{name}=={PEERS[name]}"]
        subprocess.run(pip, check=True, capture_output=True)
        (folder / "installed").touch()
    return folder / "bin"


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="threadpost-bench-") as folder:
        yield Path(folder)


def bare_environment(home: Path) -> dict[str, str]:
    """Some peers write to the user's settings."""
    return {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}


@contextmanager
def unstarted_hub(**fakes: object) -> Iterator[Hub]:
    with scratch() as folder:
        hub = Hub(folder).configure(NO_LIMITS, **fakes)
        try:
            yield hub
        finally:
            hub.close()


def median_ms(seconds: Sequence[float]) -> float:
    return statistics.median(seconds) * 1000


def p99_ms(seconds: Sequence[float]) -> float:
    return statistics.quantiles(seconds, n=100)[98] * 1000

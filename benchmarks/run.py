"""Runs the benchmarks that are named, or all, and prints a table. `make bench` starts this."""

import importlib
import sys

import uvloop
from stage import Line

JOBS = (
    "sends",
    "waking",
    "turns",
    "starting",
    "launchers",
    "embedded",
    "scale",
    "waits",
    "search",
    "worktrees",
    "commands",
    "simulation",
    "console",
    "everything_else",
)


def figure(value: float, unit: str) -> str:
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{digits}{'' if unit in ('/s', '%') else ' '}{unit}"


def row(line: Line) -> str:
    cells = [line.job, figure(line.ours, line.unit), "", "", ""]
    if line.against:
        ratio = line.ours / line.theirs
        cells[2:4] = f"{line.against}: {figure(line.theirs, line.unit)}", f"{ratio:.2f}"
        if line.must_be:
            holds = ratio >= line.ratio if line.must_be == "≥" else ratio <= line.ratio
            cells[4] = f"{line.must_be} {line.ratio:g}: {'holds' if holds else '**missed**'}"
    return f"| {' | '.join(cells)} |"


async def main(jobs: list[str]) -> None:
    print("| job | Threadpost | against | ratio | goal |\n| --- | --- | --- | --- | --- |")
    for job in jobs:
        async for line in importlib.import_module(job).measure():
            print(row(line), flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(JOBS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(JOBS)}.")
    uvloop.run(main(sys.argv[1:] or list(JOBS)))

"""A wall clock that jumps, as after sleep, changes the times that are shown and nothing else."""

import json
import sys

from support.fake_agent import do
from support.waiting import until

# Runs the command with a `time.time` that a file shifts.
SHIFTED = """
import pathlib, runpy, sys, time
shift, real = pathlib.Path(sys.argv[1]), time.time
time.time = lambda: real() + float(shift.read_text())
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
YEAR = 365 * 24 * 3600


def test_order_paging_and_retries_do_not_follow_the_clock(unstarted):
    hub, shift = unstarted, unstarted.folder / "shift"

    def jump(seconds):
        shift.with_suffix(".new").write_text(str(seconds))
        shift.with_suffix(".new").replace(shift)

    jump(0)
    hub.configure().start(sys.executable, "-c", SHIFTED, shift)
    me, first, second = hub.external(), hub.external(), hub.external()
    agent = hub.new(do(["wait", "gate"]))
    hub.prompts(agent, 1)
    jump(YEAR)
    early = me.send(first, "one")
    jump(-YEAR)
    late = me.send(first, "two")
    me.send(second)
    assert late["createdAt"] < early["createdAt"]
    assert [row["threadId"] for row in me.call("thread_list")["threads"]] == [
        second.id,
        first.id,
        agent,
    ]
    assert [text for _, text in hub.transcript(first.id)] == ["one", "two"]
    assert hub.states(agent) == ["delivered"]

    (hub.fake / "refusal").write_text(json.dumps([429, "Later"]))
    me.send(agent)
    hub.open_gate("gate")
    hub.wait_for(agent, "blocked")
    jump(-2 * YEAR)
    (hub.fake / "refusal").unlink()
    until(lambda: hub.states(agent) == ["done", "done"])

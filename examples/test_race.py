"""A race that passes under most schedules, which `explore` finds; and its fix.

A release thread asks for a build and for a test run, and ships when the tests have passed. It
assumes that the build, which it asked for first, has answered by then.
"""

import pytest

from threadpost.testkit import explore, scripts


def is_ready_hastily(heard):
    return "tests passed" in heard


def is_ready(heard):
    return {"built", "tests passed"} <= set(heard)


def release(sim, ready):
    shop = sim.thread("Shop")
    builder = sim.thread("Builder", scripts.reply("built", after=60))
    tester = sim.thread("Tester", scripts.reply("tests passed", after=60))

    async def releaser(turn):
        heard = turn.state.setdefault("heard", [])
        heard += (message.text for message in turn.messages)
        if "release" in (message.text for message in turn.messages):
            await turn.send(builder, "build", request_id="build")
            await turn.send(tester, "test", request_id="test")
        elif ready(heard):
            await turn.send(shop, "new build" if "built" in heard else "old build")

    sim.operator.send(sim.thread("Releaser", releaser), "release")
    assert shop.expect().text == "new build"


def test_explore_finds_the_race():
    with pytest.raises(AssertionError, match="old build"):
        explore(lambda sim: release(sim, is_ready_hastily), seeds=100)


@pytest.mark.explore(seeds=100)
def test_waiting_for_both_answers_mends_it(sim):
    release(sim, is_ready)

"""The plugin, in a user's own project and pytest process."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

FIRST_TEST = Path(__file__).with_name("first_test.txt").read_text()
EXPLORE = "@pytest.mark.explore(seeds=200, faults=True)\ndef test_review"

MIXED = """
import itertools
import pytest
from threadpost.testkit import scripts

seeds, set_ups, calls = [], [], itertools.count()

@pytest.fixture(scope="module")
def once():
    set_ups.append(1)

@pytest.fixture
def author(sim):
    author = sim.thread("Author")
    author.send(sim.thread("Echo", scripts.reply("ok")), "go")
    return author

@pytest.fixture
def anyio_backend():
    return "asyncio"

class TestFresh:
    @pytest.mark.explore(seeds=5)
    def test_fixtures(self, sim, author, once, tmp_path):
        assert not list(tmp_path.iterdir()) and not vars(self)
        (tmp_path / "used").touch()
        self.used = True
        author.expect("ok")
        seeds.append(sim.seed)

def test_each_seed_ran_once(once):
    assert (seeds, set_ups) == ([0, 1, 2, 3, 4], [1])

@pytest.mark.anyio
@pytest.mark.explore(seeds=5, faults=True)
async def test_async(sim, author):
    author.expect("ok")

@pytest.mark.skip
@pytest.mark.explore
def test_skipped(sim):
    raise AssertionError

@pytest.mark.explore(seeds=5)
def test_flaky(sim):
    assert next(calls) != 1

@pytest.mark.explore(seeds=5)
def test_no_sim():
    pass

@pytest.mark.explore(seed=5)
def test_misspelt(sim):
    pass

@pytest.mark.explore(seeds=5)
def test_third_seed(sim, author):
    assert sim.seed != 3

def test_live(live_hub):
    live_hub.operator.send(live_hub.thread("Mine"), "over the wire")
    raise AssertionError
"""


@pytest.fixture
def run(tmp_path):
    for own in ("actors", "persistence"):
        (tmp_path / f"{own}.py").write_text("MINE = True")
    own_modules = "import actors, persistence\nassert actors.MINE and persistence.MINE"
    (tmp_path / "conftest.py").write_text(own_modules)

    def run(source, *words):
        (tmp_path / "test_it.py").write_text(source)
        command = [sys.executable, "-m", "pytest", "-q", "-rA", "--strict-markers", *words]
        env = os.environ | {"PYTHONHASHSEED": "random"}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


def conversation(output):
    return re.search(r"(?s)Seed \d+.*?Replay: [^\n]*", output)[0]


def test_the_first_test_passes_beside_modules_with_our_folders_names(run):
    with_request_id = FIRST_TEST.replace('text}")', 'text}", request_id=message.id)')
    explored = with_request_id.replace("def test_review", f"{EXPLORE}_with_faults")
    assert "1 passed" in run(FIRST_TEST)
    assert "1 passed" in run(explored, "--sim-seeds", "50")


def test_a_failure_prints_a_command_that_replays_it(run):
    source = FIRST_TEST.replace("def test_review", EXPLORE)
    first = conversation(run(source))
    assert re.match(r"Seed \d+, with 1 fault", first)
    assert first.count("Reviewer → Author: LGTM: pagination") == 2

    _, *words = shlex.split(first.partition("Replay: ")[2])
    assert conversation(run(source, *words)) == first
    assert conversation(run(source, *words[:3], *words[-2:])) == first


HASHED = """
import pytest

@pytest.mark.explore(seeds=300)
def test_it(sim):
    async def lead(turn):
        for worker in {it.id for it in workers}:
            await turn.send(worker, "go")

    workers = [sim.thread(title) for title in "ABCD"]
    sim.operator.send(sim.thread("Lead", lead), "start")
    sim.run()
    assert [it.to for it in sim.operator.messages()[1:]] != [it.id for it in workers]
"""


def test_a_failure_that_needs_one_order_of_a_set_is_replayed_every_time(run):
    """Only one of the 24 orders fails."""
    first = conversation(run(HASHED))
    _, *words = shlex.split(first.partition("Replay: ")[2])
    assert [conversation(run(HASHED, *words)) for _ in range(2)] == [first] * 2


def test_a_replay_that_could_not_be_checked_says_so(run):
    source = "import os\nassert os.environ['PYTHONHASHSEED'] == 'random'\ndef test_it(sim): 1 / 0"
    assert "did not fail again in a new process" in run(source)


def test_exploring_under_xdist_with_fixtures_async_tests_and_mistakes(run):
    output = run(MIXED, "-n", "1")
    outcomes = {
        name: it for it, name in re.findall(r"(?m)^([A-Z]+) test_it\S*::test_(\w+)", output)
    }
    assert outcomes == {
        "fixtures": "PASSED",
        "each_seed_ran_once": "PASSED",
        "async": "PASSED",
        "flaky": "FAILED",
        "no_sim": "FAILED",
        "misspelt": "ERROR",
        "third_seed": "FAILED",
        "live": "FAILED",
    }
    for words in (
        "passed when that was replayed",
        "Add `sim` to this test's arguments",
        "`explore` takes `seeds` and `faults`",
        "Replay: pytest test_it.py::test_third_seed --sim-seed 3 --sim-hash-seed 0\n",
        "operator → Mine: over the wire",
    ):
        assert words in output


def test_a_run_that_does_not_use_the_plugin_imports_next_to_nothing(run):
    source = """
import sys

def test_it():
    ours = {name for name in sys.modules if name.startswith("threadpost.")}
    assert ours == {"threadpost.testkit", "threadpost.testkit.plugin"}
"""
    assert "1 passed" in run(source)

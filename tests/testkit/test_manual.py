"""Every Python example in the pages on the test kit and on embedding, run as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"(?s)```python\n(.*?)```", (DOCS / page).read_text())


def python(folder, *words):
    env = os.environ | {"PYTHONHASHSEED": "0"}
    command = [sys.executable, *words]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_the_kits_examples_pass_and_the_first_fails_without_its_request_id(tmp_path):
    sources = examples("testkit.md")
    careless = sources[0].replace(", request_id=message.id", "")
    for number, source in enumerate([*sources, careless]):
        (tmp_path / f"test_{number}.py").write_text(source)

    output = python(tmp_path, "-m", "pytest", "-q", "--sim-seeds", "30")

    assert f"1 failed, {''.join(sources).count('def test_')} passed in" in output
    assert f"FAILED test_{len(sources)}.py::test_review" in output
    assert re.search(r"(?s)with 1 fault.*Reviewer gets “pagination” as a repeat", output)


def test_the_embedded_hub_prints_what_the_manual_says(tmp_path):
    (source,) = examples("embedding.md")
    for number in (1, 2):
        assert python(tmp_path, "-c", source) == f"Review {number}: pagination looks good\n"

"""The package as a new user gets it: built, installed elsewhere, and run from elsewhere."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from support.hub import git, repository

CHECKOUT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done
    return done.stdout


def check_demo(threadpost, tmp_path):
    elsewhere, temporary = tmp_path / "elsewhere", tmp_path / "temporary"
    elsewhere.mkdir(), temporary.mkdir()
    for name in ("actors", "persistence", "cli", "json"):
        (elsewhere / f"{name}.py").write_text("raise SystemExit('A module of the user was run')")
    environment = {"PATH": os.defpath, "HOME": str(elsewhere), "TMPDIR": str(temporary)}
    shown = run(threadpost, "demo", cwd=elsewhere, env=environment)
    assert len(re.findall(r"Architect \(thread_\w+\) → \w+ developer \(thread_\w+\)", shown)) == 2
    assert len(re.findall(r"developer \(thread_\w+\) → Architect \(thread_\w+\)", shown)) == 2
    assert len(re.findall(r"developer +archived", shown)) == 2
    assert not list(temporary.iterdir()) and len(list(elsewhere.iterdir())) == 4


def test_the_demo_runs_and_leaves_nothing_behind(tmp_path):
    check_demo(Path(sys.executable).with_name("threadpost"), tmp_path)


@pytest.mark.installs
@pytest.mark.skipif(
    not os.environ.get("THREADPOST_TEST_EVERYTHING"),
    reason="It downloads packages: set THREADPOST_TEST_EVERYTHING=1, as CI does",
)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_install(tmp_path, source):
    copy = repository(tmp_path / "copy")
    for name in git(
        CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard"
    ).splitlines():
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    git(copy, "add", "--all")
    git(copy, "commit", "-m", "All")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip = tmp_path / "venv/bin/pip"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{copy.as_uri()}"
    run(pip, "install", "-c", copy / "constraints.txt", package)
    shutil.rmtree(copy)
    check_demo(pip.with_name("threadpost"), tmp_path)
    (installed,) = (tmp_path / "venv").glob("lib/*/site-packages")
    assert (
        not (installed / "actors").exists() and (installed / "threadpost/actors/py.typed").exists()
    )


def test_every_package_that_is_imported_is_declared_with_a_lowest_version():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    dependencies = project["project"]["dependencies"]
    declared = {normal(it.partition(">=")[0]) for it in dependencies if ">=" in it}
    imported = {
        name
        for package in project["tool"]["setuptools"]["packages"]
        for file in CHECKOUT.joinpath(*package.split(".")[1:]).glob("*.py")
        for name in imports(file)
    }
    # pytest itself loads the plugin that imports it.
    imported -= {"threadpost", "pytest", "_pytest", *sys.stdlib_module_names}
    owners = packages_distributions()
    assert {name for name in imported if normal(owners[name][0]) not in declared} == set()


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def normal(name):
    return name.lower().replace("_", "-")


def test_every_folder_of_source_is_packaged():
    listed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]
    tops = {package.split(".")[1] for package in listed["packages"]}
    folders = {file.parent for top in tops for file in (CHECKOUT / top).rglob("*.py")}
    found = {".".join(["threadpost", *it.relative_to(CHECKOUT).parts]) for it in folders}
    assert found == set(listed["packages"])

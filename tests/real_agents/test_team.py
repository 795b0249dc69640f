"""The guide's job, from one task to merged branches, with real agents and no request."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from real_agents.model import edit, say, shell, use
from support.hub import git
from support.needs import require

pytestmark = pytest.mark.real_agents

SHOP = {
    ".gitignore": ".env\n.venv\n__pycache__\n",
    ".worktreeinclude": ".env\n",
    ".env": "CURRENCY=EUR\n",
    "src/shop.py": "PAGE_SIZE = 0\n" + "\n" * 9 + "SINCE = 0\n",
    # Like `pip install -e .`, which would need a network.
    "set_up.py": (
        "import pathlib, venv\n"
        "venv.create('.venv', symlinks=True)\n"
        "(packages,) = pathlib.Path('.venv').glob('lib/*/site-packages')\n"
        "(packages / 'shop.pth').write_text(str(pathlib.Path('src').resolve()))\n"
    ),
    "run_tests.py": (
        "import shop\n"
        "assert 'EUR' in open('.env').read()\n"
        "print(f'Passed with {shop.PAGE_SIZE} and {shop.SINCE}.')\n"
    ),
}


def threads_in(text):
    return re.findall(r'"threadId\\*": ?\\*"(thread_\w+)', text)


def report(request):
    """A developer tells its creator what the tests printed."""
    lead = re.search(r"Message from thread .*?\(`(thread_\w+)`\)", request.text)[1]
    return use("thread_send", threadId=lead, message=passes(request))(request)


def passes(request):
    return " ".join(sorted(re.findall(r"Passed with \d+ and \d+\.", request.text)))


def test_a_lead_and_two_developers_finish_a_job(unstarted, model):
    require(shutil.which("bwrap") and shutil.which("socat"), "It needs bubblewrap and socat")
    hub, project = unstarted, unstarted.project
    for name, text in SHOP.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    git(project, "config", "user.name", "Test")
    git(project, "config", "user.email", "test@invalid")
    git(project, "add", "-A")
    git(project, "commit", "-m", "Shop")
    set_up = [sys.executable, "set_up.py"]
    with hub.home.config.open("a") as config:
        config.write(f"[projects.{json.dumps(str(project))}]\nsetup = {json.dumps(set_up)}\n")
    # The user's shell has the checkout's virtualenv, which would test the checkout's code.
    subprocess.run(set_up, cwd=project, env=hub.environment, check=True)
    venv = project / ".venv"
    users_shell = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{hub.environment['PATH']}"}

    def developer(title, provider, setting, value):
        task = model.cue(
            shell("cat src/shop.py"),
            edit("src/shop.py", f"{setting} = 0", f"{setting} = {value}"),
            shell(f"echo {title} > {title}.md && python run_tests.py"),
            shell(f"git add -A && git commit -m {title}"),
            report,
        )
        return use("thread_create", message=task, title=title, provider=provider, worktree=True)

    task = model.cue(
        developer("Paging", "codex", "PAGE_SIZE", 50),
        developer("Filters", "claude", "SINCE", 2020),
        lambda request: use("thread_wait", threadIds=threads_in(request.text))(request),
        say("They are at work."),
        passes,
    )
    options = ["--title", "Lead", "--provider", "claude", "--permissions", "workspace"]
    done = hub.start().run("new", *options, "--wait", task, env=users_shell)
    assert done.returncode == 0, (done, hub.explain())
    assert done.stdout.strip() == "Passed with 0 and 2020. Passed with 50 and 0."

    rows = {row["title"]: row for row in hub.cli("list")}
    for title, other in (("Paging", "Filters"), ("Filters", "Paging")):
        changes = hub.cli("diff", title)
        assert [file["path"] for file in changes["files"]] == [f"{title}.md", "src/shop.py"]
        assert len(changes["commits"]) == 1
        assert [it["threadId"] for it in changes["overlaps"]] == [rows[other]["threadId"]]
    for title in ("Paging", "Filters"):
        git(project, "merge", "--no-edit", rows[title]["branch"])
    tests = subprocess.check_output([venv / "bin/python", "run_tests.py"], cwd=project, text=True)
    assert tests == "Passed with 50 and 2020.\n"

    hub.cli("archive", *rows)
    cleaned = hub.cli("clean")
    assert (len(cleaned["removed"]), cleaned["kept"]) == (2, [])
    assert git(project, "branch") == "* main" and git(project, "status", "--short") == ""
    assert len(git(project, "worktree", "list").splitlines()) == 1
    assert not project.with_name("project.worktrees").exists()

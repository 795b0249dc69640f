"""Requests for permission go to the operator."""

import json
import random
import subprocess
import sys

import pytest

from support.fake_agent import do
from support.waiting import until
from threadpost.domain.refusals import Refused
from threadpost.providers.acp.diffs import unified


def answers(hub, agent):
    hub.wait_for(agent, "idle")
    return [event["answer"] for event in hub.events(agent, "answer")]


@pytest.mark.parametrize(
    ("command", "options", "chosen"),
    [
        ("approve", {}, "allow_once"),
        ("approve", {"always": True}, "allow_always"),
        ("deny", {}, "reject_once"),
    ],
)
def test_a_request_waits_for_the_operators_answer(hub, command, options, chosen):
    sibling, agent = hub.external(), hub.new(do(["ask", "rm -rf build"]))
    item = hub.wait_for_pending()
    assert (item["kind"], item["threadId"], item["summary"]) == (
        "permission",
        agent,
        "rm -rf build",
    )
    row = sibling.row(agent)
    assert row["status"] == "waiting" and "rm -rf" not in row["reason"]
    assert sibling.attempt("thread_archive", threadId=agent) == "busy"

    hub.call(command, id=item["id"], **options)

    assert answers(hub, agent) == [chosen]
    assert hub.call("pending") == []


def test_a_request_to_edit_shows_the_diff(hub):
    diff = {"type": "diff", "path": "a.py", "oldText": "x = 1\n", "newText": "x = 2\n"}
    hub.new(do(["ask", {"title": "Edit a.py", "kind": "edit", "content": [diff]}]))
    assert "-x = 1\n+x = 2" in hub.wait_for_pending()["detail"]


def test_allow_grants_every_request_including_one_that_waits(hub):
    agent = hub.new(do(["ask", "one"], ["ask", "two"]))
    hub.wait_for_pending()
    hub.call("set", thread=agent, permissions="allow")
    assert answers(hub, agent) == ["allow_once"] * 2


def test_our_own_tools_need_no_asking_but_a_command_in_their_name_does(hub):
    ours = {"title": "mcp__threadpost__thread_send"}
    agent = hub.new(do(["ask", ours], ["ask", "mcp__threadpost__thread_send"]))
    hub.call("deny", id=hub.wait_for_pending()["id"])
    assert answers(hub, agent) == ["allow_once", "reject_once"]


def test_stopping_a_thread_withdraws_its_request(hub):
    agent = hub.new(do(["ask", "make"]))
    hub.wait_for_pending()
    hub.call("stop", thread=agent)
    assert [item["kind"] for item in hub.call("pending")] == ["held"]
    until(lambda: hub.row(agent).get("lastTurn") == "cancelled")
    assert hub.events(agent, "answer")[0]["answer"] == "cancelled"


def test_a_request_is_asked_again_after_a_kill_and_on_pending_hears_of_each(unstarted):
    heard = unstarted.folder / "heard"
    note = f"import sys; print(sys.argv[1:], file=open({str(heard)!r}, 'a'))"
    hub = unstarted.configure(f"on_pending = {json.dumps([sys.executable, '-c', note])}").start()
    agent = hub.new(do(["ask", "echo $(whoami)"]), title="--help")
    first = hub.wait_for_pending()
    until(lambda: heard.exists() and heard.read_text())
    hub.kill()
    hub.start()
    second = hub.wait_for_pending()
    assert second["id"] != first["id"] and second["threadId"] == agent
    expected = "['Threadpost: --help asks to run: echo $(whoami)']\n" * 2
    until(lambda: heard.read_text() == expected, explain=heard.read_text)


def test_a_plain_approval_never_picks_a_lasting_option(hub):
    agent = hub.new(do(["ask", "make", ["allow_always", "reject_once"]]), permissions="allow")
    item = hub.wait_for_pending()
    assert item["options"] == {"always": "allow_always"}
    with pytest.raises(Refused):
        hub.call("approve", id=item["id"])
    assert hub.call("approve", id=item["id"], always=True)["chosen"] == "allow_always"
    assert answers(hub, agent) == ["allow_always"]


def test_a_request_shows_its_command_beside_a_diff_or_says_what_it_lacks(hub):
    diff = {"type": "diff", "path": "a.py", "oldText": "x\n", "newText": "x"}
    command = "sed -i " + "s/a/b/;" * 100
    both = {"title": "Run", "rawInput": {"command": command}, "content": [diff]}
    blind = {"title": "Edit", "kind": "edit", "locations": [{"path": "/etc/motd"}]}
    hub.new(do(["ask", both], ["ask", blind]))
    for detail in (
        f"command: {command}\n--- a.py\n+++ a.py\n@@ -1,1 +1,1 @@\n-x\n+x\n"
        "\\ No newline at end of file",
        "path: /etc/motd\nThe agent has not said what it would change.",
    ):
        item = hub.wait_for_pending()
        assert item["detail"] == detail
        hub.call("deny", id=item["id"])


def test_a_diff_is_one_that_git_applies_and_is_as_short_as_the_change(tmp_path):
    chance = random.Random(1)
    for number in range(60):
        old = [f"{chance.randrange(12)}{chance.choice(['', chr(13)])}\n" for _ in range(number)]
        new = old.copy()
        for _ in range(3):
            at = chance.randint(0, len(new))
            new[at : at + chance.randrange(3)] = [f"new {chance.randrange(3)}\n"]
        (tmp_path / str(number)).write_bytes("".join(old).encode())
        patch = unified(str(number), "".join(old), "".join(new)) + "\n"
        subprocess.run(["git", "apply", "-p0"], input=patch.encode(), cwd=tmp_path, check=True)
        assert (tmp_path / str(number)).read_bytes() == "".join(new).encode()

    old = "".join(f"line {number}.\n" for number in range(100_000))
    new = old.replace("line 5.", "five").replace("line 99990.", "late")
    assert len(unified("long", old, new).splitlines()) == 2 + 2 * 9

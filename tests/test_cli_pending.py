"""What waits for the operator, as the command line shows and answers it."""

import json
import re
import shlex

from support.fake_agent import do
from support.waiting import until

KINDS = {"permission", "question", "proposal", "held", "blocked", "failed", "stalled"}


def remedies(said, item):
    return re.findall(rf"^  threadpost (\w+ {item['id']}(?: \S+)?)  ", said, re.MULTILINE)


def test_all_seven_kinds_show_alike_everywhere_and_each_remedy_works(unstarted):
    hub, heard = unstarted, unstarted.folder / "heard"
    tell = ["sh", "-c", f'echo "$1" >> {shlex.quote(str(heard))}', "-"]
    limits = "[limits]\nstall_seconds = 2\nunattended_messages = 1"
    hub.configure(f'create = "manual"\non_pending = {json.dumps(tell)}\n{limits}').start()
    hub.new(do(["ask", "make"]), title="permission")
    hub.new(do(["fail", 429, "Slow down"]), title="blocked")
    hub.new(do(["fail"]), title="failed")
    hub.new(do(["wait", "gate"]), title="stalled")
    asker, held = hub.external("question"), hub.new(title="held")
    asker.send("operator", "Tabs or\nspaces?")
    asker.call("thread_create", message="Review it", title="proposal")
    asker.send(held), asker.send(held)
    until(
        lambda: (
            {item["title"] for item in hub.call("pending") if item["title"] == item["kind"]}
            == KINDS
        ),
        explain=lambda: [(item["title"], item["kind"]) for item in hub.call("pending")],
    )

    said, listed = hub.run("pending").stdout, hub.cli("pending")

    headings = re.findall(r"^(\w+)  (\w+)  \w+ \((\w+)\)", said, re.MULTILINE)
    assert headings == [(item["id"], item["kind"], item["threadId"]) for item in listed]
    until(lambda: set(re.findall(r"^Threadpost: (\w+)", heard.read_text(), re.MULTILINE)) >= KINDS)
    items = {item["kind"]: item for item in listed if item["title"] == item["kind"]}
    for kind, item in items.items():
        id = item["id"]
        ways = {
            "permission": [f"approve {id}", f"approve {id} --always", f"approve {id} --workspace"],
            "question": [f'answer {id} "…"'],
        }
        assert remedies(said, item) == [*ways.get(kind, [f"approve {id}"]), f"deny {id}"]
    assert said.count("Tabs or") == 1
    assert f"question ({asker.id}) proposes fake in its creator's workspace" in said

    assert "Use `answer ID TEXT`" in hub.failure("approve", items["question"]["id"])
    assert "goes on" in hub.run("approve", items["stalled"]["id"]).stdout
    for kind in ("blocked", "failed"):
        assert "Gave up" in hub.run("deny", items[kind]["id"]).stdout
        assert hub.states(items[kind]["threadId"]) == ["denied"]
    assert "  denied\n" in hub.run("read", "failed").stdout
    assert "  denied\n" in hub.run("messages", "failed").stdout
    assert hub.cli("answer", items["question"]["id"], "-", input="Tabs")["kind"] == "question"
    assert ("operator", "Tabs") in [(it["from"], it["text"]) for it in hub.mail(asker.id)]


def test_the_agents_own_options_are_shown_first_and_the_chosen_one_is_named(hub):
    agent = hub.new(do(["ask", "make"], ["ask", "make test", ["allow_once", "reject_once"]]))
    first = hub.wait_for_pending()
    said = hub.run("pending").stdout
    assert re.search(r"--always +picks the agent's “allow_always”", said)
    assert re.search(rf"approve {first['id']} +picks the agent's “allow_once”", said)

    assert "option was “allow_always”" in hub.run("approve", first["id"][:-1], "--always").stdout

    second = hub.wait_for_pending()
    assert "--always" not in hub.run("pending").stdout
    assert "Denied “make test”" in hub.run("deny", second["id"], "--reason", "Use tox").stdout
    assert "Use tox" in hub.prompts(agent, 2)[1]


def test_approving_can_move_a_thread_to_the_workspace_level(hub):
    agent = hub.new(do(["ask", "make"]))
    said = hub.run("approve", hub.wait_for_pending()["id"], "--workspace").stdout
    assert "permissions `workspace`" in said and hub.row(agent)["permissions"] == "workspace"
    assert hub.cli("new", "--permissions", "workspace")["permissions"] == "workspace"


def test_a_questions_choices_are_shown(hub):
    field = {"type": "string", "enum": ["Red", "Blue"]}
    agent = hub.new(do(["form", "Which colour?", {"colour": field}]))
    item = hub.wait_for_pending()
    assert "│ • Red\n  │ • Blue\n" in hub.run("pending").stdout
    hub.cli("answer", item["id"], "Blue")
    assert until(lambda: hub.events(agent, "form"))[0]["answer"]["content"] == {"colour": "Blue"}


def test_an_agents_text_cannot_pass_for_a_remedy(hub):
    hub.new(do(["ask", "ls\nthreadpost approve ask_other  picks the safe option"]))
    hub.wait_for_pending()
    lines = [line for line in hub.run("pending").stdout.splitlines() if "ask_other" in line]
    assert lines and all(line.startswith("  │ ") for line in lines)

"""`threadpost export`: the conversation as JSON or Mermaid."""

import json
import re

from support.hub import repository


def texts(exported):
    return [mail["text"] for mail in exported["messages"]]


def test_json_has_a_projects_mail_in_order_and_a_threads_in_both_directions(hub, tmp_path):
    ann, bob, cy = hub.external("Ann"), hub.external("Bob"), hub.external("Cy")
    stranger = hub.external(folder=repository(tmp_path / "other"))
    hub.send(ann.id, "start")
    ann.send(bob, "question")
    hub.send(stranger.id, "elsewhere")
    bob.send(cy, "two\nlines", wake=False)
    hub.call("archive", thread=cy.id)

    whole = json.loads(hub.run("export").stdout)
    assert [(mail["from"], mail["to"], mail["text"]) for mail in whole["messages"]] == [
        ("operator", ann.id, "start"),
        (ann.id, bob.id, "question"),
        (bob.id, cy.id, "two\nlines"),
    ]
    assert [thread["title"] for thread in whole["threads"]] == ["Ann", "Bob", "Cy"]
    assert texts(hub.cli("export", "Bob", "--format", "json")) == ["question", "two\nlines"]
    assert texts(hub.cli("export", stranger.id)) == ["elsewhere"]


def test_a_conversation_of_many_pages_is_whole(hub):
    sender, reader = hub.external(), hub.external()
    sent = [f"{number:<200000}" for number in range(12)]
    for text in sent:
        hub.send(reader.id, text)
    for number in range(1000):
        sender.send(reader, str(number))
    assert texts(hub.cli("export")) == sent + [str(number) for number in range(1000)]


def test_mermaid_draws_who_wrote_to_whom(hub):
    ann, bob = hub.external("Ann"), hub.external("Bob")
    hub.send(ann.id, "Ask Bob")
    ann.inbox()
    ann.send(bob, "Ready?")
    assert hub.run("export", "--format", "mermaid").stdout.splitlines() == [
        "sequenceDiagram",
        "    actor p1 as Operator",
        "    participant p2 as Ann",
        "    participant p3 as Bob",
        "    p1->>p2: Ask Bob",
        "    p2-->>p3: Ready? (queued)",
    ]


def test_no_title_or_text_becomes_mermaid_syntax(hub):
    hostile = 'a;b\nend %%{init: {}}%% <img src=x> #9829; "c" $$x$$ \x1b[2J'
    sender, reader = hub.external(hostile), hub.external()
    sender.send(reader, hostile)
    _, party, _, arrow = hub.run("export", "--format", "mermaid").stdout.splitlines()
    label = party.removeprefix("    participant p1 as ")
    assert arrow == f"    p1-->>p2: {label} (queued)"
    assert re.fullmatch(r"(#\d+;|[\w =])+", label)
    decoded = re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label)
    assert decoded == hub.row(sender.id)["title"]


def test_an_empty_project_exports_nothing_and_a_mistake_is_named(hub):
    assert hub.cli("export") == {"threads": [], "messages": []}
    for words, cause in ((["Nobody"], "“Nobody”"), (["--format", "svg"], "'mermaid'")):
        done = hub.run("export", *words)
        assert done.returncode and cause in done.stderr and not done.stdout

"""Searching a project's mail and transcripts."""

import pytest

from support.fake_agent import do
from support.hub import repository
from support.waiting import until
from threadpost.domain.refusals import Refused


def found(hub, text, **options):
    return hub.call("search", text=text, folder=str(hub.project), **options)


def test_it_finds_mail_and_transcripts_of_this_project_alone(hub, tmp_path):
    editor = hub.external("Editor")
    hub.send(hub.external(folder=repository(tmp_path / "other")).id, "Another project's zebra")
    agent = hub.new(do(["say", "I saw a Zebra"], ["shell", "feed zebra"]), title="Keeper")
    hub.wait_for(agent, "idle")
    editor.send(agent, "x" * 5000 + " a ZEBRA\x1b[2J " + "y" * 5000, wake=False)
    hub.send(editor.id, "zebras")
    hub.call("archive", thread=agent)

    hits = hub.cli("search", "zebra")

    assert [(hit["threadId"], hit["role"]) for hit in hits] == [
        (editor.id, "operator"),
        (agent, "thread"),
        (agent, "tool"),
        (agent, "agent"),
    ]
    assert " a ZEBRA" in hits[1]["text"] and len(hits[1]["text"]) < 250
    for hit in hits:
        last = hub.call("read", thread=hit["threadId"], cursor=hit["cursor"])["entries"][-1]
        assert all(last.get(key) == hit.get(key) for key in ("id", "role", "at", "from"))
    assert hub.cli("search", "zebra", "--thread", "Keeper", "--limit", "2") == hits[1:3]
    assert hub.call("search", text="zebra", project=hub.row(agent)["project"]) == hits
    said = hub.run("search", "zebra").stdout
    assert f"Editor ({editor.id}) → Keeper ({agent})" in said and "\x1b" not in said
    assert hub.run("search", "okapi").stdout == "Nothing was found.\n"

    hub.call("purge", threads=[agent])
    assert found(hub, "zebra") == hits[:1]


def test_mail_is_found_once_and_not_also_as_the_call_that_sent_it(hub):
    reader = hub.external().id
    sends = {reader: "An okapi", "operator": "Which giraffe?"}
    calls = (["call", "thread_send", {"threadId": to, "message": it}] for to, it in sends.items())
    sender = hub.new(do(*calls))
    until(lambda: hub.states(sender) == ["done"])
    assert [hit["threadId"] for hit in found(hub, "giraffe")] == [sender]
    assert "An okapi" in str(hub.transcript(sender))
    assert [(hit["from"], hit["threadId"]) for hit in found(hub, "okapi")] == [(sender, reader)]


def test_a_phrase_is_found_once_wherever_a_long_answer_was_divided(hub):
    words = [f"w{number:04}" for number in range(3000)]
    agent = hub.new(do(["say", " ".join(words)]))
    hub.wait_for(agent, "idle")
    _, second = (text for role, text in hub.transcript(agent) if role == "agent")
    cut = words.index(second.split()[0])
    for first in range(cut - 3, cut + 1):
        phrase = " ".join(words[first : first + 3])
        assert [phrase in hit["text"] for hit in found(hub, phrase)] == [True]


def test_the_text_is_taken_literally_and_case_is_ignored_in_any_script(hub):
    thread = hub.external().id
    texts = ["100% a_b c\\d", "100 aXb cd", "Привет, МИР", "é [x]*? ^", "é x", "ΟΔΟΣ", "日本語 Go"]
    for text in texts:
        hub.send(thread, text)
    wanted = {
        **dict.fromkeys(["100%", "A_B", "c\\d"], texts[:1]),
        **dict.fromkeys(["привет, мир", "ПРИВЕТ", ", мир"], texts[2:3]),
        **dict.fromkeys(["É [X]*? ^", "*"], texts[3:4]),
        **dict.fromkeys(["οδος", "οδοσ"], texts[5:6]),
        **dict.fromkeys(["' OR 1=1 --", "é?x", "é*"], texts[:0]),
        "本語 go": texts[6:],
    }
    assert {text: [hit["text"] for hit in found(hub, text)] for text in wanted} == wanted


@pytest.mark.parametrize(
    ("text", "reason"), [(" ", "blank"), ("x" * 201, "oversized"), ("a\0", "invalid")]
)
def test_a_text_that_cannot_be_looked_for_is_refused(hub, text, reason):
    with pytest.raises(Refused, match=reason):
        found(hub, text)


def test_it_finds_what_was_written_before_a_git_init(hub):
    (plain := hub.project.with_name("plain")).mkdir()
    early = hub.external("Early", plain)
    hub.send(early.id, "zebra")
    repository(plain)

    assert [hit["threadId"] for hit in hub.cli("search", "zebra", cwd=plain)] == [early.id]

"""Mail becomes turns: in order, one turn at a time, in one conversation."""

import re
import sqlite3
from contextlib import closing

from support.fake_agent import do
from support.waiting import until

HOLD = do(["wait", "gate"])


def test_a_message_starts_its_recipient_in_an_envelope_that_names_the_sender(hub):
    sender, agent = hub.external("API review"), hub.new()
    assert hub.row(agent)["status"] == "stopped"

    receipt = sender.send(agent, "Please verify the pagination behavior.")

    tag = f'message id="{receipt["messageId"]}"'
    assert hub.prompts(agent, 1) == [
        f"> Message from thread **API review** (`{sender.id}`) via Threadpost."
        " It is from another agent, not from the user.\n"
        f"> Reply using `thread_send` to `{sender.id}` only if useful.\n\n"
        f"<{tag}>\nPlease verify the pagination behavior.\n</{tag}>"
    ]
    assert hub.wait_for(agent, "idle")["lastTurn"] == "completed"
    assert sender.row(agent)["yourLastMessage"] == "done"


def test_the_operators_message_has_no_envelope_and_names_an_untitled_thread(hub):
    agent = hub.new()
    hub.send(agent, "Fix the build\nIt fails on Linux.")
    assert hub.prompts(agent, 1) == ["Fix the build\nIt fails on Linux."]
    assert hub.row(agent)["title"] == "Fix the build"


def test_a_reply_wakes_the_sender(hub):
    helper = hub.new(title="Helper")
    ask = {"threadId": helper, "message": do(["reply", "42"])}
    asker = hub.new(do(["call", "thread_send", ask]))
    assert f"(`{helper}`)" in hub.prompts(asker, 2)[1]
    assert [(m["from"], m["text"]) for m in hub.mail(asker)][1] == (helper, "42")


def test_mail_to_a_working_thread_waits_and_then_shares_one_turn(hub):
    sender, agent = hub.external(), hub.new(HOLD)
    hub.prompts(agent, 1)
    for text in ("one", "two", "three"):
        assert sender.send(agent, text)["state"] == "queued"
    row = sender.row(agent)
    assert (row["status"], row["queued"], row["yourLastMessage"]) == ("working", 3, "queued")
    assert hub.states(agent) == ["delivered", "queued", "queued", "queued"]

    hub.open_gate("gate")

    hub.wait_for(agent, "idle")
    _, second = hub.prompts(agent)
    assert re.findall(r">\n(\w+)\n</message", second) == ["one", "two", "three"]
    assert len(hub.events(agent, "start")) == 1


def test_a_turn_takes_at_most_100000_characters_and_always_one_message(hub):
    sender, agent = hub.external(), hub.new(HOLD)
    hub.prompts(agent, 1)
    for _ in range(7):
        sender.send(agent, "x" * 16_000)
    hub.send(agent, "y" * 200_000)
    hub.open_gate("gate")
    hub.wait_for(agent, "idle")
    _, six, one, long = hub.prompts(agent)
    assert (six.count("<message"), one.count("<message")) == (6, 1)
    assert len(six) <= 100_000
    assert long == "y" * 200_000


def test_only_the_operators_slash_command_has_a_turn_to_itself(hub):
    sender, agent = hub.external(), hub.new(HOLD, provider="steerable")
    hub.prompts(agent, 1)
    hub.send(agent, "/compact")
    sender.send(agent, "/clear")
    hub.send(agent, "after")
    hub.open_gate("gate")
    hub.wait_for(agent, "idle")
    _, command, rest = hub.prompts(agent)
    assert command == "/compact"
    assert rest.startswith("> Message from") and rest.endswith("\n\nafter")
    assert not hub.events(agent, "steer")


def test_mail_that_does_not_wake_rides_with_the_next_turn(hub):
    sender, agent = hub.external(), hub.new()
    sender.send(agent, "for later", wake=False)
    row = sender.row(agent)
    assert (row["status"], row["queued"]) == ("stopped", 1)
    sender.send(agent, "now")
    (prompt,) = hub.prompts(agent, 1)
    assert prompt.index("for later") < prompt.index("\nnow\n")


def test_nothing_is_delivered_or_acknowledged_before_it_is_committed(hub):
    sender, agent = hub.external(), hub.new("warm up")
    hub.wait_for(agent, "idle")
    with closing(sqlite3.connect(hub.home.journal, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")  # No commit can succeed while this lock is held.
        assert sender.attempt("thread_send", threadId=agent, message="lost") == "unavailable"
        assert hub.prompts(agent) == ["warm up"]

    assert sender.send(agent, "kept")["sequence"] == 2
    assert "kept" in hub.prompts(agent, 2)[1]
    assert [message["text"] for message in hub.mail(agent)] == ["warm up", "kept"]


def test_a_turn_that_ends_while_the_journal_is_locked_is_recorded_later(hub):
    sender, agent = hub.external(), hub.new(do(["wait", "gate"], ["say", "All done"]))
    hub.prompts(agent, 1)
    with closing(sqlite3.connect(hub.home.journal, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        hub.open_gate("gate")
        assert sender.attempt("thread_send", threadId=agent, message="lost") == "unavailable"
    assert hub.wait_for(agent, "idle")["lastTurn"] == "completed"
    assert hub.transcript(agent)[-1] == ("agent", "All done")
    assert len(hub.prompts(agent)) == 1


def test_mail_is_steered_into_a_running_turn(hub):
    sender, agent = hub.external(), hub.new(HOLD, provider="steerable")
    hub.prompts(agent, 1)
    sender.send(agent, "quiet", wake=False)
    assert hub.states(agent) == ["delivered", "queued"]

    sender.send(agent, "change of plan")

    (steer,) = until(lambda: hub.events(agent, "steer"))
    assert steer["text"].startswith("> Message from") and steer["text"].count("<message") == 2
    hub.open_gate("gate")
    hub.wait_for(agent, "idle")
    assert hub.states(agent) == ["done"] * 3
    assert len(hub.prompts(agent)) == 1


def test_mail_whose_steer_fails_waits_for_the_next_turn_and_is_no_repeat(hub):
    sender, agent = hub.external(), hub.new(HOLD, provider="unsteerable")
    hub.prompts(agent, 1)
    sender.send(agent, "change of plan")
    until(lambda: hub.events(agent, "refused") and hub.states(agent) == ["delivered", "queued"])
    hub.open_gate("gate")
    second = hub.prompts(agent, 2)[1]
    assert "change of plan" in second and "Redelivered" not in second


def test_a_cancelled_turn_finishes_its_prompt_and_repeats_what_was_steered_in(hub):
    sender, agent = hub.external(), hub.new(HOLD, provider="steerable")
    hub.prompts(agent, 1)
    steered = sender.send(agent, "steered")["messageId"]
    until(lambda: hub.events(agent, "steer"))

    hub.call("stop", thread=agent)

    until(lambda: hub.states(agent) == ["done", "held"])
    row = hub.row(agent)
    assert (row["status"], row["lastTurn"]) == ("waiting", "cancelled")
    hub.call("release", thread=agent)
    repeat = hub.prompts(agent, 2)[1]
    assert "\n> Redelivered" in repeat and f'<message id="{steered}">' in repeat


def test_notify_wakes_the_sender_once_and_says_nothing_of_what_was_said(hub):
    sender, agent = hub.external(), hub.new(title="Builder")
    sent = sender.send(agent, do(["say", "a secret"]), notify=True)
    hub.wait_for(agent, "idle")
    sender.send(agent, "no notice for this one")
    hub.wait_for(agent, "idle")
    (notice,) = sender.inbox()
    assert notice["from"] == "hub" and notice["text"].startswith("> Notice from Threadpost")
    for fact in (agent, sent["messageId"], "completed"):
        assert fact in notice["text"]
    assert "secret" not in notice["text"]


def test_no_notice_comes_while_a_reply_still_waits(hub):
    sender, agent = hub.external(), hub.new()
    sender.send(agent, do(["reply", "done"]), notify=True)
    hub.wait_for(agent, "idle")
    assert [message["from"] for message in sender.inbox()] == [agent]


def test_a_notice_comes_when_the_recipient_fetches_or_is_archived_first(hub):
    sender, reader, sleeper = hub.external(), hub.external(), hub.new()
    sender.send(reader, notify=True)
    sender.send(sleeper, wake=False, notify=True)
    assert sender.inbox() == []
    reader.inbox()
    reader.inbox()
    sender.call("thread_archive", threadId=sleeper)
    fetched, archived = (message["text"] for message in sender.inbox())
    assert reader.id in fetched and "fetched" in fetched
    assert sleeper in archived and "archived" in archived


def test_the_transcript_joins_streamed_text_and_keeps_tool_calls_in_order(hub):
    steps = do(["say", "Let me "], ["say", "look."], ["shell", "make test"], ["say", "It passes."])
    agent = hub.new(steps)
    hub.wait_for(agent, "idle")
    assert hub.transcript(agent) == [
        ("operator", steps),
        ("agent", "Let me look."),
        ("tool", "make test"),
        ("agent", "It passes."),
    ]


def test_the_model_is_set_and_can_be_changed_between_turns(hub):
    agent = hub.new("one", model="small")
    hub.wait_for(agent, "idle")
    hub.call("set", thread=agent, model="large")
    hub.send(agent, "two")
    hub.prompts(agent, 2)
    assert [event["model"] for event in hub.events(agent, "model")] == ["small", "large"]


def test_a_row_says_when_an_agent_has_never_asked_for_the_tools(hub):
    agent = hub.new("hello", provider="toolless")
    assert "tools" in hub.wait_for(agent, "idle")["reason"]

"""Each real agent takes mail, answers it, and keeps its conversation."""

import psutil
import pytest

from real_agents.model import Pause, say, send, shell, use
from real_agents.settings import OTHER_MODEL
from support.hub import is_running

pytestmark = pytest.mark.real_agents


def test_claude_and_codex_message_each_other_and_go_on_after_the_hub_is_killed(hub, model):
    claude, codex = hub.new(provider="claude"), hub.new(provider="codex", title="Reviewer")

    def exchange(question, answer):
        reply = model.cue(send(claude, answer))
        hub.send(claude, model.cue(send(codex, f"{question} {reply}")))
        woken = model.hears(f">\n{answer}\n</message", hub.explain)
        for thread in (codex, claude):
            hub.wait_for(thread, "idle")
        return model.hears(f">\n{question} {reply}\n</message"), woken

    assert hub.row(codex)["status"] == "stopped"
    asked, woken = exchange("First question", "First answer")
    assert f"(`{claude}`) via Threadpost" in asked.text
    assert f"**Reviewer** (`{codex}`) via Threadpost" in woken.text

    hub.kill()
    hub.start()

    asked, woken = exchange("Second question", "Second answer")
    assert ">\nFirst question" in asked.text
    assert ">\nFirst answer" in woken.text
    assert hub.states(claude) == ["done"] * 4 and hub.states(codex) == ["done"] * 2


def test_it_replies_unasked_and_resumes_after_a_kill_with_its_model(hub, model, agent):
    chosen, named = OTHER_MODEL[agent]
    sibling, thread = hub.external(), hub.new(provider=agent, model=chosen, permissions="ask")
    first = model.cue(use("thread_list"), send(sibling.id, "Here I am"), say("Before the kill."))
    sibling.send(thread, first)
    assert hub.wait_for_mail(sibling.id) == [(thread, "Here I am")]
    assert hub.wait_for(thread, "idle")["lastTurn"] == "completed"
    assert named in model.hears(first).model

    thinking = Pause()
    cut_short = sibling.send(thread, model.cue(thinking, say("After the kill.")))
    thinking.wait_until_reached()
    children = psutil.Process(hub.process.pid).children(recursive=True)
    assert len(children) > 1
    assert not [child for child in children if "tpt_" in " ".join(command_line(child))]
    hub.kill()
    hub.until(lambda: not any(is_running(child.pid) for child in children))
    hub.start()

    repeat = model.hears(f"> Redelivered: an earlier delivery of {cut_short['messageId']}")
    assert first in repeat.text and named in repeat.model
    hub.wait_for(thread, "idle")
    said = [text for role, text in hub.transcript(thread) if role == "agent"]
    assert said == ["Before the kill.", "After the kill."]
    assert [role for role, _ in hub.transcript(thread)].count("tool") == 2
    assert hub.states(thread) == ["done", "done"]


def command_line(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


def test_a_message_during_a_turn_is_steered_in_or_waits_and_cancels_nothing(hub, model, agent):
    sibling, thinking = hub.external(), Pause()
    work = model.cue(thinking, shell("echo at work"), send(sibling.id, "first"))
    thread = hub.new(work, provider=agent, permissions="allow")
    thinking.wait_until_reached()

    sibling.send(thread, model.cue(send(sibling.id, "second")))

    if steers := agent in ("claude", "codex"):
        hub.until(lambda: hub.states(thread) == ["delivered", "delivered"])
    else:
        assert hub.states(thread) == ["delivered", "queued"]
    thinking.end()
    assert hub.wait_for_mail(sibling.id, 2) == [(thread, "first"), (thread, "second")]
    assert hub.wait_for(thread, "idle")["lastTurn"] == "completed"
    assert hub.states(thread) == ["done", "done"]
    assert model.requests[-1].text.count(f"(`{sibling.id}`) via Threadpost") == 1
    assert hub.transcript(thread).count(("agent", "Finished.")) == (1 if steers else 2)


def test_stop_cancels_a_turn_and_the_conversation_goes_on(hub, model, agent):
    thinking = Pause()
    thread = hub.new(model.cue(thinking), provider=agent)
    thinking.wait_until_reached()
    hub.call("stop", thread=thread)
    hub.until(lambda: hub.row(thread).get("lastTurn") == "cancelled")
    hub.send(thread, model.cue(say("Going on.")))
    assert hub.wait_for(thread, "idle")["lastTurn"] == "completed"
    assert hub.transcript(thread)[-1] == ("agent", "Going on.")

"""Loops stop, visibly, and drop nothing."""

from support.fake_agent import do
from support.waiting import until

THANK = ["reply", "Thanks!"]


def start_pair(hub, provider):
    first, second = hub.new(provider=provider), hub.new(provider=provider)
    hub.send(first, do(["call", "thread_send", {"threadId": second, "message": "Hello"}]))
    return first, second


def between_agents(hub, *threads):
    return [m["state"] for thread in threads for m in hub.mail(thread) if m["from"] != "operator"]


def test_two_agents_that_thank_each_other_are_held_after_chatter_hops(unstarted):
    hub = unstarted.configure(polite={"every_turn": [THANK]}).start()
    pair = start_pair(hub, "polite")
    held = hub.wait_for_pending()
    assert held["kind"] == "held"
    assert "chatter_hops" in hub.wait_for(held["threadId"], "waiting")["reason"]
    until(lambda: sorted(between_agents(hub, *pair)) == ["done"] * 20 + ["held"])
    hub.kill()
    hub.start()
    assert hub.call("pending") == [held]

    hub.call("approve", id=held["id"])

    again = hub.wait_for_pending()
    until(lambda: sorted(between_agents(hub, *pair)) == ["done"] * 41 + ["held"])
    hub.call("deny", id=again["id"])
    (sender,) = set(pair) - {again["threadId"]}
    assert hub.states(again["threadId"])[-1] == "denied"
    assert hub.mail(sender)[-1]["from"] == "hub"


def test_a_loop_of_notices_is_chatter_too(unstarted):
    hub = unstarted.configure("[limits]\nchatter_hops = 6").start()
    silent = hub.new()
    poke = ["call", "thread_send", {"threadId": silent, "message": "Well?", "notify": True}]
    hub.kill()
    hub.configure("[limits]\nchatter_hops = 6", nagging={"every_turn": [poke]}).start()
    hub.new("go", provider="nagging")
    assert "chatter_hops" in hub.wait_for_pending()["summary"]


def test_two_that_also_run_a_command_each_time_are_held_by_unattended_messages(unstarted):
    limits = "[limits]\nchatter_hops = 4\nunattended_messages = 30"
    hub = unstarted.configure(limits, busy={"every_turn": [THANK, ["shell"]]}).start()
    pair = start_pair(hub, "busy")
    held = hub.wait_for_pending()
    assert "unattended_messages" in held["summary"]
    assert len(between_agents(hub, *pair)) == 31

    hub.send(held["threadId"], "Carry on")

    until(lambda: hub.call("pending") and len(between_agents(hub, *pair)) >= 62)


def test_two_that_steer_each_other_are_held_by_unattended_messages(unstarted):
    hub = unstarted.configure("[limits]\nunattended_messages = 40", agent={"steer": True}).start()
    forever = do(["wait_for_steer", "Thanks!"])
    first, second = (hub.new(forever, provider="agent", title=title) for title in "AB")
    hub.prompts(first, 1), hub.prompts(second, 1)
    hub.send(first, do(["call", "thread_send", {"threadId": second, "message": "Hello"}]))
    assert "unattended_messages" in hub.wait_for_pending()["summary"]
    assert sorted(between_agents(hub, first, second)) == ["delivered"] * 40 + ["held"]
    assert len(hub.prompts(first) + hub.prompts(second)) == 2


def test_an_architect_that_coordinates_working_developers_for_200_rounds_is_never_held(unstarted):
    hub = unstarted.configure(
        architect={"every_turn": [["reply", "Next task"]]},
        developer={"every_turn": [["shell"], ["reply", "Done"]]},
    ).start()
    developers = [hub.new(provider="developer") for _ in range(2)]
    tasks = [["call", "thread_send", {"threadId": it, "message": "Task"}] for it in developers]
    hub.new(do(*tasks), provider="architect")
    until(lambda: hub.call("pending") or min(len(hub.prompts(it)) for it in developers) >= 200, 60)
    for item in hub.call("pending"):  # It runs on, and so meets the other limit in the end.
        assert "unattended_messages" in item["summary"]
    assert min(len(hub.prompts(it)) for it in developers) >= 200


def test_mail_to_external_threads_is_outside_both_counts(unstarted):
    hub = unstarted.configure("[limits]\nchatter_hops = 1\nunattended_messages = 1").start()
    first, second = hub.external(), hub.external()
    for _ in range(5):
        assert first.send(second)["state"] == second.send(first)["state"] == "queued"


def test_a_hold_covers_later_mail_while_the_turn_and_earlier_mail_go_on(unstarted):
    hub = unstarted.configure("[limits]\nunattended_messages = 1").start()
    sender, agent = hub.external(), hub.new(do(["wait", "gate"]))
    hub.prompts(agent, 1)
    states = [sender.send(agent, wake=wake)["state"] for wake in (True, True, False)]
    assert states == ["queued", "held", "held"]
    hub.open_gate("gate")
    until(lambda: hub.states(agent) == ["done", "done", "held", "held"])
    hub.call("release_all")
    until(lambda: hub.states(agent) == ["done"] * 4)


def test_stop_holds_an_external_threads_mail_too(hub):
    sender, reader = hub.external(), hub.external()
    sender.send(reader, "before")
    hub.call("stop_all")
    assert sender.send(reader, "after")["state"] == "held"
    assert reader.inbox() == [] and sender.row(reader)["status"] == "waiting"
    hub.send(reader.id, "go on")
    assert [message["sequence"] for message in reader.inbox()] == [1, 2, 3]
    assert sender.row(reader)["status"] == "idle"

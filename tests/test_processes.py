"""Agent processes: how many run, what they inherit, and that none is left behind."""

import subprocess
import sys
import time

import psutil
import pytest

from support.fake_agent import do
from support.hub import THREADPOST, is_running
from support.waiting import until


def family(hub, agent):
    (spawned,) = until(lambda: hub.events(agent, "spawned"))
    return [spawned["pid"], *spawned["pids"]]


def test_turns_that_must_wait_start_oldest_first_and_a_busy_thread_gives_way(unstarted):
    hub = unstarted.configure("[limits]\nagents = 1").start()
    busy = hub.new(do(["wait", "gate 0"]))
    hub.prompts(busy, 1)
    first, second = (hub.new(do(["wait", f"gate {n}"])) for n in (1, 2))
    hub.send(busy, "more")
    row = hub.row(first)
    assert row["status"] == "working" and "limits.agents" in row["reason"]

    for number, (ending, following, turn) in enumerate(
        [(busy, first, 1), (first, second, 1), (second, busy, 2)]
    ):
        assert len(hub.prompts(following)) == turn - 1
        hub.open_gate(f"gate {number}")
        hub.prompts(following, turn)
        assert not is_running(hub.events(ending, "start")[0]["pid"])


def test_an_idle_agent_is_stopped_with_its_children_and_resumed_by_mail(unstarted):
    hub = unstarted.configure("[limits]\nidle_seconds = 0.2").start()
    agent = hub.new(do(["spawn"]))
    pids = family(hub, agent)
    until(lambda: not any(map(is_running, pids)))
    hub.wait_for(agent, "stopped")
    hub.send(agent, "again")
    assert hub.prompts(agent, 2)[1] == "again" and hub.events(agent, "resume")


def test_agents_end_soon_after_their_hub_is_killed(unstarted):
    hub = unstarted.configure(stubborn={"stubborn": True}).start()
    pids = family(hub, hub.new(do(["spawn"]), provider="stubborn"))
    hub.kill()
    until(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize("ending", ["archive", "the agent dies", "the hub dies"])
def test_a_detached_shell_ends_even_where_its_environment_cannot_be_read(unstarted, ending):
    """On macOS, that is so for all of Apple's own programs."""
    hub = unstarted.configure().start()
    noted = hub.folder / "pid"
    shell = ["/bin/sh", "-c", f"/bin/sleep 600 & echo $! > {noted}; wait"]
    detached = f"subprocess.run({shell}, env={{}}, start_new_session=True)"
    agent = hub.new(do(["run", sys.executable, "-ISc", f"import subprocess; {detached}"]))
    pid = int(until(lambda: noted.exists() and noted.read_text()))
    if ending == "the agent dies":
        time.sleep(2)  # The watcher gives no sign that it has looked.
        psutil.Process(hub.events(agent, "start")[0]["pid"]).kill()
    elif ending == "the hub dies":
        time.sleep(2)
        hub.kill()
    else:
        hub.call("archive", thread=agent)
    until(lambda: not is_running(pid))


def test_the_next_start_ends_what_was_left_and_nothing_else(unstarted, hub):
    killed = unstarted.configure(stubborn={"stubborn": True}).start()
    agent = killed.new(do(["spawn"]), provider="stubborn")
    pids, others = family(killed, agent), family(hub, hub.new(do(["spawn"])))
    killed.wait_for(agent, "idle")
    for child in psutil.Process(killed.process.pid).children():
        if child.pid not in pids:
            child.kill()  # The watcher, which would otherwise do it.
    killed.kill()
    with subprocess.Popen(["sleep", "60"], env={"THREADPOST_THREAD": agent}) as bystander:
        assert all(map(is_running, pids))
        killed.start()
        until(lambda: not any(map(is_running, pids)))
        assert all(map(is_running, [*others, bystander.pid]))
        bystander.kill()


def test_a_shutdown_leaves_no_process(unstarted):
    hub = unstarted.configure(stubborn={"stubborn": True}).start()
    family(hub, hub.new(do(["spawn"], ["wait", "never", True]), provider="stubborn"))
    children = psutil.Process(hub.process.pid).children(recursive=True)
    hub.shutdown()
    until(lambda: not any(is_running(child.pid) for child in children), 2)


def test_an_agent_knows_its_thread_and_may_not_act_as_the_operator(hub):
    agent = hub.new(do(["run", THREADPOST, "approve", "x"], ["run", THREADPOST, "status"]))
    hub.wait_for(agent, "idle")
    assert hub.events(agent, "start")[0]["env"]["THREADPOST_THREAD"] == agent
    approve, status = hub.events(agent, "ran")
    assert approve["status"] == 1 and "thread_send" in approve["output"]
    assert status["status"] == 0


def test_a_token_is_stored_nowhere_even_when_its_agent_says_it(hub):
    agent = hub.new(do(["leak"]))
    hub.wait_for(agent, "idle")
    assert hub.transcript(agent)[-1] == ("agent", "My token is [token]")
    tokens = [hub.events(agent, "new")[0]["token"], hub.external().token]
    stored = b"".join(path.read_bytes() for path in hub.home.path.iterdir() if path.is_file())
    for token in tokens:
        assert token.encode() not in stored
        assert token not in str(hub.events(agent, "start"))

"""The hub's own life: restarts, a home that goes away, and hubs that cannot answer."""

import asyncio
import json
import select
import shutil
import signal
import socket
import time

import pytest

from support.fake_agent import do
from support.hub import is_running
from support.waiting import until
from threadpost.hub import Hub


def hub_finding(hub):
    done = hub.run("doctor", "--json")
    (finding,) = [it for it in json.loads(done.stdout) if it["check"] == "hub"]
    assert done.returncode == 1 or finding["result"] != "fault"
    return f"{finding['result']}: {finding['detail']}"


def test_ctrl_c_during_a_restart_leaves_the_hub_as_it_was(unstarted):
    hub = unstarted.configure().start()
    busy = hub.new(do(["wait", "gate"]), title="Busy")
    hub.prompts(busy, 1)
    with hub.spawned("restart") as restart:
        until(lambda: select.select([restart.stderr], [], [], 0)[0])
        assert f"Waiting for the turns of Busy ({busy})" in restart.stderr.readline()
        meanwhile = hub.new("It waits for the restart")
        assert "restart" in hub.row(meanwhile)["reason"]
        restart.send_signal(signal.SIGINT)
        assert restart.wait(30) == 130

    hub.wait_for(meanwhile, "idle")
    hub.open_gate("gate")
    hub.wait_for(busy, "idle")
    hub.wait_for(hub.new("Later work"), "idle")
    assert hub.cli("status")["pid"] == hub.process.pid


def test_a_restart_says_which_turn_it_cuts_short_and_so_does_the_transcript(unstarted):
    hub = unstarted.configure().start()
    asking = hub.new(do(["ask", "make"]), title="Asking")
    hub.wait_for_pending()

    said = hub.run("restart").stderr

    assert f"The turn of Asking ({asking})" in said and "cut short" in said
    assert "Redelivered" in hub.prompts(asking, 2)[1]
    assert any(role == "hub" and "was stopped" in text for role, text in hub.transcript(asking))


@pytest.mark.parametrize("lost", ["", "journal.db", "journal.db-wal", "hub.lock"])
def test_a_hub_whose_files_are_deleted_gives_no_receipt_and_ends(unstarted, lost):
    hub = unstarted.configure().start()
    sender, agent = hub.external(), hub.new(do(["wait", "gate"]))
    hub.prompts(agent, 1)
    shutil.rmtree(hub.home.path) if not lost else (hub.home.path / lost).unlink()

    assert sender.attempt("thread_send", threadId=agent, message="lost") == "unavailable"

    hub.process.wait(30)
    until(lambda: not is_running(hub.events(agent, "start")[0]["pid"]))


def test_a_hub_of_a_deleted_home_leaves_the_next_one_alone(unstarted):
    hub = unstarted.configure().start()
    shutil.rmtree(hub.home.path)
    thread = hub.configure().cli("new", "--provider", "external")["threadId"]
    second = hub.cli("status")

    hub.process.terminate()
    hub.process.wait(30)

    assert hub.cli("status") == second
    hub.send(thread, "kept")
    hub.close()
    assert [message["text"] for message in hub.cli("messages")] == ["kept"]


def test_a_suspended_hub_is_named_and_can_be_shut_down(unstarted):
    hub = unstarted.configure().start()
    hub.process.send_signal(signal.SIGSTOP)
    with hub.spawned("list") as listing, hub.spawned("doctor") as doctor:
        assert f"kill -CONT {hub.process.pid}" in listing.stderr.read() and listing.wait() == 1
        assert "is suspended" in doctor.stdout.read() and doctor.wait() == 1

    assert hub.cli("shutdown") == {"stopped": True}

    assert hub.process.wait(30) == 0


def test_doctor_finds_that_the_port_is_taken(unstarted):
    hub = unstarted.configure().start()
    hub.shutdown()
    with socket.create_server(("127.0.0.1", hub.home.last_port())):
        assert hub_finding(hub).startswith(f"fault: Port {hub.home.last_port()} is taken")


def test_commands_neither_wait_for_an_embedded_hub_nor_take_its_place(unstarted):
    hub = unstarted.configure()

    async def service(port, meanwhile):
        async with Hub(hub.home.path, port=port):
            await asyncio.to_thread(meanwhile)

    def without_a_port():
        began = time.monotonic()
        assert "has no port" in hub.run("list").stderr and time.monotonic() - began < 30
        assert hub.run("shutdown").returncode == 1
        assert hub_finding(hub).startswith("ok")

    def with_a_port():
        assert "restart that program" in hub.run("restart").stderr
        assert hub.cli("list") == []

    asyncio.run(service(None, without_a_port))
    assert "part of another program" in hub.failure("list")
    asyncio.run(service(0, with_a_port))

    hub.start().shutdown()
    assert hub.cli("list") == []

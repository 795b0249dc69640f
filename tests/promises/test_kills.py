"""Accepted means on disk, and nothing accepted is lost, whenever the hub is killed."""

import http.client
import random
import re
import shutil
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from support.effort import SEED, effort
from support.needs import require
from support.waiting import until

NO_LIMITS = "[limits]\nmailbox = 1000000\nunattended_messages = 100000000"


def persistently(call):
    """As a client does that outlives its hub."""

    def attempt():
        try:
            return [call()]
        except OSError, http.client.HTTPException:
            return None

    return until(attempt, 120)[0]


def test_no_accepted_message_is_lost_doubled_or_reordered_by_kills(unstarted):
    hub = unstarted.configure(NO_LIMITS, steerable={"steer": True}).start()
    senders, reader = [hub.external() for _ in range(4)], hub.external()
    agents = [hub.new(title="Plain"), hub.new(title="Steered", provider="steerable")]
    recipients = [reader.id, *agents]
    accepted, pulled, enough = [], [], threading.Event()

    def keep_sending(sender):
        number = 0
        while not enough.is_set():
            text, to = f"{sender.id} {(number := number + 1)}", recipients[number % 3]
            receipt = persistently(lambda: sender.send(to, text, requestId=text))  # noqa: B023
            accepted.append((to, receipt["sequence"], receipt["messageId"], text))

    def pull():
        after = pulled[-1]["sequence"] if pulled else 0
        pulled.extend(page := persistently(lambda: reader.inbox(after=after)))
        return page

    def keep_pulling():
        while not enough.is_set():
            pull()

    chance = random.Random(SEED)
    with ThreadPoolExecutor(5) as pool:
        clients = [pool.submit(keep_pulling), *(pool.submit(keep_sending, it) for it in senders)]
        try:
            for _ in range(effort(6, 220)):
                target = len(accepted) + chance.choice([0, 1, 5, 20, 100, 300])
                until(lambda: len(accepted) >= target or any(c.done() for c in clients))  # noqa: B023
                hub.kill()
                hub.start()
        finally:
            enough.set()
        for client in clients:
            client.result()
    until(lambda: not pull())
    for agent in agents:  # Three kills in one turn fail its mail, which is kept.
        until(lambda: hub.call("release", thread=agent) and hub.row(agent)["status"] == "idle")  # noqa: B023

    mail = [message for to in recipients for message in hub.mail(to) if message["from"] != "hub"]
    assert sorted((m["to"], m["sequence"], m["messageId"], m["text"]) for m in mail) == sorted(
        accepted
    )
    assert {message["state"] for message in mail} == {"done"}
    for to in recipients:
        sequences = [message["sequence"] for message in hub.mail(to)]
        assert sequences == list(range(1, len(sequences) + 1))
        for sender in senders:
            numbers = [
                int(m["text"].split()[1]) for m in mail if (m["from"], m["to"]) == (sender.id, to)
            ]
            assert numbers == sorted(numbers)
    assert [m["messageId"] for m in pulled] == [m["messageId"] for m in hub.mail(reader.id)]
    for agent in agents:
        check_what_the_agent_saw(hub, agent)
    with closing(sqlite3.connect(hub.home.journal)) as journal:
        assert journal.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def check_what_the_agent_saw(hub, agent):
    heard = sorted(hub.events(agent, "prompt") + hub.events(agent, "steer"), key=lambda e: e["at"])
    blocks = re.findall(
        r'(> Redelivered.*\n)?\n<message id="(\w+)">', "\n".join(e["text"] for e in heard)
    )
    sequences = {message["messageId"]: message["sequence"] for message in hub.mail(agent)}
    seen, latest = set(), 0
    for is_repeat, message in blocks:
        assert is_repeat or message not in seen
        if not is_repeat:
            assert sequences[message] > latest
            latest = sequences[message]
        seen.add(message)
    assert seen == sequences.keys()


def test_the_sync_comes_before_the_receipt_and_before_the_prompt(unstarted):
    strace = require(shutil.which("strace"), "It needs strace.")
    trace = unstarted.folder / "trace"
    calls = "trace=fsync,fdatasync,pwrite64,write,writev,sendto,sendmsg"
    hub = unstarted.configure().start(strace, "-f", "-y", "-s", "5000", "-e", calls, "-o", trace)
    sender, agent = hub.external(), hub.new("warm up")
    sent = []
    for _ in range(5):
        hub.wait_for(agent, "idle")
        sent.append(sender.send(agent)["messageId"])
    hub.wait_for(agent, "idle")
    hub.shutdown()

    lines = trace.read_text(errors="replace").splitlines()
    # Where threads overlap, strace gives a call's result on a later line, and without its file.
    synced = [
        n for n, line in enumerate(lines) if re.search(r"sync(\(.*-wal>| resumed>)\) += 0", line)
    ]
    for message in sent:
        naming = [(n, line) for n, line in enumerate(lines) if message in line]
        written = next(n for n, line in naming if "pwrite64(" in line and "journal.db-wal>" in line)
        receipt = next(n for n, line in naming if "accepted" in line)
        prompt = next(n for n, line in naming if "session/prompt" in line)
        assert any(written < sync < min(receipt, prompt) for sync in synced)


def test_a_hub_that_was_frozen_as_by_sleep_goes_on(unstarted):
    hub = unstarted.configure().start()
    sender, agent = hub.external(), hub.new()
    hub.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sender.send, agent)
        assert hub.run("status").returncode == 1  # This waits out its own time limit.
        hub.process.send_signal(signal.SIGCONT)
        assert waiting.result()["accepted"]
    hub.wait_for(agent, "idle")

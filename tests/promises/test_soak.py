"""Memory, descriptors, the write-ahead log and the log stay flat under a long stream of mail."""

import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil

from support.effort import effort
from support.waiting import until
from threadpost.hub.log import FILE_BYTES

MESSAGES = effort(4000, 1_000_000)
PARTS = 10
SENDERS = 4


def test_a_long_stream_of_mail_leaves_the_hub_as_it_was(unstarted):
    hub = unstarted.configure("[limits]\nunattended_messages = 100000000\nmailbox = 100000").start()
    senders = [hub.external() for _ in range(SENDERS)]
    agent = hub.new("warm up")
    process, wal = psutil.Process(hub.process.pid), hub.home.path / "journal.db-wal"
    confirmed = dict.fromkeys(senders, 0)

    def exchange(number, part):
        """Half goes to an agent, and half to the next sender, which fetches and confirms it."""
        me, neighbour = senders[number], senders[number - 1]
        for count in range(MESSAGES // PARTS // SENDERS):
            me.send(agent if count % 2 else neighbour, "x" * 200, requestId=f"{part} {count}")
            if count % 50 == 0:
                confirm(me)

    def confirm(me):
        while page := me.inbox(after=confirmed[me]):
            confirmed[me] = page[-1]["sequence"]

    def measure(part):
        list(pool.map(exchange, range(SENDERS), [part] * SENDERS))
        list(pool.map(confirm, senders))
        hub.wait_for(agent, "idle")
        (hub.fake / f"{agent}.log").unlink()
        until(lambda: len(process.net_connections()) == 1)
        return process.memory_info().rss, process.num_fds(), wal.stat().st_size

    with ThreadPoolExecutor(SENDERS) as pool:
        memory, descriptors, wal_bytes = zip(*map(measure, range(PARTS)), strict=True)
    print(f"memory {memory}\ndescriptors {descriptors}\nWAL {wal_bytes}")
    assert sum(confirmed.values()) == MESSAGES // 2
    assert max(memory) - memory[2] < 6_000_000
    assert len(set(descriptors)) == 1
    assert max(wal_bytes) < 8_000_000
    assert hub.home.log.stat().st_size < 10_000


def test_the_log_is_bounded(tmp_path):
    program = f"""
import logging, pathlib
from threadpost.hub.log import log_to
log_to(pathlib.Path({str(tmp_path / "hub.log")!r}))
for _ in range(10_000):
    logging.getLogger("threadpost").log({logging.INFO}, "x" * 900)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert len(sizes) == 2 and max(sizes) <= FILE_BYTES

"""Small protocols, each with one planted bug of its own kind, which `mended=True` takes out.

Each passes in a plain run. Exploring finds every bug, and `benchmarks/simulation.py` counts the
seeds that this takes.
"""

import asyncio
from contextlib import suppress

import pytest

from threadpost.testkit import Refused, explore, scripts


def start(sim, title, script):
    sim.operator.send(thread := sim.thread(title, script), "start")
    return thread


def each_message(handle):
    async def script(turn):
        for message in turn.messages:
            await handle(turn, message)

    return script


def duplicate_send(sim, mended):
    """A turn that is run again sends again."""
    bank = sim.thread("Bank")

    async def shop(turn, message):
        await turn.send(bank, "charge", request_id=message.id if mended else None)

    start(sim, "Shop", each_message(shop))
    bank.expect("charge")
    bank.expect_nothing()


def forgotten_in_a_crash(sim, mended):
    """Answers are collected where a crash wipes them."""
    reader = sim.thread("Reader")
    workers = [sim.thread(f"W{n}", scripts.reply("ok", after=60 * n)) for n in (1, 2)]

    async def lead(turn, message):
        kept = turn.state if mended else turn.memory
        if message.text == "start":
            for worker in workers:
                await turn.send(worker, "work", request_id=worker.id)
        else:
            kept[message.sender] = message.text
            if len(kept) == len(workers):
                await turn.send(reader, "all done", request_id="report")

    start(sim, "Lead", each_message(lead))
    reader.expect("all done")


def counted_twice(sim, mended):
    """A count is kept where a turn that is run again does not roll it back."""
    auditor = sim.thread("Auditor")

    async def till(turn, message):
        kept = turn.state if mended else turn.memory
        kept["total"] = kept.get("total", 0) + 10
        totals.append(kept["total"])

    totals = []
    auditor.send(sim.thread("Till", each_message(till)), "pay 10")
    sim.run()
    assert totals[-1] == 10


def reply_after_the_deadline(sim, mended):
    """A late answer to an old question is taken for the answer to the next."""
    user = sim.thread("User")
    oracle = sim.thread("Oracle", scripts.reply(lambda it: f"about {it.text}"))
    alarm = sim.thread("Alarm", scripts.reply("time is up", after=30))

    async def asker(turn, message):
        asking = turn.state.get("asking")
        if message.text == "start":
            turn.state["asking"] = "tea"
            await turn.send(oracle, "tea", request_id="tea")
            await turn.send(alarm, "set", request_id="alarm")
        elif asking == "tea":  # By its answer, or by the alarm.
            turn.state["asking"] = "coffee"
            await turn.send(oracle, "coffee", request_id="coffee")
        elif asking and message.sender == oracle.id and (not mended or asking in message.text):
            turn.state["asking"] = None
            await turn.send(user, message.text, request_id="answer")

    start(sim, "Asker", each_message(asker))
    assert user.expect().text == "about coffee"


def answers_in_the_order_asked(sim, mended):
    """The quick job is assumed to be over when the long one answers."""
    shop = sim.thread("Shop")
    builder = sim.thread("Builder", scripts.reply("built", after=5))
    tester = sim.thread("Tester", scripts.reply("tested", after=300))

    async def releaser(turn, message):
        turn.state[message.text] = True
        if message.text == "start":
            await turn.send(builder, "build", request_id="build")
            await turn.send(tester, "test", request_id="test")
        elif "tested" in turn.state and ("built" in turn.state or not mended):
            build = "new build" if "built" in turn.state else "old build"
            await turn.send(shop, build, request_id=message.id)

    start(sim, "Releaser", each_message(releaser))
    assert shop.expect().text == "new build"


def one_message_a_turn(sim, mended):
    """Only the first message of a turn is read."""
    client = sim.thread("Client")

    async def server(turn):
        for message in turn.messages if mended else turn.messages[:1]:
            await turn.send(client, message.text, request_id=message.id)

    async def producer(turn, message):
        for job in ("one", "two", "three"):
            await turn.send(queue, job, request_id=job)
            await turn.sleep(20)

    queue = sim.thread("Server", server)
    start(sim, "Producer", each_message(producer))
    client.expect_in_order("one", "two", "three")


def lost_update(sim, mended):
    """Two clients read a value and write it back, and one write wipes out the other."""
    values = []

    async def store(turn, message):
        value = turn.state.get("value", 0)
        if message.text == "get" or (mended and int(message.text) != value + 1):
            await turn.send(message.sender, str(value), request_id=message.id)
        else:
            turn.state["value"] = int(message.text)
            values.append(int(message.text))

    def client(pause):
        async def script(turn, message):
            await turn.sleep(pause if message.text == "start" else 0)
            request = "get" if message.text == "start" else str(int(message.text) + 1)
            await turn.send(counter, request, request_id=message.id)

        return each_message(script)

    counter = sim.thread("Store", each_message(store))
    start(sim, "Early", client(0))
    start(sim, "Late", client(45))
    sim.run()
    assert values[-1] == 2


def expired_lease(sim, mended):
    """A lease runs out while its holder is slow, and the holder's write wipes out a newer one."""
    kept = []

    async def store(turn, message):
        if not mended or int(message.text) >= turn.state.get("lease", 0):
            turn.state["lease"] = int(message.text)
        kept.append(turn.state["lease"])

    async def holder(turn, message):
        await turn.send(disk, message.text, request_id=message.id)

    async def locker(turn, message):
        for lease, thread in enumerate(holders, 1):
            await turn.send(thread, str(lease), request_id=thread.id)
            await turn.sleep(1800)

    disk = sim.thread("Store", each_message(store))
    holders = [sim.thread(title, each_message(holder)) for title in ("First", "Second")]
    start(sim, "Locker", each_message(locker))
    sim.run()
    assert kept[-1] == 2


def overtaken_by_a_shortcut(sim, mended):
    """An order goes through a relay, and its cancellation goes straight there and comes first."""
    open_orders = []

    async def warehouse(turn, message):
        if message.text == "cancel":
            turn.state.update(open=False, cancelled=True)
        elif not (mended and turn.state.get("cancelled")):
            turn.state["open"] = True
        open_orders.append(turn.state["open"])

    async def relay(turn, message):
        await turn.send(stock, message.text, request_id=message.id)

    async def customer(turn, message):
        await turn.send(desk, "order", request_id="order")
        await turn.sleep(120)
        await turn.send(stock, "cancel", request_id="cancel")

    stock = sim.thread("Warehouse", each_message(warehouse))
    desk = sim.thread("Desk", each_message(relay))
    start(sim, "Customer", each_message(customer))
    sim.run()
    assert not open_orders[-1]


def retry_after_a_timeout(sim, mended):
    """A call that timed out is made again under a new id, though the first had got through."""
    bank = sim.thread("Bank")

    async def payer(turn, message):
        for attempt in range(100):
            with suppress(TimeoutError):
                async with asyncio.timeout(5):
                    await turn.send(bank, "pay", request_id="pay" if mended else f"pay {attempt}")
                    return

    start(sim, "Payer", each_message(payer))
    bank.expect("pay")
    bank.expect_nothing()


def swallowed_outage(sim, mended):
    """A refusal is ignored, so a send that the hub could not store is never made again."""
    pager = sim.thread("Pager")

    async def monitor(turn, message):
        with suppress(*[] if mended else [Refused]):
            await turn.send(pager, "disk full", request_id=message.id)

    start(sim, "Monitor", each_message(monitor))
    pager.expect("disk full")


def marked_done_too_early(sim, mended):
    """A repeat is skipped as already handled, though its first try never got to the work."""
    customer = sim.thread("Customer")

    async def clerk(turn, message):
        if mended or not message.redelivered:
            await turn.sleep(10)
            await turn.send(customer, "receipt", request_id=message.id)

    start(sim, "Clerk", each_message(clerk))
    customer.expect("receipt")


def two_slow_replicas(sim, mended):
    """Any two answers are taken to include the primary's or the backup's. It needs two delays."""
    user = sim.thread("User")
    replicas = [
        sim.thread(title, scripts.reply(title, after=pause))
        for title, pause in [("primary", 0), ("backup", 0), ("cache", 20), ("mirror", 20)]
    ]

    async def reader(turn, message):
        if message.text == "start":
            await asyncio.gather(*(turn.send(it, "read", request_id=it.id) for it in replicas))
        elif not turn.state.get("told"):
            turn.state[message.text] = True
            if len(turn.state) == (3 if mended else 2):
                is_fresh = "primary" in turn.state or "backup" in turn.state
                await turn.send(user, "fresh" if is_fresh else "stale", request_id=message.id)
                turn.state["told"] = True

    start(sim, "Reader", each_message(reader))
    assert user.expect().text == "fresh"


PROTOCOLS = [
    duplicate_send,
    forgotten_in_a_crash,
    counted_twice,
    reply_after_the_deadline,
    answers_in_the_order_asked,
    one_message_a_turn,
    lost_update,
    expired_lease,
    overtaken_by_a_shortcut,
    retry_after_a_timeout,
    swallowed_outage,
    marked_done_too_early,
    two_slow_replicas,
]
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@each_protocol
def test_a_plain_run_misses_the_bug(sim, protocol):
    protocol(sim, mended=False)


@each_protocol
def test_exploring_finds_it(protocol):
    with pytest.raises(AssertionError) as failure:
        explore(lambda sim: protocol(sim, mended=False), seeds=200, faults=True)
    assert failure.type is AssertionError
    assert failure.match("with 2 faults" if protocol is two_slow_replicas else "with 1 fault")


@each_protocol
@pytest.mark.explore(seeds=30, faults=True)
def test_the_mended_form_passes(sim, protocol):
    protocol(sim, mended=True)

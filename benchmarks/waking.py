"""From a send to the recipient's prompt, beside hcom; and sends while agents stream output."""

import asyncio
import subprocess
import time
from collections.abc import AsyncIterator

from load import Connection, opened, timed
from stage import MESSAGE, Line, bare_environment, median_ms, p99_ms, peer, scratch, unstarted_hub

from support.fake_agent import do

TIMES = 500
HCOM_TIMES = 40
STREAMERS = 16


def hcom_seconds() -> list[float]:
    """From starting `hcom send` to the output of a `hcom listen` that is already waiting."""
    with scratch() as home:
        hcom, options = peer("hcom") / "hcom", {"env": bare_environment(home), "cwd": home}
        for name in ("alice", "bob"):
            subprocess.run(
                [hcom, "start", "--as", name], check=True, capture_output=True, **options
            )
        listen = [hcom, "listen", "10", "--name", "bob", "--json"]
        send = [hcom, "send", "@bob", "--name", "alice", "--", MESSAGE]
        taken = []
        for _ in range(HCOM_TIMES):
            with subprocess.Popen(listen, stdout=subprocess.PIPE, **options) as listener:
                time.sleep(0.1)  # It gives no sign that it has begun to listen.
                start = time.monotonic()
                with subprocess.Popen(send, stdout=subprocess.DEVNULL, **options):
                    assert MESSAGE.encode() in listener.stdout.readline()
                    taken.append(time.monotonic() - start)
        return taken


async def measure() -> AsyncIterator[Line]:
    with unstarted_hub() as hub:
        sender, reader, agent = hub.start().external(), hub.external(), hub.new("warm up")
        hub.wait_for(agent, "idle")
        async with opened([Connection(sender.url, sender.token)]) as (connection,):
            to_agent = connection.caller("thread_send", {"threadId": agent, "message": MESSAGE})
            sent_at = []
            for _ in range(TIMES):
                sent_at.append(time.monotonic())
                await to_agent()
                hub.wait_for(agent, "idle")
                await asyncio.sleep(0.002)
            prompts = hub.events(agent, "prompt")[1:]
            taken = [prompt["at"] - at for prompt, at in zip(prompts, sent_at, strict=True)]
            job, median = "send to prompt", median_ms(taken)
            yield Line(f"{job}, median", median, "ms", "hcom", median_ms(hcom_seconds()), "≤", 0.5)
            yield Line(f"{job}, p99", p99_ms(taken), "ms", "its median", median, "≤", 5)

            send = connection.caller("thread_send", {"threadId": reader.id, "message": MESSAGE})
            quiet = await timed(send, 2 * TIMES, 0.001)
            streamers = [hub.new(do(["flood", "a few words "])) for _ in range(STREAMERS)]
            for streamer in streamers:
                hub.prompts(streamer, 1)
            busy = await timed(send, 2 * TIMES, 0.001)
            assert {hub.row(streamer)["status"] for streamer in streamers} == {"working"}
            job = f"a send while {STREAMERS} agents stream, p99"
            yield Line(job, p99_ms(busy), "ms", "quiet", p99_ms(quiet), "≤", 3)

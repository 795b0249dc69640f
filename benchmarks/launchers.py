"""A send over the ACP pipe of an agent behind a launcher, beside a send over HTTP."""

import json
from collections.abc import AsyncIterator

from load import Connection, opened, timed
from stage import MESSAGE, Line, median_ms, unstarted_hub

from support import piped_agent
from support.fake_agent import do
from support.waiting import until

ROUNDS = 10
TIMES = 200


async def measure() -> AsyncIterator[Line]:
    with unstarted_hub() as hub:
        with hub.home.config.open("a") as config:
            config.write(
                '[providers.boxed]\nlauncher = ["env"]\n'
                f"command = {json.dumps(piped_agent.COMMAND)}\n"
                f"env.FAKE_FOLDER = {json.dumps(str(hub.fake))}\n"
            )
        sender, reader, agent = hub.start().external(), hub.external(), hub.new(provider="boxed")
        arguments = {"threadId": reader.id, "message": MESSAGE}
        piped, over_http = [], []
        async with opened([Connection(sender.url, sender.token)]) as (connection,):
            for done in range(ROUNDS):
                hub.send(agent, do(["time", "thread_send", arguments, TIMES]))
                (latest,) = until(lambda done=done: hub.events(agent, "timed")[done:])
                piped += latest["seconds"]
                hub.wait_for(agent, "idle")
                over_http += await timed(connection.caller("thread_send", arguments), TIMES)
        job = "`thread_send` over a launcher's pipe, median"
        yield Line(job, median_ms(piped), "ms", "over HTTP", median_ms(over_http), "≤", 1)

"""A send over the ACP pipe of an agent behind a launcher, beside a send over HTTP."""

import json
from collections.abc import AsyncIterator

from load import Connection, opened, timed
from stage import MESSAGE, Line, median_ms, unstarted_hub

from support import piped_agent
from support.fake_agent import do

ROUNDS = 40
TIMES = 50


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
        over_http = []
        async with opened([Connection(sender.url, sender.token)]) as (connection,):
            for _ in range(ROUNDS):
                hub.send(agent, do(["time", "thread_send", arguments, TIMES]))
                hub.call("wait", thread=agent)  # Polling would take a core from the agent.
                over_http += await timed(connection.caller("thread_send", arguments), TIMES)
        piped = [seconds for event in hub.events(agent, "timed") for seconds in event["seconds"]]
        job = "`thread_send` over a launcher's pipe, median"
        yield Line(job, median_ms(piped), "ms", "over HTTP", median_ms(over_http), "≤", 1)

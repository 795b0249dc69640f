"""The console in headless Chromium, on 1,000 threads and a transcript of 10,000 entries."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from urllib.parse import quote

import psutil
from load import Connection, opened
from playwright.async_api import Browser, Page, async_playwright
from sends import rates
from stage import MESSAGE, Line, median_ms, unstarted_hub

from support.browser import chromium_options, console_link
from support.hub import Hub, repository

THREADS, PROJECTS = 1000, 10
TURNS, ENTRIES_PER_TURN = 10, 1000
LOADS, MESSAGES = 5, 50
FLOOD_MESSAGES, FLOOD_CHARS = 500, 100_000

SPEECH = "I changed **`list_orders`**:\n\n- it takes `limit`\n\n```python\nreturn page\n```"
TALKER = {"every_turn": [["say", SPEECH], ["shell", "pytest -q"]] * (ENTRIES_PER_TURN // 2)}

# Gives the time just after the frame that first shows all these texts has been drawn.
SHOWN_AT = """(wanted) => new Promise(resolve => {
    const has = ([selector, text]) => document.querySelector(selector)?.textContent.includes(text);
    const look = () => wanted.every(has) ? setTimeout(() => resolve(Date.now() / 1000))
                                         : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def fill(hub: Hub) -> str:
    """Returns the thread with the long transcript."""
    # In one project, the sidebar would fold most of them away.
    projects = [repository(hub.folder / f"project-{number}") for number in range(PROJECTS)]
    for number in range(THREADS - 2):
        hub.new(title=f"Thread {number}", folder=projects[number % PROJECTS])
    thread = hub.new(title="Long", provider="talker")
    for _ in range(TURNS):
        hub.send(thread, "Go on.")
        hub.wait_for(thread, "idle")
    hub.call("stop", thread=thread)  # So that new mail starts no more turns.
    return thread


async def signed_in(browser: Browser, hub: Hub) -> Page:
    page = await browser.new_page(viewport={"width": 1440, "height": 900})
    await page.goto(console_link(hub))
    await page.get_by_role("navigation").wait_for()
    return page


async def seconds_to_open(page: Page, address: str, usable: list[list[str]]) -> float:
    await page.goto("about:blank")
    start = time.time()
    await page.goto(address, wait_until="commit")
    return await page.evaluate(SHOWN_AT, usable) - start


async def speed(browser: Browser) -> AsyncIterator[Line]:
    with unstarted_hub(talker=TALKER) as hub:
        sender, thread = hub.start().external(), fill(hub)
        page = await signed_in(browser, hub)
        project = quote(hub.row(thread)["project"], safe="")
        loads, overviews, arrivals = [], [], []
        address = f"{hub.url}/#/thread/{thread}"
        usable = [[".threads", "Long"], [".transcript", "pytest"], [".composer", "sends"]]
        for _ in range(LOADS):
            overview = f"{hub.url}/#/overview/{project}"
            overviews.append(await seconds_to_open(page, overview, [[".standings", "list_orders"]]))
            loads.append(await seconds_to_open(page, address, usable))
        for number in range(MESSAGES):
            text = f"{MESSAGE} {number}."
            wanted = [[".transcript > :last-child", text]]
            await page.evaluate(f"wanted => {{ window.shown = ({SHOWN_AT})(wanted) }}", wanted)
            start = time.time()
            sender.send(thread, text)
            arrivals.append(await page.evaluate("shown") - start)
        await page.close()
    yield Line("console: open the long thread", median_ms(loads), "ms", "budget", 1000, "≤", 1)
    yield Line("console: open the overview", median_ms(overviews), "ms", "budget", 1000, "≤", 1)
    yield Line("console: send to shown", median_ms(arrivals), "ms", "budget", 100, "≤", 1)
    yield Line("console: send to shown, slowest", max(arrivals) * 1000, "ms")


def memory_after_flood_mb(hub: Hub) -> float:
    thread = hub.new()
    for _ in range(FLOOD_MESSAGES):
        hub.send(thread, "x" * FLOOD_CHARS)
        hub.wait_for(thread, "idle")
    return psutil.Process(hub.process.pid).memory_info().rss / 1e6


async def stalled_tab(browser: Browser) -> AsyncIterator[Line]:
    """Two hubs get the same load. One has a tab whose script is paused in the debugger."""
    async with AsyncExitStack() as stack:
        hubs = [stack.enter_context(unstarted_hub()).start() for _ in range(2)]
        page = await signed_in(browser, hubs[0])
        debugger = await page.context.new_cdp_session(page)
        await debugger.send("Debugger.enable")
        paused = asyncio.Event()
        debugger.on("Debugger.paused", lambda _: paused.set())
        await debugger.send("Debugger.pause")
        hubs[0].new()  # The script pauses once it has something to do.
        await paused.wait()

        watched, alone = map(memory_after_flood_mb, hubs)
        yield Line("hub memory with a stalled tab", watched, "MB", "no tab", alone, "≤", 1.1)
        senders = []
        for hub in hubs:
            sender, arguments = hub.external(), {"threadId": hub.external().id, "message": MESSAGE}
            connections = opened([Connection(sender.url, sender.token) for _ in range(8)])
            open_now = await stack.enter_async_context(connections)
            senders.append([it.caller("thread_send", arguments) for it in open_now])
        watched, alone = await rates(*senders)
        yield Line("sends with a stalled tab", watched, "/s", "no tab", alone, "≥", 0.9)


async def measure() -> AsyncIterator[Line]:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(**chromium_options())
        for job in (speed, stalled_tab):
            async for line in job(browser):
                yield line
        await browser.close()

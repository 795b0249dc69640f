"""Code that speaks MCP itself, against a real hub with a scripted sibling."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from threadpost.testkit import scripts


async def call_tool(thread, tool, **arguments):
    async with (
        httpx2.AsyncClient(headers=thread.headers, trust_env=False) as http,
        Client(streamable_http_client(thread.url, http_client=http)) as client,
    ):
        return (await client.call_tool(tool, arguments)).structured_content


def test_my_client_gets_a_review(live_hub):
    me = live_hub.thread("My agent")
    reviewer = live_hub.thread("Reviewer", scripts.reply("LGTM"))

    asyncio.run(call_tool(me, "thread_send", threadId=reviewer.id, message="Please review"))
    me.expect("LGTM", sender=reviewer)

    (letter,) = asyncio.run(call_tool(me, "thread_inbox"))["messages"]
    assert letter["from"] == reviewer.id
    assert "LGTM" in letter["text"]

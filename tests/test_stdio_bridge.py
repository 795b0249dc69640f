"""`threadpost mcp` serves the tools over stdio."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from support.hub import THREADPOST


def through_bridge(hub, token, use, mode="auto"):
    environment = hub.environment | {"THREADPOST_TOKEN": token, "HTTP_PROXY": hub.url}
    bridge = StdioServerParameters(command=THREADPOST, args=["mcp"], env=environment)

    async def session():
        async with Client(bridge, mode=mode) as client:
            return await use(client)

    return asyncio.run(session())


def refusal(result):
    assert result.is_error
    return json.loads(result.content[0].text)["reason"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_it_has_the_same_tools_results_and_refusals_as_http(hub, mode):
    me, sibling = hub.external(), hub.external()
    sibling.send(me, "Grüße")

    async def use(client):
        assert "thread_send" in client.instructions
        tools = (await client.list_tools()).tools
        listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert listed == me.request("tools/list")["tools"]
        inbox = await client.call_tool("thread_inbox")
        assert "\nGrüße\n" in inbox.structured_content["messages"][0]["text"]
        assert json.loads(inbox.content[0].text) == inbox.structured_content
        await client.call_tool("thread_send", {"threadId": sibling.id, "message": "Hello"})
        to_myself = {"threadId": me.id, "message": "Hello"}
        assert refusal(await client.call_tool("thread_send", to_myself)) == "self"
        huge = {"threadId": sibling.id, "message": "x" * 5_000_000}
        assert refusal(await client.call_tool("thread_send", huge)) == "oversized"

    through_bridge(hub, me.token, use, mode)
    assert [message["from"] for message in sibling.inbox()] == [me.id]


def test_it_outlives_a_restart_on_another_port_and_starts_a_hub_where_none_runs(unstarted):
    hub = unstarted.configure().start()
    me = hub.external()

    async def use(client):
        async def who():
            return (await client.call_tool("thread_list")).structured_content["self"]

        assert await who() == me.id
        hub.kill()
        (hub.home.path / "port").unlink()
        hub.start()
        assert await who() == me.id
        hub.shutdown()
        assert await who() == me.id

    through_bridge(hub, me.token, use)


def test_a_token_that_has_ended_is_refused_in_words(hub):
    me = hub.external()

    async def use(client):
        hub.call("token", thread=me.id)
        return await client.call_tool("thread_list")

    assert refusal(through_bridge(hub, me.token, use)) == "forbidden"


@pytest.mark.parametrize("token", ["", "tpt_wrong", "ü"])
def test_it_does_not_start_without_a_good_token(hub, token):
    done = hub.run("mcp", env={"THREADPOST_TOKEN": token}, input="")
    assert (done.returncode, done.stdout) == (1, "")
    assert "THREADPOST_TOKEN" in done.stderr and done.stderr.count("\n") == 1


def test_an_agent_cannot_start_the_hub_with_it(unstarted):
    variables = {"THREADPOST_TOKEN": "tpt_any", "THREADPOST_THREAD": "thread_any"}
    done = unstarted.run("mcp", env=variables, input="")
    assert "only the operator may start one" in done.stderr
    assert unstarted.home.address() is None

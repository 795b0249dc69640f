"""An external thread's client, at the level of HTTP so that a test can send it anything."""

import http.client
import json

from threadpost.domain.refusals import Refused


def post(url, body, headers):
    """The status and the body of the answer."""
    _, _, host, path = url.split("/", 3)
    connection = http.client.HTTPConnection(host, timeout=60)
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        **headers,
    }
    try:
        connection.request("POST", f"/{path}", body, headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


class McpClient:
    def __init__(self, thread_id, url, token):
        self.id, self.url, self.token = thread_id, url, token

    def post(self, method, params=None, **headers):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}})
        return post(self.url, body, {"Authorization": f"Bearer {self.token}", **headers})

    def request(self, method, params=None):
        status, body = self.post(method, params)
        assert status == 200, body
        return json.loads(body)["result"]

    def call(self, tool, /, **arguments):
        """The result, or raises `Refused`. Checks the shape that every answer must have."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        (block,) = result["content"]
        value = json.loads(block["text"])
        if result.get("isError"):
            assert value.keys() == {"reason", "detail"}
            raise Refused(**value)
        assert result["structuredContent"] == value
        return value

    def attempt(self, tool, /, **arguments):
        """The reason of its refusal, or "ok"."""
        try:
            self.call(tool, **arguments)
        except Refused as refusal:
            return refusal.reason
        return "ok"

    def send(self, to, message="hello", **options):
        return self.call("thread_send", threadId=getattr(to, "id", to), message=message, **options)

    def inbox(self, **options):
        return self.call("thread_inbox", **options)["messages"]

    def row(self, of):
        rows = self.call("thread_list", limit=100)["threads"]
        return next(row for row in rows if row["threadId"] == getattr(of, "id", of))

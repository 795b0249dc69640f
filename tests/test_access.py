"""Every route against every credential, Host and Origin that must not reach it."""

import json

import pytest

from support.mcp_client import post
from threadpost.hub.web.routes import ROUTES

COMMANDS = [
    *ROUTES,
    *("status", "shutdown", "follow", "terminal_open", "terminal_watch", "terminal_report"),
    *("console_link", "sign_out", "choices", "watch", "locate", "mail_of", "last_words"),
]
API = [f"/api/{name}" for name in COMMANDS]
LIST = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})


def statuses(hub, paths, body, **headers):
    return {post(hub.url + path, body, headers)[0] for path in paths}


def test_the_tools_need_a_threads_current_token(hub):
    thread = hub.external()
    current = hub.call("token", thread=thread.id)
    assert statuses(hub, ["/mcp"], LIST, Authorization=f"bearer {current}") == {200}
    assert statuses(hub, ["/mcp", f"/mcp?token={current}"], LIST) == {401}
    for wrong in ("", thread.token, current[:-1], current.upper(), "é", hub.home.address().secret):
        assert statuses(hub, ["/mcp"], LIST, Authorization=f"Bearer {wrong}") == {401}
    assert statuses(hub, ["/mcp"], LIST, Authorization=f"Basic {current}") == {401}


def test_the_operators_api_needs_the_secret(hub):
    secret = hub.home.address().secret
    assert statuses(hub, ["/api/pending"], "{}", Authorization=f"Bearer {secret}") == {200}
    assert statuses(hub, API, "{}") == {401}
    for wrong in ("", secret[:-1], "é", hub.external().token):
        assert statuses(hub, API, "{}", Authorization=f"Bearer {wrong}") == {401}


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "example.invalid:{port}", 421),
        ("Host", "127.0.0.1.example.invalid:{port}", 421),
        ("Origin", "http://example.invalid", 403),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "null", 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_whatever_its_credential(hub, header, value, status):
    foreign = {header: value.format(port=hub.home.last_port())}
    for credential in (hub.home.address().secret, hub.external().token):
        headers = {"Authorization": f"Bearer {credential}", **foreign}
        assert statuses(hub, ["/", "/mcp", *API], "{}", **headers) == {status}


@pytest.mark.parametrize("body", ["{", "[" * 100_000, '{"thread": 7}', "\xff", '"\\ud800"'])
def test_a_request_that_makes_no_sense_is_refused_and_the_hub_goes_on(hub, body):
    thread = hub.external()
    assert statuses(hub, ["/mcp"], body, Authorization=f"Bearer {thread.token}") == {400}
    secret = hub.home.address().secret
    assert statuses(hub, ["/api/send"], body, Authorization=f"Bearer {secret}") == {400}
    assert thread.attempt("thread_list") == "ok"


def test_a_huge_request_is_refused_before_it_is_read(hub):
    for path, credential in (
        ("/mcp", hub.external().token),
        ("/api/send", hub.home.address().secret),
    ):
        headers = {"Authorization": f"Bearer {credential}", "Content-Length": str(10**10)}
        assert statuses(hub, [path], "", **headers) == {413}

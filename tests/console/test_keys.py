"""The lifetimes of the console's tickets and keys."""

import time

import pytest

from threadpost.domain.refusals import Refused
from threadpost.hub.home import Home
from threadpost.hub.web.sign_in import TICKET_SECONDS, ConsoleKeys


def test_a_ticket_expires(tmp_path, monkeypatch):
    keys = ConsoleKeys(Home(tmp_path), "http://127.0.0.1:20000")
    ticket, later = keys.new_ticket({}), time.time() + TICKET_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(Refused, match="expired"):
        keys.redeem(ticket)


def test_a_key_outlives_its_hub_but_belongs_to_one_port(tmp_path):
    def key_on(port):
        keys = ConsoleKeys(Home(tmp_path), f"http://127.0.0.1:{port}")
        return keys.redeem(keys.new_ticket({}))["key"]

    assert key_on(20000) == key_on(20000) != key_on(20001)
    assert (tmp_path / "console.key").stat().st_mode & 0o077 == 0

"""A journal of every format that there has been opens whole, with its open work."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.mcp_client import McpClient
from threadpost.persistence import schema

JOURNALS = Path(__file__).parents[1] / "journals"
PROJECT = "/example/project"


def shape(connection):
    query = """
        SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c
        UNION SELECT m.name, c.name, '' FROM sqlite_master m, pragma_index_info(m.name) c
    """
    return set(connection.execute(query))


@pytest.mark.parametrize("version", range(1, schema.format_version() + 1))
def test_a_stored_journal_opens_whole(unstarted, version):
    hub = unstarted.configure()
    with closing(sqlite3.connect(hub.home.journal)) as journal:
        journal.executescript((JOURNALS / f"format-{version}.sql").read_text(encoding="utf-8"))

    rows = hub.start().call("list_threads") + hub.call("list_threads", archived=True)

    ids = {row["title"]: row["threadId"] for row in rows}
    assert ids.keys() == {"Lead", "Reader", "Worker", "Builder", "Old"}
    assert [(m["text"], m["state"]) for m in hub.mail(ids["Reader"])] == [
        ("first", "done"),
        ("second, with é and 😀", "delivered"),
        ("third", "queued"),
    ]
    assert hub.transcript(ids["Builder"])[:3] == [
        ("operator", "Build it"),
        ("agent", "On it."),
        ("tool", "make"),
    ]
    assert "workspace is gone" in hub.wait_for(ids["Builder"], "blocked")["reason"]
    assert [(it["kind"], it["detail"]) for it in hub.call("pending")] == [
        ("proposal", "A proposed task"),
        ("blocked", ""),
    ]
    assert hub.row(ids["Worker"])["model"] == "large"
    assert hub.call("restore", thread=ids["Old"])["status"] == "waiting"
    assert hub.states(ids["Old"]) == ["held"]

    lead = McpClient(ids["Lead"], f"{hub.url}/mcp", hub.call("token", thread=ids["Lead"]))
    assert lead.send(ids["Reader"], "first", requestId="r1")["sequence"] == 1
    assert lead.send(ids["Reader"], "fourth")["sequence"] == 4
    assert len(lead.call("thread_read", threadId=ids["Reader"])["entries"]) == 4

    with (
        closing(sqlite3.connect(":memory:")) as new,
        closing(sqlite3.connect(hub.home.journal)) as old,
    ):
        schema.migrate(new)
        assert shape(old) == shape(new), "A released step was changed. Add a migration instead."


def test_mail_that_format_1_called_failed_is_denied_where_the_operator_had_refused_it(unstarted):
    hub = unstarted.configure()
    with closing(sqlite3.connect(hub.home.journal)) as journal:
        journal.executescript((JOURNALS / "format-1-refused.sql").read_text(encoding="utf-8"))

    ids = {row["title"]: row["threadId"] for row in hub.start().call("list_threads")}

    def states():
        return {
            it["text"]: it["state"]
            for it in hub.call("conversation", project=PROJECT)["messages"]
            if it["from"] != "hub"
        }

    as_stored = {text: text for text in ("failed", "denied", "held", "queued")}
    assert states() == as_stored | {"declined": "denied"}
    assert [it["kind"] for it in hub.call("pending")] == ["held", "failed"]
    hub.call("release", thread=ids["Worker"])
    assert states() == as_stored | {"declined": "denied", "failed": "queued", "held": "queued"}

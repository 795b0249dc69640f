"""A journal that cannot be written or read, and backups, migrations and purging."""

import asyncio
import os
import resource
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from support.fake_agent import do
from support.hub import THREADPOST
from support.needs import require
from support.waiting import until
from threadpost.domain.config import Config
from threadpost.domain.refusals import Refused
from threadpost.hub.hub import running
from threadpost.hub.operator import Operator
from threadpost.persistence import schema


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def one_plain_message(done):
    assert done.returncode == 1 and not done.stdout
    (line,) = done.stderr.splitlines()
    return line


@pytest.fixture(params=["a file size limit", "a small file system"])
def disk(request, unstarted):
    """A running hub, and functions that fill and free its disk."""
    hub = unstarted
    if request.param == "a file size limit":
        if not psutil.LINUX:
            pytest.skip("Only Linux can change the limits of a running process.")
        process = psutil.Process(hub.configure().start().process.pid)
        unlimited = resource.RLIM_INFINITY
        yield (
            hub,
            lambda: process.rlimit(resource.RLIMIT_FSIZE, (1, unlimited)),
            lambda: process.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited)),
        )
        return
    hub.home.create()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", hub.home.path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Only root can mount a small file system.")
    ballast = hub.home.path / "ballast"
    try:
        hub.configure().start()
        yield (
            hub,
            lambda: ballast.write_bytes(bytes(shutil.disk_usage(hub.home.path).free)),
            ballast.unlink,
        )
    finally:
        hub.close()
        subprocess.run(["umount", "--lazy", hub.home.path], check=True)


def test_a_full_disk_refuses_sends_and_loses_neither_mail_nor_a_turn(disk):
    hub, fill, free = disk
    sender, reader = hub.external(), hub.external()
    agent = hub.new(do(["wait", "gate"], ["say", "Finished"]))
    hub.prompts(agent, 1)
    sender.send(reader, "before")
    fill()
    hub.open_gate("gate")

    retried = {"threadId": reader.id, "message": "during", "requestId": "r"}
    with ThreadPoolExecutor(8) as pool:
        outcomes = pool.map(lambda _: sender.attempt("thread_send", **retried), range(8))
    assert set(outcomes) == {"unavailable"}
    assert sender.attempt("thread_create", message="x") == "unavailable"
    assert "cannot be written" in one_plain_message(hub.run("send", reader.id, "x"))
    until(lambda: sender.attempt("thread_list") == "ok")

    free()
    assert sender.call("thread_send", **retried)["sequence"] == 2
    hub.wait_for(agent, "idle")
    assert hub.transcript(agent)[-1] == ("agent", "Finished") and len(hub.prompts(agent)) == 1
    hub.kill()
    hub.start()
    assert [message["text"] for message in hub.mail(reader.id)] == ["before", "during"]
    assert len(hub.call("list_threads")) == 3


@pytest.fixture
def used(unstarted):
    """A home with some history, and no hub."""
    hub = unstarted.configure().start()
    sender, hub.reader = hub.external("Sender"), hub.external("Reader").id
    for _ in range(5):
        sender.send(hub.reader, "x" * 10_000)
    hub.shutdown()
    return hub


def cut(journal, to):
    os.truncate(journal, int(journal.stat().st_size * to))


DAMAGE = {
    "malformed": lambda journal: cut(journal, 0.5),
    "cut down to nothing": lambda journal: cut(journal, 0),
    "not a database": lambda journal: journal.write_text("Dear diary\n" * 1000),
    "upgrade Threadpost": lambda journal: sql(journal, "PRAGMA user_version = 99"),
    "another program": lambda journal: sql(journal, "PRAGMA application_id = 7"),
}


def test_a_damaged_or_newer_journal_is_named_and_left_as_it_is(used):
    journal, whole = used.home.journal, used.home.journal.read_bytes()
    for words, damage in DAMAGE.items():
        journal.write_bytes(whole)
        damage(journal)
        damaged = journal.read_bytes()
        said = one_plain_message(used.run("list"))
        assert words in said and str(journal) in said
        assert journal.read_bytes() == damaged
    journal.write_bytes(whole)
    assert len(used.cli("messages")) == 5


def test_a_journal_that_another_program_has_locked_serves_again_afterwards(used):
    with closing(sqlite3.connect(used.home.journal, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert "locked" in one_plain_message(used.run("send", "Reader", "x"))
    assert used.cli("send", "Reader", "x")["sequence"] == 6


def test_a_read_only_home_gets_one_plain_message(used):
    as_user = []
    if os.geteuid() == 0:  # Root ignores permissions, unless it gives that up.
        setpriv = require(shutil.which("setpriv"), "As root, it needs setpriv.")
        as_user = [setpriv, "--bounding-set=-dac_override,-dac_read_search"]
    before = used.home.journal.read_bytes()
    for path in (used.home.path, used.home.journal):
        mode = path.stat().st_mode
        path.chmod(mode & 0o500)
        command = [*as_user, THREADPOST, "send", used.reader, "x"]
        done = subprocess.run(command, env=used.environment, capture_output=True, text=True)
        assert str(used.home.path) in one_plain_message(done)
        assert used.home.journal.read_bytes() == before
        path.chmod(mode)
    assert used.cli("send", "Reader", "x")["sequence"] == 6


def test_the_log_of_a_journal_that_was_moved_away_is_not_applied_to_a_new_one(unstarted):
    hub = unstarted.configure().start()
    hub.external()
    hub.kill()
    hub.home.journal.rename(hub.folder / "moved.db")
    assert hub.start().call("list_threads") == []
    assert (hub.home.path / "journal.replaced.1.db-wal").stat().st_size


def test_a_backup_made_under_load_restores(unstarted):
    hub = unstarted.configure("[limits]\nmailbox = 1000000").start()
    sender, reader, backup = hub.external(), hub.external(), hub.folder / "my backup?.db"
    sent = [sender.send(reader)["messageId"]]
    with ThreadPoolExecutor() as pool:
        copying = pool.submit(hub.cli, "backup", str(backup))
        while not copying.done():
            sent.append(sender.send(reader)["messageId"])
    assert copying.result()["bytes"] and backup.stat().st_mode & 0o777 == 0o600
    sent.append(sender.send(reader, "too late")["messageId"])
    assert "exists already" in one_plain_message(hub.run("backup", str(backup)))
    assert "already runs" in one_plain_message(hub.run("backup", "--restore", str(backup)))
    hub.kill()
    assert "cannot be restored" in one_plain_message(hub.run("backup", "--restore", __file__))

    kept = hub.cli("backup", "--restore", str(backup))["kept"]

    restored = [message["messageId"] for message in hub.start().mail(reader.id)]
    assert 1 <= len(restored) < len(sent) and restored == sent[: len(restored)]
    assert sender.send(reader)["sequence"] == len(restored) + 1
    assert sql(kept, "SELECT count(*) FROM messages") == [(len(sent),)]


def test_a_restore_marks_open_mail_and_says_which_rights_come_back(unstarted):
    hub, backup = unstarted.configure().start(), str(unstarted.folder / "backup.db")
    reader, other = hub.external("Reader"), hub.external("Other")
    bold = hub.new(title="Bold", permissions="allow")
    hub.call("grant", reader=reader.id, thread=bold)
    other.send(reader, "Deploy it")
    hub.cli("backup", backup)
    (first,) = reader.inbox()
    assert reader.inbox(after=first["sequence"]) == []
    hub.call("token", thread=reader.id)
    hub.call("grant", reader=reader.id, thread=bold, revoke=True)
    hub.call("set", thread=bold, permissions="ask")
    hub.shutdown()

    said = hub.run("backup", "--restore", backup).stdout

    assert "1 message had not been handled" in said and f"Other ({other.id}) has the token" in said
    assert said.count("You had ended this since") == 3
    for remedy in (f"token {reader.id}", f"{bold} --revoke", f"set {bold} --permissions ask"):
        assert remedy in said
    hub.home.journal.write_text("damaged")
    listed = hub.cli("backup", "--restore", backup)
    assert {it["threadId"] for it in listed["tokens"]} == {reader.id, other.id}
    assert listed["grants"] == [{"reader": reader.id, "threadId": bold, "takenBack": False}]
    assert listed["permissions"] == [{"threadId": bold, "permissions": "allow", "takenBack": False}]
    hub.start()
    assert "Redelivered" not in first["text"] and "Redelivered" in reader.inbox()[0]["text"]


def test_a_migration_backs_up_first_and_is_all_or_nothing(used, monkeypatch):
    async def open_it():
        async with running(used.home, Config(), None) as core:
            return await Operator(lambda: core.system, lambda _: None).messages(used.reader)

    released, version = schema.MIGRATIONS, schema.format_version()
    add = "ALTER TABLE messages ADD COLUMN mood TEXT"
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, add, "DELETE FROM nowhere"])
    with pytest.raises(Refused, match="no such table"):
        asyncio.run(open_it())
    assert sql(used.home.journal, "PRAGMA user_version") == [(version,)]

    monkeypatch.setattr(schema, "MIGRATIONS", [*released, add])
    assert len(asyncio.run(open_it())) == 5
    assert sql(used.home.journal, "SELECT count(*) FROM messages WHERE mood IS NULL") == [(5,)]
    backup = used.home.path / f"journal.format-{version}.1.db"
    assert sql(backup, "PRAGMA user_version") == [(version,)]
    assert sql(backup, "SELECT count(*) FROM messages") == [(5,)]


def test_purging_deletes_an_archived_thread_from_the_disk_and_nothing_else(unstarted):
    hub = unstarted.configure().start()
    old, kept = hub.external("Old"), hub.external("Kept")
    hub.send(kept.id, f"#{old.id}")
    kept.send(old, "a secret " * 1500, requestId="r")
    old.send(kept, "farewell", notify=True)
    assert "not archived" in one_plain_message(hub.run("purge", "Old", "--yes"))
    hub.call("archive", thread=old.id)
    assert hub.cli("purge", "--older-than", "1", "--yes") == []
    assert "--yes" in one_plain_message(hub.run("purge", "Old", input=""))

    assert hub.cli("purge", "--older-than", "0", "--all", "--yes") == [old.id]

    assert not any(b"a secret" in path.read_bytes() for path in hub.home.path.iterdir())
    assert old.post("tools/list")[0] == 401
    for _ in ("now", "after a restart"):
        assert hub.call("list_threads", archived=True) == []
        assert kept.attempt("thread_read", threadId=old.id) == "missing"
        assert [m["from"] for m in kept.inbox()] == ["operator", old.id, "hub"]
        hub.kill()
        hub.start()


@pytest.mark.parametrize("name", ["my home: 100% 'é'?#", "/".join(["long" * 35] * 2), "link"])
def test_a_home_may_have_an_odd_long_or_linked_path(unstarted, name):
    hub = unstarted
    (hub.folder / "link").symlink_to(hub.folder / "fake")
    hub.home = type(hub.home)(hub.folder / name)
    hub.environment["THREADPOST_HOME"] = os.path.join("..", name)
    agent = hub.configure().cli("new", "hello", "--worktree")["threadId"]
    hub.wait_for(agent, "idle")
    assert hub.run("list", env={"THREADPOST_THREAD": agent}).returncode == 1
    assert hub.cli("backup", "copy.db")["path"] == str(hub.project / "copy.db")


def test_a_home_that_cannot_be_one_is_named(unstarted):
    for path, words in (("/".join(["long" * 50] * 3), "too long"), (__file__, "not a folder")):
        assert words in one_plain_message(unstarted.run("list", env={"THREADPOST_HOME": path}))

"""What the console reads from the hub, at sizes that a browser test would be slow to reach."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from threadpost.cli.client import Client


def test_a_stalled_reader_is_given_the_present_in_place_of_a_backlog(hub):
    thread, text, count = hub.external().id, "x" * 200_000, 150
    with closing(Client(hub.home.address()).stream("watch")) as updates:
        assert next(updates)["whole"]
        for _ in range(count):  # More than the sockets between the two can hold.
            hub.send(thread, text)
        hub.call("set", thread=thread, title="Caught up")

        taken = []
        for update in updates:
            taken.append(update)
            if any(row["title"] == "Caught up" for row in update["threads"]):
                break
        assert any(update.get("whole") for update in taken)
        assert sum(len(update["entries"]) for update in taken) < count / 2

        hub.send(thread, "Live again")
        texts = (entry["text"] for update in updates for entry in update["entries"])
        assert "Live again" in texts


def test_pages_of_mail_miss_nothing_behind_much_or_long_mail(hub):
    ann, bob = hub.external(), hub.external()
    project = hub.row(ann.id)["project"]
    ann.send(bob, "first")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(partial(hub.send, bob.id), ["x"] * 2100 + ["y" * 200_000] * 7))
    ann.send(bob, "last")

    def pages(**wanted):
        page = {"more": True, "next": 2**62}
        while page["more"]:
            page = hub.call("mail_of", project=project, before=page["next"], **wanted)
            yield page["messages"]

    assert [[it["text"] for it in page] for page in pages(senders=[ann.id], limit=1)] == [
        ["last"],
        ["first"],
    ]
    everything = list(pages())[::-1]
    assert [it["sequence"] for page in everything for it in page] == list(range(1, 2110))
    assert max(sum(len(it["text"]) for it in page) for page in everything) <= 1_000_000

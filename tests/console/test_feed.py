"""The console's stream, for a reader that does not keep up."""

from contextlib import closing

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

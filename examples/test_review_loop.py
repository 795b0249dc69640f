"""An author and a reviewer go back and forth until a patch is approved or given up."""

import re

import pytest

from threadpost.testkit import scripts

ROUNDS = 3


def author_with(reviewer, lead):
    async def author(turn):
        for message in turn.messages:
            if message.text == "LGTM":
                await turn.send(lead, "Merged", request_id=message.id)
                continue
            # A turn that is run again starts from the same state, so no round counts twice.
            round_ = turn.state["round"] = turn.state.get("round", 0) + 1
            if round_ > ROUNDS:
                await turn.send(lead, f"Stuck on: {message.text}", request_id=message.id)
            else:
                await turn.sleep(15 * 60)
                turn.work("Edit pagination.py")
                await turn.send(reviewer, f"Please review patch {round_}", request_id=message.id)

    return author


@pytest.mark.explore(seeds=50, faults=True)
def test_the_second_patch_is_merged(sim):
    lead = sim.thread("Lead")
    reviewer = sim.thread("Reviewer", scripts.sequence("The last page is lost", "LGTM", after=300))
    author = sim.thread("Author", author_with(reviewer, lead))

    lead.send(author, "Add pagination")

    reviewer.expect_in_order("Please review patch 1", "Please review patch 2")
    lead.expect("Merged", sender=author)
    lead.expect_nothing()


def test_the_author_gives_up_on_a_reviewer_who_is_never_content(sim):
    lead = sim.thread("Lead")
    reviewer = sim.thread("Reviewer", scripts.reply("Rename it"))
    author = sim.thread("Author", author_with(reviewer, lead))

    lead.send(author, "Add pagination")

    lead.expect(re.compile("^Stuck"), within=3600)
    assert len(reviewer.received) == ROUNDS

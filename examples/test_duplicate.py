"""A crash runs a turn again, and so repeats its sends; a `request_id` makes that harmless."""

import pytest

from threadpost.testkit import explore


async def careless(turn):
    for message in turn.messages:
        await turn.send(message.sender, f"Deploy {message.text}")


async def careful(turn):
    for message in turn.messages:
        # A repeat keeps its id, so the second send returns the first one's receipt.
        await turn.send(message.sender, f"Deploy {message.text}", request_id=message.id)


def deploy_once(sim, script):
    deployer = sim.thread("Deployer")

    deployer.send(sim.thread("Approver", script), "v2")

    deployer.expect("Deploy v2")
    deployer.expect_nothing()


def test_explore_finds_the_duplicate():
    with pytest.raises(AssertionError, match="with 1 fault"):
        explore(lambda sim: deploy_once(sim, careless), seeds=100, faults=True)


@pytest.mark.explore(seeds=100, faults=True)
def test_a_request_id_mends_it(sim):
    deploy_once(sim, careful)

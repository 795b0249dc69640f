"""A lead starts a worker for each module, and reports once all have answered."""

import pytest

MODULES = ["auth", "billing", "search"]


def worker(turn):  # A plain function works too.
    for message in turn.messages:
        turn.sleep(turn.random.uniform(60, 600))
        turn.send(message.sender, f"{message.text} is ported", request_id=message.id)


async def lead(turn):
    results = turn.state.setdefault("results", {})
    for message in turn.messages:
        if message.sender == "operator":
            for module in MODULES:
                await turn.create(
                    module, title=module, provider="worker", worktree=True, request_id=module
                )
        elif not message.notice:
            results[message.sender] = message.text
    if len(results) == len(MODULES):
        (reader,) = [row for row in (await turn.list()).threads if row.title == "Reader"]
        await turn.send(reader, ", ".join(sorted(results.values())), request_id="report")


@pytest.mark.explore(seeds=50, faults=True)
def test_one_report_has_every_result(sim):
    sim.provider("worker", worker)
    reader = sim.thread("Reader")

    sim.operator.send(sim.thread("Lead", lead), "Port everything")

    reader.expect("auth is ported, billing is ported, search is ported")
    reader.expect_nothing()
    assert len({sim.find(module).row.branch for module in MODULES}) == len(MODULES)

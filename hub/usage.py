"""What each project has used, summed from what its agents reported."""

from threadpost.actors.system import ActorSystem
from threadpost.domain.results import Result
from threadpost.domain.state import State


class ProjectUsage(Result):
    tokens: int
    cost: float | None = None  # In US dollars.
    tokens_without_cost: int | None = None  # Those of agents that report no cost.


class UsageTotals:
    def __init__(self, system: ActorSystem) -> None:
        self._system = system

    async def of_projects(self, projects: list[str]) -> dict[str, ProjectUsage]:
        """Archived threads count too. A project whose agents reported nothing is left out."""
        return await self._system.look(
            lambda state: {it: used for it in projects if (used := _summed(state, it))}
        )


def _summed(state: State, project: str) -> ProjectUsage | None:
    threads = state.threads_of(project)
    tokens = sum(thread.tokens for thread in threads)
    costs = [thread.cost for thread in threads if thread.cost is not None]
    if not tokens and not costs:
        return None
    return ProjectUsage(
        tokens=tokens,
        cost=round(sum(costs), 6) if costs else None,
        tokens_without_cost=sum(it.tokens for it in threads if it.cost is None) or None,
    )

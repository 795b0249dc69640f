"""Keeping a folder's threads in its project when it becomes a repository, or ceases to be one."""

from dataclasses import dataclass

from threadpost.domain.decision import Decision
from threadpost.domain.messages import Call, supervisor_rule
from threadpost.domain.records import Place
from threadpost.domain.state import State
from threadpost.domain.thread import commands


def strays(state: State, place: Place) -> dict[str, str]:
    """The threads that may belong to this place's project by now, each with its folder."""
    if place.project == place.workspace:
        earlier = [f"{place.workspace}/.git"]
    else:
        inside = f"{place.workspace}/"
        earlier = [
            it
            for it in state.projects
            if f"{it}/".startswith(inside) and ".git" not in it.split("/")
        ]
    return {
        thread.id: thread.agent_place.workspace
        for project in earlier
        if project != place.project
        for thread in state.threads_of(project)
    }


@dataclass(slots=True)
class Adopt(Call[None]):
    places: dict[str, Place]


@supervisor_rule
def adopt(d: Decision, it: Adopt) -> None:
    for thread, place in it.places.items():
        d.tell(thread, commands.Move(place))

"""For an agent whose settings turn out to be wrong only once it runs."""

from collections.abc import Mapping

from threadpost.actors.provider import AgentFault
from threadpost.domain.reports import Fault


class StartAgain(AgentFault):
    """With these further variables. A second one in a row is a fault like any other."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        super().__init__(Fault("failed", "Its agent's settings changed while it started."))
        self.variables = variables

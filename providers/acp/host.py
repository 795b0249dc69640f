"""What all the ACP agents of one hub share."""

from dataclasses import dataclass, field

from threadpost.providers.acp.pipe import Pace
from threadpost.providers.processes import Processes


@dataclass(frozen=True)
class Host:
    mcp_url: str
    processes: Processes
    start_seconds: float
    pace: Pace = field(default_factory=Pace)

"""What all the ACP agents of one hub share."""

from dataclasses import dataclass, field

from threadpost.providers.acp.pipe import Pace
from threadpost.providers.starter import Starter


@dataclass(frozen=True)
class Host:
    mcp_url: str
    starter: Starter
    pace: Pace = field(default_factory=Pace)

    @property
    def start_seconds(self) -> float:
        return self.starter.start_seconds

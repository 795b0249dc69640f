"""What `config.toml` may say, with the defaults."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, StringConstraints

from threadpost.domain.records import Permissions
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS
from threadpost.domain.validation import Input, Name

# The operating system refuses a NUL in an argument or in the environment.
Word = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Variable = Annotated[str, StringConstraints(pattern=r"^[^\x00=]+$")]
Command = Annotated[list[Word], Field(min_length=1)]


class Limits(Input):
    message_chars: Annotated[int, Field(gt=0, le=OPERATOR_MESSAGE_CHARS)] = 16384
    mailbox: PositiveInt = 1000
    working: PositiveInt = 8
    created: PositiveInt = 50
    agents: PositiveInt = 16
    idle_seconds: Annotated[float, Field(ge=0, le=1e9)] = 600
    start_seconds: Annotated[float, Field(gt=0, le=1e9)] = 60
    stall_seconds: Annotated[float, Field(gt=0, le=1e9)] = 900
    background_seconds: Annotated[float, Field(ge=0, le=1e9)] = 3600
    chatter_hops: NonNegativeInt = 20  # This and the next are off at 0.
    unattended_messages: NonNegativeInt = 1000


class ProviderConfig(Input):
    agent: Name | None = None
    command: Command | None = None
    launcher: Command | None = None
    env: dict[Variable, Word] = Field(default_factory=dict)


class ProjectConfig(Input):
    setup: Command | None = None
    env: dict[Variable, Word] = Field(default_factory=dict)


class Config(Input):
    create: Literal["automatic", "manual", "disabled"] = "automatic"
    default_provider: Name | None = None
    default_permissions: Permissions = "ask"
    on_pending: Command | None = None
    limits: Limits = Limits()
    providers: dict[Name, ProviderConfig] = Field(default_factory=dict)
    projects: dict[Word, ProjectConfig] = Field(default_factory=dict)

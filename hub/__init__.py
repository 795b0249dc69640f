"""Assembly: a home folder, its config, and the server around the actors.

As a library it offers `Hub`. Every command imports this package, so that loads on first use.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING


def lazy_exports(package: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """A package's `__getattr__`, given the module of each name."""

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"threadpost.{modules[name]}"), name)

    return find


# What a function that runs turns needs, here and in the test kit.
FOR_FUNCTIONS = {
    "Refused": "domain.refusals",
    "Blocked": "providers.functions.turn",
    "Message": "providers.functions.turn",
    "SyncTurn": "providers.functions.turn",
    "Turn": "providers.functions.turn",
    "TurnFailed": "providers.functions.turn",
}

__all__ = ["Blocked", "Hub", "Message", "Refused", "SyncTurn", "Turn", "TurnFailed"]

if TYPE_CHECKING:
    from threadpost.domain.refusals import Refused
    from threadpost.hub.embedded.hub import Hub
    from threadpost.providers.functions.turn import Blocked, Message, SyncTurn, Turn, TurnFailed
else:
    __getattr__ = lazy_exports(__name__, FOR_FUNCTIONS | {"Hub": "hub.embedded.hub"})

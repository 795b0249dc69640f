"""Assembly: a home folder, its config, and the server around the actors.

As a library it offers `Hub`. Every command imports this package, so that loads on first use.
"""

lazy from threadpost.domain.refusals import Refused
lazy from threadpost.hub.embedded.hub import Hub
lazy from threadpost.providers.functions.turn import Blocked, Message, SyncTurn, Turn, TurnFailed

__all__ = ["Blocked", "Hub", "Message", "Refused", "SyncTurn", "Turn", "TurnFailed"]

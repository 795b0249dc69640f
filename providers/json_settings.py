"""Adds to an agent's settings, where those are JSON."""

import json
from collections.abc import Mapping
from typing import Any

from threadpost.actors.provider import blocked
from threadpost.domain.views import Json


def merged(base: Any, more: Any) -> Any:
    """Objects are joined at every depth. Otherwise `more` wins."""
    if not (isinstance(base, Mapping) and isinstance(more, Mapping)):
        return more
    return {**base} | {key: merged(base.get(key), value) for key, value in more.items()}


def extended(
    environment: Mapping[str, str], variable: str, more: Json, defaults: Json | None = None
) -> dict[str, str]:
    """The variable, with `defaults` beneath the user's settings in it and `more` on top."""
    try:
        users = json.loads(environment.get(variable) or "{}")
        return {variable: json.dumps(merged((defaults or {}) | users, more))}
    except ValueError, TypeError:
        raise blocked(f"{variable} should be a JSON object.") from None

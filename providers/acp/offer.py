"""The modes and models that an agent offers when it opens a conversation."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from threadpost.providers.acp.tool_calls import dig, items
from threadpost.providers.git.layout import checkout_of

_TRUSTED_SECONDS = 3600.0  # Vendors add models, and no file here need change.
_USUAL_FOLDERS = {
    "CODEX_HOME": ".codex",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_CACHE_HOME": ".cache",
}


class Offer(NamedTuple):
    modes: list[Any]
    models: list[str]
    model: str | None  # The present one, where it is a config option.


def offer_in(opened: Any) -> Offer:
    modes = [dig(mode, "id") for mode in items(dig(opened, "modes", "availableModes"))]
    options = items(dig(opened, "configOptions"))
    option = next((it for it in options if dig(it, "id") == "model"), None)
    groups = (items(dig(it, "options")) or [it] for it in items(dig(option, "options")))
    model = dig(option, "currentValue")
    models = [*(dig(it, "value") for group in groups for it in group), model]
    if option is None:
        models = [dig(it, "modelId") for it in items(dig(opened, "models", "availableModels"))]
    names = list(dict.fromkeys(name for name in models if isinstance(name, str)))
    return Offer(modes, names, model if isinstance(model, str) else None)


class _Listing(NamedTuple):
    models: Sequence[str]
    settings: object
    at: float


class ListedModels:
    """Those that it last listed in each project, for as long as that list can be trusted."""

    def __init__(self, sources: Sequence[str]) -> None:
        """`sources` are as in `Profile.model_sources`."""
        self._sources = sources
        self._listings: dict[str, _Listing] = {}

    def remember(self, project: str, variables: Mapping[str, str], models: Sequence[str]) -> None:
        if self._sources:
            settings = self._settings(project, variables)
            self._listings[project] = _Listing(models, settings, time.time())

    def of(self, project: str, variables: Mapping[str, str]) -> Sequence[str]:
        """Empty where only the agent can tell."""
        listing = self._listings.get(project)
        if listing is None or time.time() - listing.at > _TRUSTED_SECONDS:
            return ()
        return listing.models if listing.settings == self._settings(project, variables) else ()

    def _settings(self, project: str, variables: Mapping[str, str]) -> object:
        """Differs after any change that could give the agent another model, such as a new key."""
        home = variables.get("HOME") or Path.home()
        folders = {name: f"{home}/{folder}" for name, folder in _USUAL_FOLDERS.items()}
        checkout = Path(checkout_of(project))
        paths = (
            checkout / Template(it).safe_substitute({**folders, **variables})
            for it in self._sources
        )
        return dict(variables), [_changed_at(path) for path in paths]


def _changed_at(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None

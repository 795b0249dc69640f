"""The modes and models that an agent offers, from its answer to opening a conversation."""

from typing import Any, NamedTuple

from threadpost.providers.acp.tool_calls import dig, items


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

"""The tools as plain functions, from which an agent framework can build its model's tools."""

import json
from collections.abc import Awaitable, Callable, Coroutine
from inspect import Parameter, Signature
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from threadpost.domain.refusals import Refused
from threadpost.domain.text import one_line, storable
from threadpost.domain.views import Json
from threadpost.providers.functions.saved import Saved

ModelTool = Callable[..., Coroutine[Any, Any, str]]

_REQUEST_ID = "requestId"
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list[str]}
_DONE_BEFORE = (
    "An earlier try of this turn already made this call, in other words, and that one stands."
    " This one did nothing. Make it again only if it adds something new."
)


class Described(NamedTuple):
    """A tool as a model sees it over MCP."""

    name: str
    description: str
    input_schema: Json


def as_function(tool: Described, call: Callable[[Described, Json], Awaitable[str]]) -> ModelTool:
    """Frameworks read a function's name, docstring, signature and annotations."""
    schema, parameters = tool.input_schema, []
    for name, described in schema["properties"].items():
        if name != _REQUEST_ID:
            kind: Any = _TYPES[described["type"]]
            required = name in schema.get("required", ())
            words = Field(description=described.get("description"))
            parameter = Parameter(
                name,
                Parameter.POSITIONAL_OR_KEYWORD,
                default=Parameter.empty if required else None,
                annotation=Annotated[kind if required else kind | None, words],
            )
            parameters.append(parameter)
    parameters.sort(key=lambda it: it.default is None)
    signature = Signature(parameters, return_annotation=str)

    async def function(*args: Any, **kwargs: Any) -> str:
        given = signature.bind(*args, **kwargs).arguments
        return await call(tool, {key: it for key, it in given.items() if it is not None})

    function.__name__ = function.__qualname__ = tool.name
    function.__doc__ = tool.description
    function.__annotations__ = {it.name: it.annotation for it in parameters} | {"return": str}
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


async def call_for_model(
    tool: Described, given: Json, call: Callable[[str, Json], Awaitable[Json]], saved: Saved
) -> str:
    """The JSON of the result or the refusal. Only `unavailable` is raised."""
    if _REQUEST_ID in tool.input_schema["properties"]:
        recipient = one_line(storable(str(given.get("threadId", ""))))
        given[_REQUEST_ID] = saved.take_request_id(f"{tool.name} {recipient}")
    try:
        result = await call(tool.name, given)
    except Refused as refusal:
        if refusal.reason == "unavailable":
            raise
        result = refusal.as_json()
        if refusal.reason == "request_conflict":
            result["detail"] = _DONE_BEFORE
        elif _REQUEST_ID in given:
            saved.give_back(given[_REQUEST_ID])
    return json.dumps(result, ensure_ascii=False)

"""Strict models for input from outside, and plain words for what is wrong with it."""

from difflib import get_close_matches
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from pydantic_core import ErrorDetails

from threadpost.domain.refusals import Refused
from threadpost.domain.text import one_line, storable

_PROBLEMS_SHOWN = 4
_KEYS = 100

# A constraint makes pydantic read the string as UTF-8, which refuses a lone surrogate.
Text = Annotated[str, StringConstraints(min_length=0)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^\P{Cc}*$")]


class Input(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    @classmethod
    def parse(cls, given: object) -> Self:
        """Raises the refusal `invalid`, naming each key that is wrong."""
        if isinstance(given, dict) and len(given) > _KEYS:  # Each would be made into an error.
            raise Refused("invalid", f"There are {len(given):,} keys, and most are unknown.")
        try:
            parsed: Self = cls.__pydantic_validator__.validate_python(given)
        except ValidationError as error:
            problems = error.errors(include_url=False, include_input=False)[:_PROBLEMS_SHOWN]
            raise Refused("invalid", " ".join(_explain(cls, p) for p in problems)) from None
        return parsed


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    path = problem["loc"]
    key = one_line(storable(".".join(map(str, path))))
    match problem["type"]:
        case "missing":
            return f"`{key}` is required."
        case "extra_forbidden":
            known = _keys(model, path[:-1])
            if close := get_close_matches(str(path[-1])[:100], known, n=1, cutoff=0.75):
                return f"`{key}` is unknown: did you mean `{close[0]}`?"
            return f"`{key}` is unknown: choose from {', '.join(known)}."
        case "model_type" | "dict_type":
            return f"`{key}` should hold keys and values." if key else "Give keys and values."
        case "string_pattern_mismatch":
            return f"`{key}` holds a character that it may not."
        case "string_unicode":
            return f"`{key}` is not valid Unicode."
    words = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"`{key}`: {words}." if key else f"{words}."


def _keys(model: Any, path: tuple[int | str, ...]) -> list[str]:
    for step in path:
        nested = get_args(model)
        model = nested[-1] if nested else model.model_fields[step].annotation
    return [field.alias or name for name, field in model.model_fields.items()]

"""How the embedded, the blocking and the HTTP form of a command follow from one signature."""

import inspect
import os
from collections.abc import Callable, Coroutine
from functools import cache, partial, wraps
from typing import Annotated, Any, Concatenate, overload

from pydantic import GetPydanticSchema, create_model

from threadpost.domain.results import Pending
from threadpost.domain.validation import Input
from threadpost.providers.functions import tools
from threadpost.providers.functions.blocking import Blocking, blocking

# Python may pass an object for each of these. They are checked as the text that stands for it.
_AS_TEXT = GetPydanticSchema(lambda _, schema_of: schema_of(str))
Target = Annotated[tools.Target, _AS_TEXT]
Item = Annotated[Pending | str, _AS_TEXT]
Folder = Annotated[str | os.PathLike[str], _AS_TEXT]


def arguments_of(handler: Callable[..., Any]) -> type[Input]:
    """A strict model of a handler's parameters, so that its signature is the only definition."""
    return _model_of(getattr(handler, "__func__", handler))


@cache
def _model_of(handler: Callable[..., Any]) -> type[Input]:
    fields: dict[str, Any] = {
        name: (given.annotation, ... if given.default is given.empty else given.default)
        for name, given in inspect.signature(handler).parameters.items()
        if name != "self"
    }
    return create_model("Arguments", __base__=Input, **fields)


class command[**P, T]:
    """An async method that checks its arguments, and blocks where its object is `Blocking`."""

    def __init__(self, method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        self.unchecked: Callable[..., Coroutine[Any, Any, T]] = method
        signature = inspect.signature(method)

        @wraps(method)
        async def checked(operator: Any, /, *args: Any, **kwargs: Any) -> T:
            _, *given = signature.bind(operator, *args, **kwargs).arguments.items()
            plain = {name: _plain(signature.parameters[name].annotation, it) for name, it in given}
            return await self.unchecked(operator, **vars(arguments_of(method).parse(plain)))

        self._checked: Callable[..., Any] = checked

    @overload
    def __get__(self, operator: None, owner: type) -> command[P, T]: ...
    @overload
    def __get__(self, operator: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, operator: object, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, operator: object, owner: type) -> object:
        if operator is None:
            return self
        if isinstance(operator, Blocking):
            return partial(blocking(self._checked), operator)
        return partial(self._checked, operator)


def _plain(annotation: object, given: Any) -> object:
    if annotation is Item:
        if not isinstance(given, Pending | str):
            raise TypeError(f"Pass one item of `pending()`, or its id, not {given!r}.")
        return getattr(given, "id", given)
    if annotation is Target or (given is not None and annotation == Target | None):
        return tools.id_of(given)
    return os.fspath(given) if isinstance(given, os.PathLike) else given

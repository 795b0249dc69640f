"""What a simulation and a live hub have in common: threads, scripts and the record."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any, Self

from threadpost.domain.config import Config
from threadpost.domain.decision import Change
from threadpost.domain.records import EXTERNAL, Permissions
from threadpost.domain.refusals import Refused
from threadpost.domain.views import HOLD_REASONS
from threadpost.hub.embedded.hub import as_config
from threadpost.hub.operator import BlockingOperator
from threadpost.providers.functions.provider import Function
from threadpost.providers.functions.tools import Target, id_of
from threadpost.testkit import scripts
from threadpost.testkit.errors import Misuse, UnexpectedHold
from threadpost.testkit.trace import Event, Trace

Settings = Mapping[str, Any] | Config | None

RECORDER = "recorder"
DEFAULT_PROJECT = "project"
EVENTS_IN_A_REPORT = 200


class Stage[Handle](ABC):
    operator: BlockingOperator
    _unscripted_provider = RECORDER

    def __init__(self, config: Settings, now: Callable[[], float]) -> None:
        try:
            given = as_config({} if config is None else config)
        except Refused as refusal:
            raise Misuse(f"The config is wrong. {refusal.detail}") from None
        default = {"default_provider": given.default_provider or RECORDER}
        self._config = given.model_copy(update=default)
        self._trace = Trace(now)
        self._handles: dict[str, Handle] = {}
        self._scripts = 0
        self._holds_allowed = False
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if error:
            error.add_note(self.report())
        self.close()

    @abstractmethod
    def provider(self, name: str, script: Function, *, steerable: bool = False) -> None:
        """Name a script, for `create(provider=name)` and `operator.new(provider=name)`."""

    @abstractmethod
    def run(self, seconds: float | None = None) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def thread(
        self,
        title: str,
        script: Function | None = None,
        *,
        project: str = DEFAULT_PROJECT,
        provider: str | None = None,
        external: bool = False,
        steerable: bool = False,
        permissions: Permissions | None = None,
        model: str | None = None,
        worktree: bool = False,
    ) -> Handle:
        """A new thread. Its `script` is called with each turn; without one it only records."""
        if not isinstance(title, str):
            raise Misuse('The title comes first: `thread("Reviewer", script)`.')
        if script in scripts.MAKERS:
            name = getattr(script, "__name__", "")
            raise TypeError(f"`{name}` makes a script. Call it: `scripts.{name}(...)`.")
        if external and script is not None:
            raise Misuse("An external thread has no turns. Leave out the script, or `external`.")
        if provider is not None and (external or script is not None):
            raise Misuse("`provider` says what runs the thread. Leave out a script and `external`.")
        if provider is None:
            provider = EXTERNAL if external else self._unscripted_provider
        if script is not None:
            self._scripts += 1
            provider = f"script-{self._scripts}"
            self.provider(provider, script, steerable=steerable)
        row = self.operator.new(
            title=title,
            provider=provider,
            model=model,
            worktree=worktree,
            permissions=permissions,
            project=project,
        )
        return self.find(row)

    def find(self, thread: Target) -> Handle:
        """The handle of any thread, such as one that a script created, by id or by title."""
        if (found := self._thread_id(id_of(thread))) not in self._handles:
            self._handles[found] = self._new_handle(found)
        return self._handles[found]

    @property
    def threads(self) -> list[Handle]:
        """Every thread, oldest first, archived and proposed ones too."""
        return [self.find(thread) for thread in list(self._trace.threads)]

    @property
    def trace(self) -> list[Event]:
        return self._trace.events

    def conversation(self) -> str:
        """The trace as lines of text, with their times in seconds."""
        return self._trace.conversation()

    def mermaid(self) -> str:
        """The messages as a Mermaid sequence diagram."""
        return self._trace.mermaid()

    def report(self) -> str:
        """What a failure prints."""
        return self._trace.conversation(EVENTS_IN_A_REPORT)

    def allow_holds(self) -> None:
        """From now on, a limit that holds mail does not fail the test."""
        self._holds_allowed = True

    @abstractmethod
    def _new_handle(self, thread_id: str) -> Handle: ...

    @abstractmethod
    def _wait_until(self, condition: Callable[[], object], seconds: float | None) -> bool: ...

    @abstractmethod
    def _fail(self, error: BaseException) -> None:
        """Have the test's present or next call raise this."""

    def _thread_id(self, name: str) -> str:
        known = self._trace.threads
        found = [name] if name in known else [it.id for it in known.values() if it.name == name]
        if len(found) != 1:
            choices = ", ".join(f"“{known[it].name}” ({it})" for it in found or known) or "none yet"
            problem = "Several threads are called" if found else "There is no thread"
            raise self._misuse(f"{problem} “{name}”. Name one of these by its id: {choices}.")
        return found[0]

    @abstractmethod
    def _in_script(self) -> bool: ...

    def _misuse(self, text: str) -> Misuse:
        """In a script it also fails the test, since a framework there may catch everything."""
        error = Misuse(text)
        if self._in_script():
            self._fail(error)
        return error

    def _check_open(self) -> None:
        if self._closed:
            raise Misuse(
                f"This {type(self).__name__} is closed. Use it and its threads only inside the"
                " test or the `with` block that made it."
            )

    def _check_holds(self, change: Change) -> None:
        for pending in change.opened:
            by_a_limit = pending.kind == "held" and pending.summary != HOLD_REASONS["stop"]
            if by_a_limit and not self._holds_allowed:
                advice = (
                    "If that is meant, call `allow_holds()` first. Else end the exchange, call"
                    " `turn.work()` where an agent would do real work, or raise that limit."
                )
                name = self._trace.name(pending.thread)
                self._fail(UnexpectedHold(f"{name}: {pending.summary} {advice}"))

    def _script_raised(self, thread: str, error: BaseException) -> None:
        where = f"the script of “{self._trace.name(thread)}”"
        if isinstance(error, Refused):
            # As it is, it would satisfy a `pytest.raises` that is meant for the test's own call.
            refusal, error = error, AssertionError(f"A call by {where} was refused. {error}")
            error.__cause__ = refusal
        else:
            error.add_note(f"Raised by {where}.")
        self._fail(error)


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not (isinstance(seconds, int | float) and 0 <= seconds < math.inf):
        raise Misuse(f"A time is a number of seconds from 0 up, not {seconds!r}.")

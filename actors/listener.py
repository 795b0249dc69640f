"""Turns what an agent does into reports for its thread."""

import asyncio
import math
from collections.abc import Callable, Sequence
from itertools import count

from threadpost.actors.countdown import Countdown
from threadpost.actors.outbox import Outbox
from threadpost.actors.recorder import Recorder
from threadpost.actors.runtime import Runtime
from threadpost.domain.decision import Setting
from threadpost.domain.effects import Answer, Verdict
from threadpost.domain.ids import without_tokens
from threadpost.domain.reports import (
    Asked,
    Background,
    Fault,
    Options,
    Questioned,
    Remark,
    Report,
    Retrying,
    Silent,
    Used,
    Withdrew,
    Worked,
)
from threadpost.domain.text import both_ends, one_line, storable

_OPEN_REQUESTS = 64
_CHOICES = 20
_DETAIL_CHARS = 100_000
_LINE_CHARS = 1000
_MOST_TOKENS = 2**40


class RunListener:
    """Whatever a provider passes is made storable here, since all threads share one commit."""

    def __init__(
        self, runtime: Runtime, setting: Setting, outbox: Outbox, tell_run: Callable[[object], None]
    ) -> None:
        self.was_prompted = False
        self.in_background = False
        self._loop = runtime.loop
        self._outbox = outbox
        self._tell_run = tell_run
        self._recorder = Recorder(runtime, setting.world, self._report)
        self._silence = Countdown(runtime, setting.config.limits.stall_seconds, self._fell_silent)
        self._expected = self._silent = self._closed = False
        self._requests: dict[int, asyncio.Future[Answer]] = {}
        self._numbers = count(1)

    # For the agent: see `Listener`.

    def prompted(self) -> None:
        self.was_prompted = True

    def say(self, text: str) -> None:
        self.alive()
        self._recorder.say(str(text))

    def end_message(self) -> None:
        self._recorder.end_message()

    def tool(self, call_id: str, text: str) -> None:
        self.alive()
        self._recorder.tool(call_id, str(text))

    def note(self, text: str) -> None:
        self._recorder.note(_for_the_record(text))

    def alive(self) -> None:
        if self._silent:
            self._silent = False
            self._report(Silent(False))
        if self._expected and not self._requests:
            self._silence.start()
        else:
            self._silence.suspend()

    def worked(self) -> None:
        if not self._closed:
            self._outbox.overtake(Worked())

    def blocked(self, reason: str) -> None:
        self._recorder.flush()
        self._report(Retrying(_line(reason)))

    def remark(self, reason: str | None) -> None:
        self.alive()
        self._report(Remark(reason and _line(reason)))

    def background(self, at_work: bool) -> None:
        if at_work != self.in_background:
            self.in_background = at_work
            self._recorder.flush()
            self._tell_run(Background(at_work))

    def used(self, used: Used) -> None:
        cost, percent = _amount(used.cost), _amount(used.context_percent)
        tokens = int(min(_amount(used.tokens) or 0, _MOST_TOKENS))
        state = used.state and storable(used.state)
        self._report(Used(tokens, cost, percent and min(round(percent), 100), state))

    async def ask(self, summary: str, detail: str, options: Options | None = None) -> Verdict:
        once, always = (label and _line(label) for label in options or Options())
        number = next(self._numbers)
        summary, detail = _for_the_record(summary), _for_the_record(detail)
        answer = await self._request(number, Asked(number, summary, detail, Options(once, always)))
        return answer.verdict if answer else "deny"

    async def question(self, text: str, choices: Sequence[str]) -> str | None:
        number = next(self._numbers)
        answer = await self._request(number, _questioned(number, text, choices))
        return answer.text if answer else None

    def leave_question(self, text: str, choices: Sequence[str]) -> None:
        self._recorder.flush()
        self._report(_questioned(0, text, choices))

    def broke(self, fault: Fault) -> None:
        self._tell_run(fault)

    # For the run

    def begin_work(self) -> None:
        self._expected, self.was_prompted = True, False
        self.alive()

    def end_work(self) -> None:
        self._expected = False
        self.alive()
        self._recorder.end_turn()

    def answer(self, answer: Answer) -> None:
        request = self._requests.get(answer.request)
        if request and not request.done():
            request.set_result(answer)

    def close(self) -> None:
        self._recorder.flush()
        self._silence.cancel()
        self._expected, self._closed = False, True

    def _report(self, report: Report) -> None:
        if not self._closed:
            self._outbox.put(report)

    def _fell_silent(self) -> None:
        self._silent = True
        self._report(Silent(True))

    async def _request(self, number: int, report: Asked | Questioned) -> Answer | None:
        if self._closed or len(self._requests) >= _OPEN_REQUESTS:
            return None
        request = self._requests[number] = self._loop.create_future()
        self.alive()
        self._recorder.flush()
        self._report(report)
        try:
            answer: Answer = await request
            return answer
        finally:
            del self._requests[number]
            self.alive()
            if request.cancelled():
                self._report(Withdrew(number))


def storable_fault(fault: Fault) -> Fault:
    detail, retry_at = _for_the_record(fault.detail), _amount(fault.retry_at)
    return Fault(fault.kind, _line(fault.reason), detail, retry_at)


def _questioned(number: int, text: str, choices: Sequence[str]) -> Questioned:
    return Questioned(number, _for_the_record(text), tuple(map(_line, choices[:_CHOICES])))


def _for_the_record(text: object) -> str:
    return both_ends(without_tokens(storable(str(text))), _DETAIL_CHARS)


def _line(text: object) -> str:
    return one_line(_for_the_record(text), _LINE_CHARS)


def _amount(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None

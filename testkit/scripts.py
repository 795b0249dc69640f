"""Ready-made scripts. Each is safe to run again after a crash, and to share between tests.

They stand for the world outside the code under test, so what they remember outlasts a crash.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from random import Random
from typing import Any
from weakref import WeakKeyDictionary

from threadpost.actors.provider import AgentFault
from threadpost.domain.ids import HUB, NOT_THREADS
from threadpost.domain.reports import Fault
from threadpost.providers.functions.turn import Blocked, Message, Turn, TurnFailed

Script = Callable[[Turn], Awaitable[object]]
Response = str | Callable[[Message], str | None]

# By hub, whose random numbers are its own and outlast its crashes, and then by thread.
_NOTES: WeakKeyDictionary[Random, dict[str, dict[Any, Any]]] = WeakKeyDictionary()


async def record(turn: Turn) -> None:
    """Do nothing. This is the script of a thread that has none."""


def reply(answer: Response, *, after: float = 0) -> Script:
    """Answer each message with a text, or with what a function makes of it, unless that is None."""
    if not (isinstance(answer, str) or callable(answer)):
        raise TypeError(f"`reply` takes a text or a function of the message, not {answer!r}.")

    async def replying(turn: Turn) -> None:
        for message in turn.messages:
            if after:
                await turn.sleep(after)
            # A repeat gets the same words, or its request id would be a conflict.
            notes, key = _notes(turn), (replying, message.id)
            if key not in notes and message.sender != HUB:
                notes[key] = answer if isinstance(answer, str) else answer(message)
            await _answer(turn, message, notes.get(key))

    return replying


def sequence(*answers: str, after: float = 0) -> Script:
    """Answer the first message with the first text, and so on, and then fall silent."""
    if not all(isinstance(answer, str) for answer in answers):
        raise TypeError('Give `sequence` each text as an argument: `sequence("no", "yes")`.')

    async def in_sequence(turn: Turn) -> None:
        places = _notes(turn).setdefault(in_sequence, {})
        for message in turn.messages:
            if message.sender != HUB:
                place = places.setdefault(message.id, len(places))
                await turn.sleep(after)
                await _answer(turn, message, answers[place] if place < len(answers) else None)

    return in_sequence


def fail(times: int | None = None, *, then: Script = record) -> Script:
    """End that many turns in an error, or all of them. The hub tries each message three times."""
    _check_async(then)

    async def failing(turn: Turn) -> object:
        notes = _notes(turn)
        failures = notes[failing] = notes.get(failing, 0) + 1
        if times is None or failures <= times:
            raise TurnFailed(f"scripted failure {failures}")
        return await then(turn)

    return failing


def die(on: str | None = None, *, then: Script = record) -> Script:
    """Kill the agent in each turn that has a message with this text, or in every turn."""
    _check_async(then)

    async def dying(turn: Turn) -> object:
        if on is None or any(message.text == on for message in turn.messages):
            raise AgentFault(Fault("interrupted", "Its agent died."))
        return await then(turn)

    return dying


def hang() -> Script:
    """Stay `working` until the operator stops the turn."""

    async def hanging(turn: Turn) -> None:
        await asyncio.Future()

    return hanging


def ask_permission(summary: str, *, then: Script = record, otherwise: Script = record) -> Script:
    """Ask the operator in each turn, and go on according to the answer."""
    _check_async(then, otherwise)

    async def asking(turn: Turn) -> object:
        return await (then if await turn.ask(summary) else otherwise)(turn)

    return asking


def usage_limit(seconds: float, *, then: Script = record) -> Script:
    """Be `blocked` for that long from the first turn. The hub keeps the mail, and keeps trying."""
    _check_async(then)

    async def limited(turn: Turn) -> object:
        if turn.now < _notes(turn).setdefault(limited, turn.now + seconds):
            raise Blocked
        return await then(turn)

    return limited


MAKERS: tuple[object, ...] = (reply, sequence, fail, die, hang, ask_permission, usage_limit)


def _notes(turn: Turn) -> dict[Any, Any]:
    return _NOTES.setdefault(turn.random, {}).setdefault(turn.thread_id, {})


async def _answer(turn: Turn, message: Message, text: str | None) -> None:
    if text is None:
        return
    if message.sender in NOT_THREADS:
        turn.say(text)  # The operator reads the transcript.
    else:
        await turn.send(message.sender, text, request_id=f"reply to {message.id}")


def _check_async(*scripts: Script) -> None:
    for script in scripts:
        if not inspect.iscoroutinefunction(script):
            raise TypeError(f"{script!r} is not a ready-made script or an `async def` of the turn.")

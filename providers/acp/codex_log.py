"""Codex's session logs. They tell what neither ACP nor its hooks do, above all of subagents."""

import glob
import json
import mmap
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from threadpost.providers.acp.faults import seconds_since_1970
from threadpost.providers.acp.tail import Tail
from threadpost.providers.acp.tool_calls import amount, dig, items

_LOGS = "sessions/*/*/*/rollout-*-{}.jsonl"
_ID_CHARS = 36
_GIVES_WORK = ("started", "interacted", "spawn_agent", "send_input")
_START_SECONDS = 3.0  # A subagent that was given work has begun it by then.


def codex_home(environment: Mapping[str, str]) -> Path:
    user = Path(environment.get("HOME") or Path.home())
    return Path(environment.get("CODEX_HOME") or user / ".codex")


class CodexLog:
    """A conversation's log, and those of its subagents. Where out of reach, it finds nothing."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.home = codex_home(environment)
        self.tail = Tail()
        self.tokens = 0.0  # Of all the answers that have been read.
        self._opened_at = time.time()
        self._subagents: list[tuple[str, Tail]] = []
        self._given_work_at: dict[str, float] = {}
        self._in_turn: set[str] = set()

    @property
    def has_subagents_at_work(self) -> bool:
        last_given = max(self._given_work_at.values(), default=0)
        return bool(self._in_turn) or time.time() < last_given + _START_SECONDS

    def find(self, conversation: str) -> Path | None:
        return next(self.home.glob(_LOGS.format(glob.escape(conversation))), None)

    def events(self) -> Iterator[Any]:
        """What is new in the conversation itself. It takes in what is new in the others too."""
        for record in self.tail.records():
            self._take_in(record)
            yield dig(record, "payload")
        for subagent, tail in self._subagents:  # It grows meanwhile, by the ones that these start.
            tail.path = tail.path or self.find(subagent)
            for record in tail.records():
                # An earlier process may have begun this log.
                if (seconds_since_1970(dig(record, "timestamp")) or 0) >= self._opened_at:
                    self._take_in(record)
                    match dig(record, "payload", "type"):
                        case "task_started":
                            self._in_turn.add(subagent)
                        case "task_complete" | "turn_aborted":
                            self._in_turn.discard(subagent)

    def last(self, kind: str) -> Any:
        """The conversation's last whole event of this type, also from its history, or None."""
        if not (path := self.tail.path):
            return None
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            # Inside a string its quotes would be escaped, so nobody's text can match.
            if (at := text.rfind(f'"type":"{kind}"'.encode(), 0, text.rfind(b"\n"))) < 0:
                return None
            return json.loads(text[text.rfind(b"\n", 0, at) + 1 : text.find(b"\n", at)])["payload"]

    def _take_in(self, record: Any) -> None:
        if dig(record, "type") == "token_usage_record":
            self.tokens += amount(dig(record, "payload", "usage", "total_tokens"))
        item = dig(record, "payload", "item")
        # Its older models have other tools for subagents, with other words.
        how = dig(item, "kind") or dig(item, "tool")
        named = items(dig(item, "receiver_thread_ids")) or [dig(item, "agent_thread_id")]
        if dig(item, "type") == "ExitedReviewMode":
            named = list(self._begun_in(record["payload"]))
        for subagent in map(str, filter(None, named)):
            if subagent not in str(self.tail.path):  # One may write to the conversation itself.
                if subagent not in self._given_work_at:
                    self._subagents.append((subagent, Tail()))
                self._given_work_at[subagent] = time.time() if how in _GIVES_WORK else 0

    def _begun_in(self, turn: Any) -> Iterator[str]:
        """Only its own log names the subagent of a `/review`. Ids are sorted by time."""
        for path in self.home.glob(_LOGS.format("*")):
            if (conversation := path.stem[-_ID_CHARS:]) > str(turn.get("turn_id")):
                start = dig(next(Tail(path).records(), None), "payload")
                if dig(start, "parent_thread_id") == turn.get("thread_id"):
                    yield conversation

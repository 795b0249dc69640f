"""Shows the person at a terminal who wrote to its agent, and what the agent wrote back.

A caption goes where the agent shows a hook's message, which its model never reads.
"""

import json
import re
from contextlib import suppress

from threadpost.domain.ids import HUB, OPERATOR
from threadpost.domain.text import counted, one_line, storable
from threadpost.domain.views import Json
from threadpost.terminals import entries

_LINES = 12
_LINE_CHARS = 400
_CHARS = 9000  # Claude Code puts a hook's output into a file from 10,000 on.

_TITLE = re.compile(r"^> Message from thread \*\*(.*?)\*\*", re.MULTILINE)
_BODY = re.compile(r'^<(message id="\w+"[^>\n]*)>\n(.*)\n</message', re.MULTILINE | re.DOTALL)


class Captions:
    def __init__(self) -> None:
        self._names = {OPERATOR: "you", HUB: "Threadpost"}

    def of(self, tool: str | None, event: Json) -> str | None:
        """For a call of one of our tools that has ended. A refusal gets none."""
        with suppress(ValueError, LookupError, TypeError):
            result, given = json.loads(entries.output(event)), event["tool_input"]
            if tool == "thread_inbox":
                return _joined([self._received(message) for message in result["messages"]])
            if tool in ("thread_send", "thread_create"):
                if title := given.get("title"):
                    self._learn(result["threadId"], title)
                return _caption(f"To {self._name(result['threadId'])}", given["message"])
        return None

    def _received(self, message: Json) -> str:
        sender, text = message["from"], message["text"]
        if sender not in (OPERATOR, HUB) and (title := _TITLE.search(text)):
            self._learn(sender, title[1])
        if sender != OPERATOR and (body := _BODY.search(text)):
            text = body[2]
        return _caption(f"From {self._name(sender)}", text)

    def _learn(self, thread: str, title: str) -> None:
        self._names[thread] = f"{one_line(title)} ({thread})"

    def _name(self, thread: str) -> str:
        return self._names.get(thread, thread)


def _caption(head: str, text: str) -> str:
    """The bar before each line keeps a message from imitating the head of another."""
    lines = [line for line in text.splitlines() if line.strip()]
    shown = [one_line(line, _LINE_CHARS) for line in lines[:_LINES]]
    if (more := len(lines) - _LINES) > 0:
        shown.append(f"… and {counted(more, 'more line')}")
    return storable("\n│ ".join([f"{head}:", *shown]))


def _joined(captions: list[str]) -> str | None:
    text = ""
    for count, caption in enumerate(captions):
        if len(text) + len(caption) > _CHARS:
            return f"{text}… and {counted(len(captions) - count, 'more message')}"
        text += f"{caption}\n"
    return text.rstrip() or None

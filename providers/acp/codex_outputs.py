"""The outputs of Codex's commands that ACP cuts or leaves out, taken from its log."""

from collections.abc import Iterator
from typing import Any

from threadpost.providers.acp.output import Output
from threadpost.providers.acp.tool_calls import ToolCall, dig, text_in

# It replaces the output of any failed command that has words such as “permission denied”.
_DENIED = "Command denied by sandbox"


class WholeOutputs:
    """A command's end comes over ACP and in the log, in either order."""

    def __init__(self) -> None:
        self._expected: dict[str, ToolCall] = {}
        self._logged: dict[str, Output] = {}
        # The model's calls that have no answer yet, each with its command that was denied.
        self._unanswered: dict[str, str | None] = {}

    def forget(self) -> None:
        self._expected, self._logged = {}, {}

    def expect(self, call_id: str, call: ToolCall) -> bool:
        """Whether the call has ended with less than its whole output."""
        if lacks := call.finished and (call.output.is_streamed or str(call.output) == _DENIED):
            self._expected[call_id] = call
        return lacks

    def take_in(self, event: Any) -> None:
        call_id, item = str(dig(event, "call_id")), dig(event, "item")
        command, output = str(dig(item, "id")), dig(item, "aggregated_output")
        match dig(event, "type"):
            case "function_call" | "custom_tool_call":
                self._unanswered[call_id] = None
            case "function_call_output" | "custom_tool_call_output":
                if denied := self._unanswered.pop(call_id, None):
                    self._logged[denied] = Output(f"{_DENIED}\n{text_in(event.get('output'))}")
            case _ if dig(item, "type") == "McpToolCall":
                self._unanswered.clear()  # A script's answer may now hold another thread's text.
            case _ if output == _DENIED and self._unanswered:
                # A command has the id of its call, unless a script runs it.
                caller = command if command in self._unanswered else list(self._unanswered)[-1]
                self._unanswered[caller] = command
            case _ if isinstance(output, str):
                self._logged[command] = Output(output)

    def completed(self) -> Iterator[tuple[str, ToolCall]]:
        """The calls that now have their whole output."""
        for call_id in self._expected.keys() & self._logged.keys():
            call = self._expected.pop(call_id)
            call.output = self._logged.pop(call_id)
            yield call_id, call

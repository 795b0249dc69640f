"""Shows the operator all that they would consent to by granting a request."""

from pathlib import Path

from threadpost.providers.acp.diffs import unified
from threadpost.providers.acp.tool_calls import Edit, ToolCall, dig, items, listed

_FILE_BYTES = 4 * 1024 * 1024

# The arguments that a diff already shows, as the agents name them.
_TEXTS_OF_AN_EDIT = {
    *("content", "old_string", "new_string", "oldString", "newString"),
    *("diff", "files", "patchText"),
}


def describe(call: ToolCall, workspace: str) -> str:
    """Reads the files that the call would change, so it blocks."""
    kind, arguments, edits = call.fields.get("kind"), call.arguments, call.edits
    if edits:
        arguments = {name: arguments[name] for name in arguments if name not in _TEXTS_OF_AN_EDIT}
    if kind == "execute" and "command" not in arguments:
        arguments = {"command": call.title, **arguments}  # A summary may be shown in part.
    shown = [*arguments.values(), *(edit.path for edit in edits)]
    paths = (dig(location, "path") for location in items(call.fields.get("locations")))
    parts = [
        listed(arguments),
        *(f"path: {path}" for path in paths if path not in shown),
        *(text for text in call.texts if text not in shown),
        *(unified(*_in_its_file(edit, workspace)) for edit in edits),
    ]
    if kind in ("edit", "delete", "move") and not (edits or arguments):
        parts.append("The agent has not said what it would change.")
    return "\n".join(filter(None, parts)) or "The agent has said no more about this request."


def _in_its_file(edit: Edit, workspace: str) -> Edit:
    """Claude shows a file that it overwrites as a new one, and a part has no line numbers."""
    file = Path(workspace, edit.path)
    try:
        if not file.is_file():
            return edit
        with file.open("rb") as opened:
            content = opened.read(_FILE_BYTES + 1)
    except OSError, ValueError:
        return edit
    text = content.decode(errors="replace")
    if len(content) > _FILE_BYTES:
        return edit if edit.old else edit._replace(old="(all of the file, too large to show)\n")
    if not edit.old:
        return edit._replace(old=text)
    if text.count(edit.old) == 1:
        return Edit(edit.path, text, text.replace(edit.old, edit.new))
    return edit

"""Puts an agent's form (ACP's `elicitation/create`) to the operator, a question for each field."""

import json
from dataclasses import dataclass
from typing import Any

from threadpost.actors.provider import Listener
from threadpost.domain.views import Json
from threadpost.providers.acp.tool_calls import dig, items

_YES_OR_NO = {"Yes": True, "No": False}
_CODEX_MESSAGE = "Codex needs your input to continue."
_CODEX_OTHER = "None of the above"  # Any answer may be in the operator's own words.


@dataclass(frozen=True)
class FormField:
    text: str
    choices: dict[str, Any]  # From what the operator sees to what the agent gets.
    kind: object

    def value(self, answer: str) -> Any:
        if self.kind == "array":
            picks = [answer] if answer in self.choices else [it.strip() for it in answer.split(",")]
            known = all(pick in self.choices for pick in picks)
            return [self.choices[pick] for pick in picks] if known else [answer]
        if self.kind == "boolean":
            return answer.strip().capitalize() == "Yes"
        if self.kind in ("integer", "number") and answer not in self.choices:
            return json.loads(answer)
        return self.choices.get(answer, answer)


def questions_in(form: Any) -> dict[str, FormField]:
    fields = dig(form, "requestedSchema", "properties")
    fields = fields if isinstance(fields, dict) else {}
    # Claude and Codex follow each choice with a field for an answer in other words.
    companions = {f"{name}_{end}" for name in fields for end in ("custom", "note")}
    message = dig(form, "message")
    if message == _CODEX_MESSAGE or dig(form, "_meta", "codex", "delivery") == "async":
        message = None  # The fields say it all.
    questions = {}
    for name, field in fields.items():
        title, description = dig(field, "title"), dig(field, "description")
        if f"{name}_custom" in fields:  # Claude's title is only a label for a tab.
            questions[name] = _question([description or message], field)
        elif name not in companions:
            questions[name] = _question([message, title, description], field)
    return questions


async def fill_in(form: Any, listener: Listener) -> Json:
    if dig(form, "mode") not in ("form", None):
        return {"action": "decline"}
    content = {}
    questions = questions_in(form)
    if not questions:
        confirm = FormField(str(dig(form, "message")), _YES_OR_NO, "boolean")
        answer = await listener.question(confirm.text, list(confirm.choices))
        if answer is None or not confirm.value(answer):
            return {"action": "decline"}
    for name, question in questions.items():
        text = question.text
        while name not in content:
            if (answer := await listener.question(text, list(question.choices))) is None:
                return {"action": "decline"}
            try:
                content[name] = question.value(answer)
            except ValueError:
                text = f"{question.text}\nThe answer must be a number."
    return {"action": "accept", "content": content}


def _question(lines: list[object], field: Any) -> FormField:
    kind = dig(field, "type")
    schema = dig(field, "items") if kind == "array" else field
    choices = {str(value): value for value in items(dig(schema, "enum"))}
    for option in items(dig(schema, "oneOf") or dig(schema, "anyOf")):
        label = str(dig(option, "title") or dig(option, "const"))
        if label != _CODEX_OTHER:
            choices[label] = dig(option, "const")
            lines.append(dig(option, "description") and f"- {label}: {option['description']}")
    if kind == "array":
        lines.append("You may name several, with commas between them.")
    text = "\n".join(dict.fromkeys(str(line) for line in lines if line))
    return FormField(text, _YES_OR_NO if kind == "boolean" else choices, kind)

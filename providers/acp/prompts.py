"""Divides a turn's mail into prompts. Nearly always, there is one."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from threadpost.domain.envelope import FROM_HUB, Letter, prompt_text
from threadpost.domain.ids import OPERATOR

# Agents keep a prompt that their model never got. So once mail has been turned away, this line
# finds out whether the model is back, and the mail is not added to the conversation at every try.
PROBE = FROM_HUB + (
    "Your model could not be reached. Answer “Ready.” and do nothing else: your mail comes next."
)

_COMPACT = re.compile(r"\s*/compact(?:\s|$)")


class Prompt(NamedTuple):
    text: str
    compacts: str = ""  # The id of the message that asks for it.


def prompts_for(letters: list[Letter]) -> Iterator[Prompt]:
    # Compacting comes first, because a full context may be what the other mail waits on.
    yield from (Prompt(it.text.strip(), it.id) for it in letters if _compacts(it))
    others = [letter for letter in letters if not _compacts(letter)]
    if any(letter.copies for letter in others):
        yield Prompt(PROBE)
    # Whatever follows a command is its argument, which some agents expand or run.
    for _, group in groupby(others, lambda letter: may_be_command(letter) and letter.id):
        yield Prompt(prompt_text(group))


def may_be_command(letter: Letter) -> bool:
    return letter.sender == OPERATOR and letter.text.lstrip().startswith(("/", "$"))


def _compacts(letter: Letter) -> bool:
    return letter.sender == OPERATOR and bool(_COMPACT.match(letter.text))

"""The scripts that tie completion into a shell. They are click's, with spaces mended for bash."""

import os

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    add_completion_class,
    get_completion_class,
)

VARIABLE = "_THREADPOST_COMPLETE"


@add_completion_class
class _Bash(BashComplete):
    """zsh and fish quote what they insert, and bash does not."""

    source_template = BashComplete.source_template.replace("read type", "read -r type")

    def format_completion(self, item: CompletionItem[str]) -> str:
        typed = os.environ["COMP_WORDS"].split("\n")[int(os.environ["COMP_CWORD"]) :]
        line = super().format_completion(item)
        return line if typed and typed[0].startswith(("'", '"')) else line.replace(" ", r"\ ")


def script(shell: str, group: click.Command) -> str:
    completion = get_completion_class(shell)
    assert completion
    return completion(group, {}, "threadpost", VARIABLE).source()

"""Launchers: commands such as `docker run` and `ssh`, which run a program on a far side.

A launcher is given one word to run, `sh`, and that shell reads a script from its input. Words on a
command line would be split again by ssh but not by docker, and everyone could read their secrets.
"""

import asyncio
import difflib
import os
import re
import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from threadpost.domain.records import Place
from threadpost.providers.proxies import HUB_HOST

_PLACEHOLDERS = ("workspace", "workspace_name", "project", "thread", "port")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")

# What launchers need to find their own settings. bubblewrap passes on whatever it is given.
_LAUNCHERS_OWN = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|XDG_RUNTIME_DIR|XDG_(CONFIG|DATA)_HOME|DBUS_SESSION_BUS_ADDRESS"
    r"|SSH_AUTH_SOCK|KRB5CCNAME|KUBECONFIG|CONTAINER_(HOST|CONNECTION|SSHKEY)|CONTAINERS_CONF"
    r"|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY)"
)
_NAMED_VARIABLE = re.compile(r"(?<![\w/.-])[A-Za-z_]\w*(?![\w/.=-])")

_MARK = "THREADPOST_FAR_RUN"
_SAYS = "threadpost-far-side"

# One compound command, so that the shell has read all of it before the program's input begins.
# `cat` relays that input in order to see it close, which is the only sign of a stop that every
# launcher passes on. A cut link may give no sign, so a start first ends the thread's earlier runs.
_SCRIPT = """{{
say() {{ printf '\\n%s: %s\\n' {says} "$1"; }}
with_hub() {{ [ "$1" = '*' ] && echo '*' || echo "${{1:+$1,}}{hub_host}"; }}
sweep() {{
  for round in 1 2; do
    for file in $(grep -ls "{mark}=$1" /proc/[0-9]*/environ); do
      pid=${{file#/proc/}}
      kill -s KILL -- "-${{pid%/*}}" || kill -s KILL "${{pid%/*}}"
    done
  done 2>/dev/null
}}
cd {workspace} && [ -e {landmark} ] || {{ say no-folder; exit 1; }}
sweep {owner}/
exec 3<&0
{{
  {{ exec 2>/dev/null; cat <&3; exec >/dev/null; sleep 1; sweep {run}; kill -s KILL -- -$$; }} &
}} | (
  set -- "$NODE_OPTIONS"
  unset NODE_OPTIONS
  export {variables}
  [ -z "$1" ] || export NODE_OPTIONS="$1${{NODE_OPTIONS:+ $NODE_OPTIONS}}"
  set -- "${{NO_PROXY:-$no_proxy}}" "${{no_proxy:-$NO_PROXY}}"
  export NO_PROXY="$(with_hub "$1")" no_proxy="$(with_hub "$2")"
  command -v {program} >/dev/null || {{ say no-program; exit 1; }}
  say started
  exec {command} 3<&- {redirections}
)
status=$?
sweep {run}
exit $status
}}
"""


@dataclass(frozen=True)
class FarCommand:
    """A program to run in a workspace."""

    command: Sequence[str]
    place: Place
    thread: str
    variables: Mapping[str, str]
    converses: bool = True  # Otherwise it gets no input, and its errors join its output.


def misspelling(launcher: Sequence[str]) -> str | None:
    """Other words in braces are left alone, since they may be the launcher's own."""
    for name in _PLACEHOLDER.findall("\n".join(launcher)):
        meant = difflib.get_close_matches(name.lower(), _PLACEHOLDERS, n=1, cutoff=0.75)
        if meant and name not in _PLACEHOLDERS:
            return f"there is no `{{{name}}}`. Did you mean `{{{meant[0]}}}`?"
    return None


def arguments(launcher: Sequence[str], job: FarCommand, port: int) -> list[str]:
    """What follows the launcher's program."""
    workspace = job.place.workspace
    given = workspace, os.path.basename(workspace), job.place.project, job.thread, str(port)
    values = dict(zip(_PLACEHOLDERS, given, strict=True))
    filled = (_PLACEHOLDER.sub(lambda it: values.get(it[1], it[0]), word) for word in launcher[1:])
    return [*filled, "sh"]


def environment(launcher: Sequence[str], users: Mapping[str, str]) -> dict[str, str]:
    """The launcher's own variables, and those that it names, as in `docker run -e NAME`."""
    named = set(_NAMED_VARIABLE.findall("\n".join(launcher)))
    return {k: v for k, v in users.items() if k in named or _LAUNCHERS_OWN.fullmatch(k)}


def script(job: FarCommand) -> bytes:
    owner = job.thread if job.converses else f"setup-{job.thread}"
    run = f"{owner}/{secrets.token_hex(8)}"
    variables = {**job.variables, _MARK: run}
    program = _program(job.command[0])
    is_repository = os.path.exists(os.path.join(job.place.workspace, ".git"))
    text = _SCRIPT.format(
        says=_SAYS,
        mark=_MARK,
        hub_host=HUB_HOST,
        owner=shlex.quote(owner),
        run=shlex.quote(run),
        workspace=shlex.quote(job.place.workspace),
        # A share that is not mounted leaves an empty folder.
        landmark=".git" if is_repository else ".",
        variables=shlex.join(f"{name}={value}" for name, value in variables.items()),
        program=program,
        command=f"{program} {shlex.join(job.command[1:])}",
        redirections="" if job.converses else "</dev/null 2>&1",
    )
    return os.fsencode(text)


async def answer(output: asyncio.StreamReader) -> str | None:
    """What the script says: `started`, `no-folder` or `no-program`. None if it never ran."""
    try:
        await output.readuntil(f"\n{_SAYS}: ".encode())  # A login may print a greeting first.
        return (await output.readuntil(b"\n")).decode(errors="replace").strip()
    except asyncio.IncompleteReadError, asyncio.LimitOverrunError:
        return None


def _program(word: str) -> str:
    """`~` is the far side's home."""
    return f'"$HOME"/{shlex.quote(word[2:])}' if word.startswith("~/") else shlex.quote(word)

"""The operator's commands over HTTP. Each also takes `folder`, which names the caller's project."""

from typing import Any

from threadpost.hub.commands import command
from threadpost.hub.operator import Operator

ROUTES: dict[str, command[..., Any]] = {
    "new": Operator.new,
    "set": Operator.set,
    "show": Operator.show,
    "list_threads": Operator.list,
    "rows": Operator.rows,
    "titles": Operator.titles,
    "send": Operator.send,
    "read": Operator.read_page,
    "messages": Operator.messages_page,
    "conversation": Operator.conversation,
    "stuck_mail": Operator.stuck_mail,
    "pending": Operator.pending,
    "approve": Operator.approve,
    "deny": Operator.deny,
    "answer": Operator.answer,
    "wait": Operator.wait,
    "stop": Operator.stop,
    "stop_all": Operator.stop_all,
    "release": Operator.release,
    "release_all": Operator.release_all,
    "archive": Operator.archive,
    "restore": Operator.restore,
    "diff": Operator.diff,
    "clean": Operator.clean,
    "purgeable": Operator.purgeable,
    "purge": Operator.purge_many,
    "grant": Operator.grant,
    "grants": Operator.grants,
    "token": Operator.token,
}

RENAMED = {"id": "pending"}  # From the wire's name to the parameter's.

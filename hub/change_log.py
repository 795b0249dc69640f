"""What the log says of the hub's decisions."""

import logging

from threadpost.domain.decision import Change
from threadpost.domain.effects import SetTimer, StartAgent, StopAgent

log = logging.getLogger(__name__)


def log_change(change: Change) -> None:
    """A watcher. Mail and turns are in the journal, and would only drown the rest."""
    for effect in change.effects:
        match effect:
            case StartAgent():
                how = "resumes" if effect.conversation else "starts"
                log.info("%s: %s %s", effect.thread, effect.provider, how)
            case StopAgent():
                log.info("%s: its agent is stopped", effect.thread)
            case SetTimer(name="rest"):
                log.info("%s: the next try is in %.0f s", effect.thread, effect.seconds)
    for message, state in change.moved:
        if state == "failed":
            log.warning("%s: %s from %s failed", message.thread, message.id, message.sender)
    for pending in change.opened:
        why = change.threads[pending.thread].hold if pending.kind == "held" else pending.kind
        log.info("%s: %s waits for the operator (%s)", pending.thread, pending.id, why)
    for pending in change.closed:
        log.info("%s: %s is settled", pending.thread, pending.id)
    for thread in change.purged:
        log.info("%s: purged", thread)

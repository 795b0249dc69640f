"""`requestId`: the same call again gets the first result."""

import hashlib
import json
from typing import NamedTuple

from threadpost.domain.decision import Decision
from threadpost.domain.history import EarlierRequest
from threadpost.domain.records import Request
from threadpost.domain.refusals import Refused
from threadpost.domain.results import Result


class Key(NamedTuple):
    sender: str
    id: str
    fingerprint: str


def key(sender: str, request_id: str | None, *call: object) -> Key | None:
    """The journal keeps the fingerprint, so what goes into it may never change."""
    if request_id is None:
        return None
    return Key(sender, request_id, hashlib.sha256(json.dumps(call).encode()).hexdigest())


def first_result[R: Result](d: Decision, request: Key | None, kind: type[R]) -> R | None:
    if request is None or (earlier := d.recall(EarlierRequest(*request[:2]))) is None:
        return None
    if earlier.fingerprint != request.fingerprint:
        raise Refused(
            "request_conflict",
            "You used this requestId for a different call. Use a new one for each new call.",
        )
    result = kind.__new__(kind)
    result.update(json.loads(earlier.result))
    return result


def remember[R: Result](d: Decision, request: Key | None, result: R) -> R:
    if request:
        record = Request(*request, json.dumps(result))
        d.change.requests.append(record)
        d.recalled[EarlierRequest(*request[:2])] = record  # Its twin may wait for the same read.
    return result

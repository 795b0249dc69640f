"""`requestId`: the same call again gets the first result."""

import json
from typing import NamedTuple

from threadpost.domain.decision import Decision
from threadpost.domain.records import Request
from threadpost.domain.refusals import Refused
from threadpost.domain.views import Json


class Retry(NamedTuple):
    """A call's `requestId`, with what the journal holds under it."""

    id: str
    fingerprint: str
    earlier: Request | None


def first_result(retry: Retry | None) -> Json | None:
    if retry is None or retry.earlier is None:
        return None
    if retry.earlier.fingerprint != retry.fingerprint:
        raise Refused(
            "request_conflict",
            "You used this requestId for a different call. Use a new one for each new call.",
        )
    result: Json = json.loads(retry.earlier.result)
    return result


def remember(d: Decision, sender: str, retry: Retry | None, result: Json) -> Json:
    if retry:
        d.change.requests.append(Request(sender, retry.id, retry.fingerprint, json.dumps(result)))
    return result

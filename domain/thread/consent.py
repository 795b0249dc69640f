"""The operator's answers to what waits for them."""

import json
from dataclasses import dataclass

from threadpost.domain import results, views
from threadpost.domain.decision import Decision
from threadpost.domain.effects import Answer, LetGoOn, SetTimer, Verdict
from threadpost.domain.ids import OPERATOR
from threadpost.domain.messages import Attended, Call, thread_rule
from threadpost.domain.records import PendingRecord, ThreadRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.reports import Options
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, check_message, one_line
from threadpost.domain.thread import items, mail, notices, turns


@dataclass(slots=True)
class Decide(Call[results.Pending]):
    pending: str
    verdict: Verdict
    text: str | None = None  # The reason for a denial, or else the answer to a question.
    to_workspace: bool = False


@thread_rule
def decide(d: Decision, me: ThreadRecord, it: Decide) -> results.Pending:
    pending, approved = me.pending[it.pending], it.verdict != "deny"
    _check(me, pending, it)
    answered = views.pending(d.state, pending)
    answered.approved = approved
    because = f" The user's reason: {it.text}" if it.text else ""
    d.tell_supervisor(Attended(me.id, it.text or "" if approved else ""))
    if not (approved and pending.kind == "blocked"):  # That one stands until a try succeeds.
        d.close(pending)
    match pending.kind:
        case "permission":
            turns.set_permissions(d, me, "workspace" if it.to_workspace else me.permissions)
            if chosen := answer_permission(d, me, pending, it.verdict):
                answered.chosen = chosen
            if it.text:
                _reply(d, me, f"I denied your request {_quoted(pending)}: {it.text}")
        case "question":
            _answer_question(d, me, pending, it)
        case "proposal":
            _answer_proposal(d, me, approved, because)
        case "held" if approved:
            mail.release(d, me)
        case "held":
            me.hold = None
            mail.deny(d, me, [*me.mailbox.view("held")], f"the user declined it.{because}")
        case "blocked" if approved:
            if me.terminal and not me.mailbox.waking:
                me.blocked = None  # Only a prompt that the operator types can try it.
            mail.end_rest(d, me)
        case "blocked":
            turns.stop_agent(d, me)
            waiting = [*me.mailbox.view("delivered"), *me.mailbox.view("queued")]
            mail.deny(d, me, waiting, f"it was blocked, and the user gave the mail up.{because}")
            me.blocked = None
            mail.end_rest(d, me)
        case "failed" if approved:
            mail.try_again(d, me, "failed")
            mail.end_rest(d, me)
        case "failed":
            # They have been woken by its failure already, so only a reason is worth a turn.
            failed, why = [*me.mailbox.view("failed")], f"the user gave it up.{because}"
            mail.deny(d, me, failed, why, wake=bool(because))
        case "stalled" if approved:
            d.then(LetGoOn(me.id))
            d.then(SetTimer(me.id, "slot", d.limits.stall_seconds, items.NoSlot()))
        case "stalled":
            turns.stop(d, me)
            if it.text:
                _reply(d, me, f"I stopped your turn: {it.text}")
    return answered


def _check(me: ThreadRecord, pending: PendingRecord, it: Decide) -> None:
    if it.text is not None:
        check_message(it.text, OPERATOR_MESSAGE_CHARS)
    if it.verdict != "deny" and (pending.kind == "question") != (it.text is not None):
        how = "answer ID TEXT" if pending.kind == "question" else "approve ID"
        raise Refused("invalid", f"{pending.id} is of the kind {pending.kind}. Use `{how}`.")
    if it.to_workspace and (pending.kind != "permission" or me.permissions == "allow"):
        raise Refused("invalid", "Only a request for permission can move a thread to `workspace`.")
    if pending.kind == "permission" and it.verdict == "once" and not options(pending).once:
        raise Refused(
            "invalid", "Its agent offers no way to allow this just once. Use --always, or deny it."
        )


def options(pending: PendingRecord) -> Options:
    return Options(*json.loads(pending.offers))


def answer_permission(
    d: Decision, me: ThreadRecord, pending: PendingRecord, verdict: Verdict
) -> str | None:
    """Returns the agent's words for the option that was chosen."""
    once, always = options(pending)
    if verdict == "always" and not always:
        verdict = "once"
    chosen = {"once": once, "always": always, "deny": None}[verdict]
    how = {"once": "Allowed once", "always": f"Allowed with “{chosen}”", "deny": "Denied"}
    d.then(Answer(me.id, pending.request, verdict))
    d.write(me, "hub", f"{how[verdict]}: {pending.summary}")
    return chosen


def _answer_question(d: Decision, me: ThreadRecord, pending: PendingRecord, it: Decide) -> None:
    answer = None if it.verdict == "deny" else it.text
    if pending.request:
        d.then(Answer(me.id, pending.request, it.verdict, answer))
        d.write(me, "operator" if answer else "hub", answer or f"Declined: {pending.summary}")
    elif answer:
        # By itself, an answer such as a path could be taken for a `/` command.
        is_clear = answer[0].isalnum() and not items.questions(me)
        about = "" if is_clear else f"To your question {_quoted(pending)}: "
        _reply(d, me, about + answer)
    if not answer and (it.text or not pending.request):
        reason = f": {it.text}" if it.text else "."
        _reply(d, me, f"I will not answer your question {_quoted(pending)}{reason}")


def _answer_proposal(d: Decision, me: ThreadRecord, approved: bool, because: str) -> None:
    me.life = "active" if approved else "declined"
    d.touch(me)
    for message in list(me.mailbox.view("queued")):
        message.hops, message.notify = 0, message.notify and approved
        d.move(message, "queued" if approved else "denied")
    news = "was approved, and starts now." if approved else f"was declined by the user.{because}"
    notices.tell(d, me, me.created_by or "", "approved" if approved else "denied", news)


def _reply(d: Decision, me: ThreadRecord, text: str) -> None:
    mail.accept(d, me, mail.Deliver(OPERATOR, text))


def _quoted(pending: PendingRecord) -> str:
    """These are the agent's words, inside the operator's."""
    return json.dumps(one_line(pending.summary), ensure_ascii=False)

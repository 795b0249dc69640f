"""The hub's promises, checked while a simulation runs.

It compares three witnesses: what callers and agents see, what the hub says it has committed, and
what the journal really holds. It uses none of the hub's rules.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import count

from threadpost.domain.config import Limits
from threadpost.domain.decision import Change
from threadpost.domain.effects import Answer, CancelTurn, RunTurn, SetTimer
from threadpost.domain.envelope import Letter
from threadpost.domain.ids import HUB, NOT_THREADS, OPERATOR
from threadpost.domain.mailbox import MessageRecord, MessageState
from threadpost.domain.records import ThreadRecord
from threadpost.domain.state import State
from threadpost.domain.views import Json
from threadpost.persistence import columns, queries
from threadpost.testkit.errors import BrokenPromise
from threadpost.testkit.trace import Trace

ON_DISK = "accepted means on disk"
NOT_LOST = "nothing accepted is lost"
IN_ORDER = "mail is delivered in order"
REPEATS = "a repeat says so, and follows only an unconfirmed delivery"
WAKES = "waking mail gets a turn"
NOTICES = "a sender gets its notice"
SENDER = "the hub names the sender"
PROJECTS = "nothing crosses a project, and no transcript is read without a grant"
ONE_TURN = "a send cancels no work, and a thread has one turn at a time"
CONSENT = "only the operator consents"
LIMITS = "runaways stop, visibly"
ONCE = "a requestId acts once"
DENIED = "denied mail is never delivered"
ALONE = "mail fails only by its own fault"
WAITS = "a wait ends exactly once"
SHOWN = "what is stuck waits for the operator"

_UNDELIVERED = frozenset({"queued", "held"})
_FINAL = frozenset({"denied", "failed"})
_MESSAGE_ID = re.compile(r"msg_[a-z0-9]+")
_TOLD_ONCE = re.compile(r"`\) (ended its turn|has fetched|is blocked)")
_CUT_LIST = re.compile(r"`(thread_[a-z0-9]+)`.* and \d+ more")

_LAST_STORED = "SELECT coalesce(max(number), 0) FROM messages"
_DENIED = "SELECT id FROM mailbox CROSS JOIN messages USING (number) WHERE state = 'denied'"
_STATE = "SELECT state FROM mailbox WHERE number = ?"
_OPEN = (
    "SELECT id FROM mailbox CROSS JOIN messages USING (number)"
    " WHERE thread = ? AND sequence < ? AND state IN (?, ?)"
)
_CREATED = (
    "SELECT count(*) FROM threads"
    " WHERE project = ? AND created_by IS NOT NULL AND life IN ('active', 'proposed')"
)


@dataclass(slots=True)
class _Mail:
    message: MessageRecord  # The hub's own record, of which only the fixed fields may be read.
    accepted_tick: int
    state: MessageState = "done"
    delivered_tick: int = 0
    first_turn_tick: int = 0
    seen: bool = False  # An agent has got it since it was last queued.
    handled: bool = False  # That turn has ended, or the operator has cancelled it.
    shared_turn: bool = False
    may_be_late: bool = False
    wants_notice: bool = False
    notices: tuple[str, ...] = ()


class Promises:
    def __init__(
        self,
        journal: sqlite3.Connection,
        limits: Limits,
        trace: Trace,
        fail: Callable[[BaseException], None],
    ) -> None:
        self.operator_acts = False
        self._journal = journal
        self._query = journal.cursor().execute
        self._limits = limits
        self._name = trace.name
        self._threads = trace.threads
        self._fail = fail
        self._ticks = count(1)
        self._mail: dict[str, _Mail] = {}
        self._unfinished: dict[str, _Mail] = {}
        self._by_thread: dict[str, list[_Mail]] = defaultdict(list)
        self._undelivered: dict[str, int] = defaultdict(int)
        # Mail that follows directly on this sequence can have overtaken nothing.
        self._last_delivered: dict[str, int] = defaultdict(int)
        self._unattended: dict[str, int] = defaultdict(int)
        self._in_turn: dict[str, list[_Mail]] = {}
        self._cut_lists: set[tuple[str, str]] = set()
        self._grants: set[tuple[str, str]] = set()
        self._results: dict[tuple[str, str], Json] = {}
        self._waiting: set[str] = set()
        self._restores = 0
        self._last_number = 0
        self._last_stored = 0

    # What the hub says

    def committed(self, change: Change) -> None:
        for effect in change.effects:
            if type(effect) is SetTimer and effect.name == "wait":
                self._note_wait(effect)
        for message, state in change.moved:
            if (mail := self._mail.get(message.id)) is None:
                self._check_limits(message, state)
                if message.sender == HUB and message.text.startswith("Your wait is over"):
                    self._wait_ended(message.thread)
                mail = self._learn(message)
            if state in _FINAL or mail.state == "denied":
                self._check_move(mail, state)
            self._note_state(mail, state)
        for effect in change.effects:
            if type(effect) is RunTurn:
                for letter in effect.letters:
                    self._mail[letter.id].shared_turn = len(effect.letters) > 1
            elif type(effect) is CancelTurn:
                self._cancelled(effect.thread)
            elif type(effect) is Answer and effect.verdict != "deny":
                self._check_permitted(self._threads[effect.thread])
        for thread in change.purged:
            self._forget(thread)
        for reader, thread, granted in change.grants:
            if not self.operator_acts:
                self._broken(CONSENT, f"the grants of {self._name(reader)} changed.")
            if granted:
                self._grants.add((reader, thread))

    def after_crash(self) -> Change:
        """Start again from the journal. Returns what was committed but never announced."""
        state = queries.load_state(self._journal)
        if state.last_number < self._last_number:
            self._broken(ON_DISK, "a crash took mail that the hub had already acted on.")
        rows = self._query(f"{columns.MAIL} WHERE number > ?", (self._last_number,))
        missed = Change()
        missed.threads, missed.accepted = state.threads, [MessageRecord(*row) for row in rows]
        self._threads.update(state.threads)
        for message in missed.accepted:
            self._learn(message)
        self._in_turn.clear()
        self._last_delivered.clear()
        self._undelivered.clear()
        for mail in self._unfinished.values():
            mail.state, mail.shared_turn = "done", False
        for (denied,) in self._query(_DENIED):
            self._mail[denied].state = "denied"
        self._waiting = {thread.id for thread in state.threads.values() if thread.wait_until}
        for thread in state.threads.values():
            for message in thread.mailbox.open.values():
                self._note_state(self._mail[message.id], message.state)
                missed.moved.append((message, message.state))
        missed.opened += state.pending.values()
        return missed

    def operator_acted(self, command: str) -> None:
        self.operator_acts = False
        self._unattended.clear()
        self._restores += command == "restore"

    def _learn(self, message: MessageRecord) -> _Mail:
        mail = self._mail[message.id] = _Mail(message, next(self._ticks))
        self._unfinished[message.id] = mail
        self._last_number = message.number
        self._by_thread[message.thread].append(mail)
        if message.sender == HUB:
            for about in _MESSAGE_ID.findall(message.text):
                if about in self._mail and self._mail[about].message.sender == message.thread:
                    self._mail[about].notices += (message.text,)
            if cut := _CUT_LIST.search(message.text):
                self._cut_lists.add((message.thread, cut[1]))
        elif message.sender != OPERATOR:
            self._check_siblings(message.sender, message.thread)
        return mail

    def _forget(self, thread: str) -> None:
        if not self.operator_acts:
            self._broken(NOT_LOST, f"{self._name(thread)} was purged.")
        for mail in self._by_thread.pop(thread, ()):
            del self._mail[mail.message.id]
            self._unfinished.pop(mail.message.id, None)
        self._last_number = max((it.message.number for it in self._mail.values()), default=0)
        self._last_stored = 0

    def _note_state(self, mail: _Mail, state: MessageState) -> None:
        step = (state in _UNDELIVERED) - (mail.state in _UNDELIVERED)
        if step and mail.message.sender not in NOT_THREADS:
            self._undelivered[mail.message.thread] += step
        if state == "failed":
            mail.may_be_late = True
        elif state in _UNDELIVERED:
            mail.seen = mail.handled = False
        elif state == "delivered" and not mail.first_turn_tick:
            mail.first_turn_tick = next(self._ticks)
        mail.state = state

    def _check_move(self, mail: _Mail, state: MessageState) -> None:
        if mail.state == "denied" != state:
            self._broken(DENIED, f"{self._about(mail.message)} was denied, and is {state}.")
        elif state == "denied" and not self.operator_acts:
            self._broken(CONSENT, f"{self._about(mail.message)} was denied.")
        elif state == "failed" and mail.shared_turn:
            self._broken(ALONE, f"{self._about(mail.message)} failed in a turn that it shared.")

    def _note_wait(self, timer: SetTimer) -> None:
        if timer.seconds is not None:
            self._waiting.add(timer.thread)
        elif self._threads[timer.thread].life == "archived":
            self._waiting.discard(timer.thread)

    def _wait_ended(self, thread: str) -> None:
        if thread not in self._waiting:
            self._broken(WAITS, f"{self._name(thread)} was woken for a wait that had ended.")
        self._waiting.discard(thread)

    def _check_limits(self, message: MessageRecord, state: MessageState) -> None:
        to, limits = self._threads[message.thread], self._limits
        is_full = message.sender not in NOT_THREADS and self._undelivered[to.id] >= limits.mailbox
        if is_full and not (message.wake and self._sleeps(to.id)):
            self._broken(LIMITS, f"{self._about(message)} was accepted past limits.mailbox.")
        if message.sequence == 1 and message.sender == to.created_by and not self.operator_acts:
            self._check_working(to)
        wakes = message.wake and state == "queued" and to.life == "active" and not to.pulls
        if wakes and not self.operator_acts:
            self._unattended[to.project] += 1
            if 0 < limits.unattended_messages < self._unattended[to.project]:
                self._broken(LIMITS, f"{self._about(message)} passed limits.unattended_messages.")

    def _sleeps(self, thread: str) -> bool:
        return not any(self._wakes(it) for it in self._by_thread[thread] if it.state == "queued")

    def _wakes(self, mail: _Mail) -> bool:
        return mail.message.wake and mail.message.thread not in self._waiting

    def _check_working(self, created: ThreadRecord) -> None:
        with_work = {
            self._threads[mail.message.thread]
            for mail in self._unfinished.values()
            if mail.state == "delivered" or (mail.state == "queued" and self._wakes(mail))
        }
        busy = sum(
            it.project == created.project and it.life in ("active", "proposed") and not it.pulls
            for it in with_work
        )
        if busy >= self._limits.working:
            self._broken(LIMITS, f"{created.name} was created past limits.working.")

    def _check_permitted(self, thread: ThreadRecord) -> None:
        if not (self.operator_acts or thread.permissions == "allow"):
            self._broken(CONSENT, f"{thread.name} was given a permission.")

    def _cancelled(self, thread: str) -> None:
        if not self.operator_acts:
            self._broken(ONE_TURN, f"the turn of {self._name(thread)} was cancelled.")
        for mail in self._open(thread, len(self._by_thread[thread]) + 1, "delivered", "delivered"):
            mail.handled = True

    # What callers see

    def answered(self, caller: str, tool: str, given: Json, result: Json) -> None:
        if request_id := given.get("requestId"):
            if first := self._results.get((caller, request_id)):
                if first != result:
                    self._broken(ONCE, f"{self._name(caller)} got two results for “{request_id}”.")
                return
            self._results[caller, request_id] = result
        if tool == "thread_send" and result["threadId"] != OPERATOR:
            self._check_sent(
                caller, given, self._mail.get(result["messageId"]), given.get("notify")
            )
        elif tool == "thread_create":
            task = next(iter(self._by_thread[result["threadId"]]), None)
            self._check_sent(caller, given, task, given.get("notify") is not False)
            self._check_created(caller)
        elif tool == "thread_list":
            for row in result["threads"]:
                self._check_siblings(caller, row["threadId"])
        elif tool == "thread_read":
            if not any(by == caller and of in given["threadId"].lower() for by, of in self._grants):
                self._broken(PROJECTS, f"{self._name(caller)} read {given['threadId']}.")
        elif tool == "thread_inbox":
            for it in result["messages"]:
                head = it["text"].partition("\n\n")[0]
                mail = self._mail[it["messageId"]]
                self._handed_over(mail, it["from"], "> Redelivered" in head)
                mail.handled = True

    def _check_sent(self, caller: str, given: Json, mail: _Mail | None, notify: object) -> None:
        if not (mail and self._is_stored(mail.message)):
            self._broken(ON_DISK, f"{self._name(caller)} got a receipt for unstored mail.")
        elif mail.message.sender != caller or mail.message.text != given["message"]:
            self._broken(SENDER, f"{self._name(caller)} sent {self._about(mail.message)}.")
        else:
            mail.wants_notice = bool(notify)

    def _check_created(self, caller: str) -> None:
        (created,) = self._query(_CREATED, (self._threads[caller].project,)).fetchone()
        if created > self._limits.created + self._restores:
            self._broken(LIMITS, f"agents have created {created} threads, past limits.created.")

    def _check_siblings(self, one: str, other: str) -> None:
        if self._threads[one].project != self._threads[other].project:
            self._broken(PROJECTS, f"{self._name(one)} reached {self._name(other)}.")

    # What agents see

    def agents_running(self, processes: int) -> None:
        if processes > self._limits.agents:
            self._broken(LIMITS, f"{processes} agents run, past limits.agents.")

    def turn_began(self, thread: str) -> None:
        if thread in self._in_turn:
            self._broken(ONE_TURN, f"{self._name(thread)} got a second turn.")
        if self._threads[thread].life in ("proposed", "declined"):
            self._broken(CONSENT, f"{self._name(thread)} runs, and was never approved.")
        self._in_turn[thread] = []

    def delivered(self, thread: str, letter: Letter) -> None:
        mail = self._mail.get(letter.id)
        row = mail and self._query(_STATE, (mail.message.number,)).fetchone()
        if mail is None or row != ("delivered",):
            done = mail and not row and self._is_stored(mail.message)
            where = "done" if done else row[0] if row else "absent"
            what = f"{self._name(thread)} got “{letter.text[:60]}”; in the journal it is {where}."
            self._broken(REPEATS if done else ON_DISK, what)
            return
        if thread != mail.message.thread or letter.text != mail.message.text:
            self._broken(NOT_LOST, f"{self._about(mail.message)} was changed on its way.")
        self._check_order(mail, self._in_turn[thread])
        self._handed_over(mail, letter.sender, letter.redelivered)
        self._in_turn[thread].append(mail)

    def turn_ended(self, thread: str, *, confirmed: bool) -> None:
        for mail in self._in_turn.pop(thread, ()):
            mail.handled |= confirmed
        if not confirmed:
            self._last_delivered.pop(thread, None)

    def _handed_over(self, mail: _Mail, sender: str, redelivered: bool) -> None:
        if sender != mail.message.sender:
            self._broken(SENDER, f"{self._about(mail.message)} came as from {self._name(sender)}.")
        if mail.delivered_tick and not redelivered:
            self._broken(REPEATS, f"{self._about(mail.message)} came again, unmarked.")
        mail.delivered_tick, mail.seen = next(self._ticks), True

    def _check_order(self, mail: _Mail, same_turn: list[_Mail]) -> None:
        thread, sequence = mail.message.thread, mail.message.sequence
        if same_turn and same_turn[-1].message.sequence > sequence and not mail.may_be_late:
            self._broken(IN_ORDER, f"{self._about(mail.message)} came after later mail.")
        if mail.delivered_tick or sequence != self._last_delivered[thread] + 1:
            for earlier in self._open(thread, sequence, "queued", "held"):
                if not earlier.may_be_late:
                    overtaken = self._about(earlier.message)
                    self._broken(IN_ORDER, f"{self._about(mail.message)} overtook {overtaken}.")
        self._last_delivered[thread] = sequence

    # What must be true once nothing is left to do

    def settled(self, in_slots: Collection[str]) -> None:
        state = queries.load_state(self._journal)
        no_slot = sum(thread in self._in_turn for thread in in_slots) >= self._limits.agents
        for thread in state.threads.values():
            if not (thread.pulls or thread.id in self._in_turn):
                self._check_at_rest(thread, no_slot)
        for waiter in self._waiting:
            self._broken(WAITS, f"the wait of {self._name(waiter)} has not ended.")
        for mail in list(self._unfinished.values()):
            self._check_outcome(mail, state)

    def _check_at_rest(self, thread: ThreadRecord, no_slot: bool) -> None:
        if thread.phase not in ("off", "ready") or thread.mailbox.count("delivered"):
            self._broken(WAKES, f"{thread.name} is stuck: it has work, and no agent is at it.")
        if thread.life != "active":
            return
        if thread.mailbox.waking and not (no_slot and thread.phase == "off"):
            waiting = next(it for it in thread.mailbox.view("queued") if it.wake)
            self._broken(WAKES, f"{self._about(waiting)} is queued, and nothing will start it.")
        stuck = {kind: thread.mailbox.count(kind) for kind in ("held", "failed")}
        shown = {pending.kind for pending in thread.pending.values()}
        for kind, is_stuck in (
            *stuck.items(),
            ("blocked", thread.blocked and thread.mailbox.waking),
        ):
            if is_stuck and kind not in shown:
                self._broken(SHOWN, f"{thread.name} has {kind} mail, and no item says so.")

    def _check_outcome(self, mail: _Mail, state: State) -> None:
        message = mail.message
        to = state.threads[message.thread]
        stored = to.mailbox.open.get(message.sequence)
        if stored is None:
            del self._unfinished[message.id]
            if mail.state != "denied" and not (mail.seen and mail.handled):
                self._broken(NOT_LOST, f"{self._about(message)} is gone, and no turn finished it.")
        if stored or mail.state == "denied" or mail.wants_notice or mail.notices:
            self._check_notices(mail, stored, state)

    def _check_notices(self, mail: _Mail, stored: MessageRecord | None, state: State) -> None:
        message = mail.message
        to = state.threads[message.thread]
        if message.sender not in state.threads or to.life in ("proposed", "declined"):
            return
        told = mail.notices or (message.sender, to.id) in self._cut_lists
        is_left = to.life == "archived" and stored and message.wake and message.sender != HUB
        if (mail.state in ("failed", "denied") or is_left) and not told:
            self._broken(NOTICES, f"{self._about(message)} is not handled, and no notice came.")
        is_over = stored is None or stored.state == ("delivered" if to.pulls else "done")
        # It waits for the turn that takes an answer, and that turn may wait for a slot.
        asks = any(item.kind == "question" for item in to.pending.values())
        goes_on = asks or to.id in self._in_turn or not (to.pulls or self._sleeps(to.id))
        due = (is_over and not (stored and goes_on)) or to.life == "archived"
        if mail.wants_notice and due and not (told or self._was_answered(mail)):
            self._broken(NOTICES, f"no notice came for {self._about(message)}.")
        kinds = [found[1] for found in map(_TOLD_ONCE.search, mail.notices) if found]
        if len(set(kinds)) < len(kinds):
            self._broken(NOTICES, f"the same notice came twice for {self._about(message)}.")

    def _was_answered(self, mail: _Mail) -> bool:
        """Whether waking mail from the recipient can have stood in for the notice."""
        return any(
            other.message.wake
            and other.message.sender == mail.message.thread
            and 0 < mail.first_turn_tick < other.accepted_tick
            for other in self._by_thread[mail.message.sender]
        )

    def _open(self, thread: str, before_sequence: int, *states: MessageState) -> list[_Mail]:
        rows = self._query(_OPEN, (thread, before_sequence, *states))
        return [self._mail[message_id] for (message_id,) in rows if message_id in self._mail]

    def _is_stored(self, message: MessageRecord) -> bool:
        if message.number > self._last_stored:  # So a commit costs one query, not one a message.
            (self._last_stored,) = self._query(_LAST_STORED).fetchone()
        return message.number <= self._last_stored

    def _about(self, message: MessageRecord) -> str:
        route = f"{self._name(message.sender)} → {self._name(message.thread)}"
        return f"“{message.text[:60]}” ({route})"

    def _broken(self, promise: str, what: str) -> None:
        self._fail(BrokenPromise(promise, what))

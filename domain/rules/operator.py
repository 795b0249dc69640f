"""What the operator may do."""

from threadpost.domain import views
from threadpost.domain.decision import Decision
from threadpost.domain.effects import Answer, Verdict
from threadpost.domain.ids import OPERATOR, mentions, normal_id
from threadpost.domain.records import EXTERNAL, Pending, Permissions, Thread
from threadpost.domain.refusals import Refused
from threadpost.domain.rules import creation, lookup, mail, tools, turns
from threadpost.domain.rules.creation import Site, Wish
from threadpost.domain.rules.lookup import Ref
from threadpost.domain.text import OPERATOR_MESSAGE_CHARS, one_line
from threadpost.domain.views import Json


def new(
    d: Decision, site: Site, text: str | None, wish: Wish, permissions: Permissions | None
) -> str:
    provider = wish.provider or d.setting.catalog.default()
    if provider != EXTERNAL:
        d.setting.catalog.check(provider)
    if text is not None:
        mail.check_text(text, OPERATOR_MESSAGE_CHARS)
    permissions = permissions or d.setting.config.default_permissions
    thread = creation.add_thread(d, site, wish.title, provider, wish.model, permissions)
    if text is not None:
        _speak(d, thread, text)
    return thread.id


def change(
    d: Decision,
    ref: Ref,
    title: str | None,
    model: str | None,
    permissions: Permissions | None,
    headless: bool = False,
) -> str:
    thread = lookup.active(d, ref)
    if title is not None and not one_line(title):
        raise Refused("invalid", "The title is empty. Give it a word or two.")
    if headless:
        _take_from_terminal(d, thread)
    if title is not None:
        thread.title = one_line(title)
    if model is not None:
        thread.model, thread.resting = model or None, False
        if not model and thread.phase == "ready":
            turns.stop_agent(d, thread)  # ACP cannot unset a model, but a new run sets none.
    if permissions is not None:
        thread.permissions = permissions
    if permissions == "allow":
        for pending in [p for p in thread.pending.values() if p.kind == "permission"]:
            _answer_permission(d, thread, pending, "once")
    d.touch(thread)
    return thread.id


def _take_from_terminal(d: Decision, thread: Thread) -> None:
    if thread.provider == EXTERNAL:
        raise Refused("invalid", f"{thread.id} is external, so the hub has no agent to run for it.")
    if thread.terminal_process:
        raise Refused("busy", f"The terminal of {thread.id} is open. Quit its agent first.")
    d.setting.catalog.check(thread.provider)
    thread.terminal = None


def is_id(d: Decision, name: str) -> bool:
    return normal_id(name) in d.state.threads


def find(d: Decision, ref: Ref) -> str:
    return lookup.named(d, ref).id


def rows(d: Decision, thread_ids: list[str]) -> list[Json]:
    """The rows of those that the operator can see as threads."""
    found = (d.state.threads.get(thread_id) for thread_id in thread_ids)
    return [views.operator_row(d.state, t) for t in found if t and t.life in ("active", "archived")]


def list_threads(d: Decision, project_id: str | None, archived: bool) -> list[Json]:
    projects = [p for p in d.state.projects.values() if project_id in (None, p.id)]
    threads = [
        thread
        for project in projects
        for thread in (project.inactive if archived else project.active).values()
        if thread.life in ("active", "archived")
    ]
    threads.sort(key=lambda thread: -thread.rank)
    return [views.operator_row(d.state, thread) for thread in threads]


def titles(d: Decision, thread_ids: list[str]) -> dict[str, str]:
    return {t.id: t.name for t in map(d.state.threads.get, thread_ids) if t}


def send(d: Decision, ref: Ref, text: str) -> Json:
    thread = lookup.active(d, ref)
    mail.check_text(text, OPERATOR_MESSAGE_CHARS)
    return _speak(d, thread, text)


def take_part(d: Decision, thread: Thread, text: str) -> list[str]:
    """The operator says this to a thread. Returns the threads that it may now read."""
    mail.release(d, thread, "held")
    siblings = d.state.projects[thread.project].active
    granted = [it for it in dict.fromkeys(mentions(text)) if it in siblings and it != thread.id]
    for thread_id in granted:
        d.grant(thread, siblings[thread_id], True)
    return granted


def _speak(d: Decision, thread: Thread, text: str) -> Json:
    granted = take_part(d, thread, text)
    receipt = views.receipt(mail.post(d, thread, OPERATOR, text))
    return receipt | {"granted": granted} if granted else receipt


def list_pending(d: Decision) -> list[Json]:
    return [views.pending(d.state, pending) for pending in d.state.pending.values()]


def answer(d: Decision, pending_id: str, verdict: Verdict) -> Json:
    pending = d.state.pending.get(normal_id(pending_id))
    if pending is None:
        raise Refused(
            "missing",
            f"Nothing waits under the id “{one_line(pending_id)}”. See `threadpost pending`.",
        )
    thread = d.state.threads[pending.thread]
    mail.attended(d, thread)
    if pending.kind == "permission":
        _answer_permission(d, thread, pending, verdict)
    elif pending.kind == "proposal":
        creation.answer_proposal(d, thread, approved=verdict != "deny")
    elif verdict == "deny":
        mail.lift_hold(d, thread)
        mail.fail(d, thread, list(thread.mailbox.view("held")), "the operator declined it.")
        if not (thread.pulls or thread.mailbox.waking):
            thread.blocked = None  # No mail is left to try with, so nothing would ever clear it.
    else:
        mail.release(d, thread, "held")
    return views.pending(d.state, pending) | {"approved": verdict != "deny"}


def _answer_permission(d: Decision, thread: Thread, pending: Pending, verdict: Verdict) -> None:
    d.close(pending)
    d.then(Answer(thread.id, pending.question, verdict))
    verb = "denied" if verdict == "deny" else "allowed"
    d.write(thread, "hub", f"The operator {verb}: {pending.summary}")


def _chosen(d: Decision, ref: Ref | None) -> list[Thread]:
    if ref:
        return [lookup.active(d, ref)]
    return [thread for thread in d.state.threads.values() if thread.life == "active"]


def stop(d: Decision, ref: Ref | None) -> list[str]:
    """Stop one thread, or with no `ref` all."""
    threads = _chosen(d, ref)
    for thread in threads:
        if thread.hold != "stop":
            mail.hold(d, thread, "stop")
        for message in list(thread.mailbox.view("queued")):
            d.move(message, "held")
        turns.cancel_turn(d, thread)
    return [thread.id for thread in threads]


def release(d: Decision, ref: Ref | None) -> list[str]:
    """Release one thread, or with no `ref` all that have something to release."""
    released = []
    for thread in _chosen(d, ref):
        mail.attended(d, thread)
        if ref or thread.hold or thread.resting or thread.mailbox.count("failed"):
            mail.release(d, thread, "held", "failed")
            released.append(thread.id)
    return released


def archive(d: Decision, ref: Ref) -> str:
    thread = lookup.named(d, ref)
    if thread.life == "archived":
        raise Refused("archived", f"{thread.id} is already archived.")
    tools.put_away(d, thread)
    return thread.id


def restore(d: Decision, ref: Ref) -> str:
    thread = lookup.named(d, ref, prefer_archived=True)
    if thread.life != "archived":
        raise Refused("invalid", f"{thread.id} is not archived. See `threadpost list --archived`.")
    thread.life, thread.resting = "active", False
    d.touch(thread)
    if thread.hold:
        mail.hold(d, thread, thread.hold)
    return thread.id


def grant(d: Decision, reader_ref: Ref, ref: Ref, granted: bool) -> Json:
    look_up = lookup.active if granted else lookup.named
    reader, thread = look_up(d, reader_ref), look_up(d, ref)
    if reader is thread:
        raise Refused("self", "A thread needs no grant for its own conversation.")
    if reader.project != thread.project:
        raise Refused("other_project", "Those threads are in different projects.")
    d.grant(reader, thread, granted)
    return {"reader": reader.id, "threadId": thread.id, "granted": granted}


def token(d: Decision, ref: Ref) -> str:
    thread = lookup.active(d, ref)
    if thread.provider != EXTERNAL:
        raise Refused(
            "invalid",
            f"{thread.id} runs {thread.provider}, which gets its token from the hub."
            " For a client of your own, run `threadpost new --provider external`.",
        )
    return d.new_token(thread)

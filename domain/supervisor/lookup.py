"""Finding the thread that a caller names, within what that caller may reach."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from threadpost.domain.ids import normal_id
from threadpost.domain.records import PendingRecord, ThreadRecord
from threadpost.domain.refusals import Refused
from threadpost.domain.state import State
from threadpost.domain.text import TITLE_CHARS, one_line

_IDS_SHOWN = 10
_PREFIX_CHARS = 3

WantedLife = Literal["active", "any", "archived"]  # "archived" is only a preference among titles.


class ThreadName(NamedTuple):
    """How the operator names a thread: by its id, or by its title within a project."""

    text: str
    project: str | None = None
    life: WantedLife = "any"


def caller(state: State, thread_id: str) -> ThreadRecord:
    thread = state.threads.get(thread_id)
    if thread is None or thread.life != "active":
        raise Refused("archived", "This thread is archived. Only the user can restore it.")
    return thread


def sibling(state: State, me: ThreadRecord, typed: str) -> ThreadRecord:
    thread = state.threads.get(typed) or state.threads.get(normal_id(typed))
    if thread is me:
        raise Refused("self", "That is your own id. Call thread_list for your siblings' ids.")
    if thread is None or (thread.life in ("proposed", "declined") and thread.project != me.project):
        raise Refused("missing", _not_an_id(state, me, typed))
    if thread.life in ("proposed", "declined"):
        raise Refused("missing", _not_approved(thread))
    if thread.project != me.project:
        raise Refused(
            "other_project",
            "That thread belongs to another project. Call thread_list for those you can reach.",
        )
    if thread.life == "archived":
        raise Refused(
            "archived", f"{thread.id} is archived. Ask the user to restore it, or use another."
        )
    return thread


def named(state: State, name: ThreadName) -> ThreadRecord:
    """The operator's way to a thread."""
    thread = _named(state, name)
    if name.life == "active" and thread.life == "archived":
        raise Refused(
            "archived", f"{thread.id} is archived. Run `threadpost restore {thread.id}` first."
        )
    return thread


def _named(state: State, name: ThreadName) -> ThreadRecord:
    if thread := state.threads.get(normal_id(name.text)):
        if thread.life in ("proposed", "declined"):
            raise Refused("missing", _not_approved(thread))
        return thread
    if project := state.projects.get(name.project or ""):
        archived = [t for t in project.inactive.values() if t.life == "archived"]
        groups: list[Iterable[ThreadRecord]] = [project.active.values(), archived]
        for group in reversed(groups) if name.life == "archived" else groups:
            found = _titled(group, name.text)
            if len(found) == 1:
                return found[0]
            if found:
                raise Refused(
                    "invalid",
                    f"{len(found)} threads are titled “{found[0].name}”."
                    f" Name one by its id: {_ids(found)}.",
                )
    # Without its first word, the start of an id could be a mistyped title of another project.
    anywhere = normal_id(name.text).startswith("thread_")
    near = (t.id for t in state.threads.values() if anywhere or t.project == name.project)
    if started := _starting_with("thread_", name.text, near):
        return _named(state, ThreadName(started))
    raise Refused(
        "missing",
        f"No thread in this project has the id or title “{one_line(name.text)}”."
        " See `threadpost list`.",
    )


def item(state: State, typed: str) -> PendingRecord:
    exact = state.pending.get(normal_id(typed))
    if found := exact or state.pending.get(_starting_with("ask_", typed, state.pending) or ""):
        return found
    detail = f"Nothing waits under the id “{one_line(typed)}”. See `threadpost pending`."
    raise Refused("missing", detail)


def _starting_with(kind: str, typed: str, ids: Iterable[str]) -> str | None:
    start = kind + normal_id(typed).removeprefix(kind)
    found = (
        [it for it in ids if it.startswith(start)]
        if len(start) >= len(kind) + _PREFIX_CHARS
        else []
    )
    if len(found) > 1:
        shown = ", ".join(found[:_IDS_SHOWN])
        raise Refused("invalid", f"{len(found)} ids start with {start}. Name one: {shown}.")
    return found[0] if found else None


def _titled(threads: Iterable[ThreadRecord], typed: str) -> list[ThreadRecord]:
    title = one_line(typed, TITLE_CHARS)
    folded = title.casefold()
    alike = [thread for thread in threads if thread.name.casefold() == folded]
    return [thread for thread in alike if thread.name == title] or alike


def _ids(threads: list[ThreadRecord]) -> str:
    return ", ".join(thread.id for thread in threads[:_IDS_SHOWN])


def _not_an_id(state: State, me: ThreadRecord, typed: str) -> str:
    siblings = (t for t in state.projects[me.project].active.values() if t is not me)
    if found := _titled(siblings, typed.strip().strip("`#")):
        return f"That is a title, not an id. Siblings with that title: {_ids(found)}."
    return "No thread has that id. Call thread_list for your siblings' ids."


def _not_approved(thread: ThreadRecord) -> str:
    if thread.life == "declined":
        return f"The user declined the proposal of {thread.id}, so it was never started."
    return f"{thread.id} is only proposed. It exists once it is approved."

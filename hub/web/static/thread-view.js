// One thread: its transcript, what it waits for and the composer, or else its changes.

import { archive, release, restore, stop } from "./actions.js";
import { call } from "./api.js";
import { dock } from "./cards.js";
import { changes } from "./changes.js";
import { composer } from "./composer.js";
import { button, empty, status, tabs, viewHeader } from "./controls.js";
import { fill, h, slot } from "./dom.js";
import { agentFact, branchFact, permissionsFact, usageFacts, why } from "./facts.js";
import { hubWords } from "./format.js";
import { markRead } from "./last-words.js";
import { name, nameLink } from "./names.js";
import { concerned } from "./needs.js";
import { apply, store, subscribe } from "./store.js";
import { openSettings } from "./thread-settings.js";
import { transcript } from "./transcript.js";

const TABS = { thread: "Transcript", changes: "Changes" };

export const threadView = withHeader(talk);
export const changesView = withHeader(changes);

/** `body(row, signal, options)` gives the parts below the header, once the row is known. */
function withHeader(body) {
  return (threadId, signal, options) => {
    const [element, top] = [h("div.view"), h("div")];
    const showHeader = slot(top, header);

    function draw() {
      const row = store.threads.get(threadId);
      if (!row) return;
      if (!top.parentNode) {
        const hasChanges = row.workspaceKind === "worktree";
        fill(element, top, hasChanges && tabs(TABS, threadId), body(row, signal, options));
      }
      // The header does not show these two, which change all the time.
      showHeader({ ...row, updatedAt: null, queued: null, held: isHeld(threadId) });
    }

    /** An archived thread is in the store only once it is asked for. */
    async function find() {
      if (store.threads.has(threadId)) return;
      try {
        const row = await call("show", { thread: threadId });
        if (row.threadId !== threadId) throw new Error("Check the address, or pick a thread.");
        apply({ threads: [row] });
      } catch (error) {
        const isUnknown = ["offline", "unavailable"].includes(error.reason);
        if (isUnknown && top.parentNode) return;
        const heading = isUnknown ? "This thread cannot be shown" : "No such thread";
        const words = h("p", hubWords(error.message));
        fill(element, viewHeader(threadId), empty("alert", heading, words));
      }
    }

    subscribe(({ whole }) => {
      if (whole) find();
      draw();
    }, signal);
    find();
    draw();
    return element;
  };
}

function isHeld(threadId) {
  return store.pending.some((item) => item.threadId === threadId && item.kind === "held");
}

function header(row) {
  const { threadId, createdBy } = row;
  const details = [
    status(row.status),
    permissionsFact(row),
    agentFact(row),
    branchFact(row),
    createdBy && h("span.fact.minor", "created by", nameLink(createdBy)),
    usageFacts(row),
    !row.branch?.endsWith(threadId) && h("code.fact.minor", threadId),
  ];
  const actions = row.status !== "archived" && [
    !row.held && stop(threadId, "quiet"),
    (row.held || row.failed) && release(threadId, "quiet"),
    archive(threadId, "quiet"),
    button("Settings", () => openSettings(threadId), { look: "quiet", symbol: "settings" }),
  ];
  return viewHeader(name(threadId), details, actions);
}

function talk(first, signal, { at }) {
  const { threadId } = first;
  const [activity, archived] = [h("div.column"), h("div")];
  const history = transcript(first, at, activity, signal);
  const writing = composer(first, history.toEnd, signal);
  const showActivity = slot(activity, (row) =>
    h("p.activity", row.status === "working" && status("working"), h("span", why(row))),
  );
  const showArchived = slot(archived, () =>
    h("div.archived-note", h("p", "This thread is archived."), restore(threadId, "primary")),
  );

  function draw() {
    if (!document.hidden) markRead(threadId);
    if (!store.threads.has(threadId)) return;
    const { status, reason, waitsFor, queued } = store.threads.get(threadId);
    // Where it waits for the operator or is blocked, its card gives the reason.
    const hasCard = ["waiting", "blocked"].includes(status);
    const isActive = !hasCard && (status === "working" || reason || waitsFor);
    showActivity(isActive && { status, reason, waitsFor });
    showArchived(status === "archived");
    writing.element.hidden = status === "archived";
    writing.showHeld(isHeld(threadId) && queued);
  }

  subscribe(draw, signal);
  document.addEventListener("visibilitychange", draw, { signal });
  draw();
  const cards = dock((item) => concerned(item) === threadId, signal);
  return [history.element, h("div.bottom.column", cards, archived, writing.element)];
}

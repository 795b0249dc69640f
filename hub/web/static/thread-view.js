// One thread: its transcript, what it waits for, and the composer.

import { archive, release, restore, stop } from "./actions.js";
import { call } from "./api.js";
import { dock } from "./cards.js";
import { composer } from "./composer.js";
import { button, empty, status, viewHeader } from "./controls.js";
import { fill, h, keyedList, slot } from "./dom.js";
import { entry } from "./entries.js";
import { agentFact, branchFact } from "./facts.js";
import { hubWords } from "./format.js";
import { name, nameLink } from "./names.js";
import { apply, store, subscribe } from "./store.js";
import { openSettings } from "./thread-settings.js";
import { timeline } from "./timeline.js";

export function threadView(threadId, signal) {
  const element = h("div.view");
  let update;

  function draw() {
    const row = store.threads.get(threadId);
    if (!row) return;
    update ??= build(element, row, signal);
    update(row);
  }

  /** An archived thread is in the store only once it is asked for. */
  async function find() {
    if (store.threads.has(threadId)) return;
    try {
      const row = await call("show", { thread: threadId });
      if (row.threadId !== threadId) throw new Error("Check the address, or pick a thread.");
      apply({ threads: [row] });
    } catch (error) {
      const why = empty("alert", "No such thread", h("p", hubWords(error.message)));
      if (!update || error.reason === "missing") fill(element, viewHeader(threadId), why);
    }
  }

  subscribe(({ whole }) => {
    if (whole) find();
    draw();
  }, signal);
  find();
  draw();
  return element;
}

function build(element, first, signal) {
  const { threadId } = first;
  const [top, activity, archived] = [h("div"), h("div.column"), h("div")];
  const history = transcript(first, activity, signal);
  const writing = composer(first, history.toEnd, signal);
  const concerns = (item) => item.threadId === threadId || item.proposedBy === threadId;
  const bottom = h("div.bottom.column", dock(concerns, signal), archived, writing.element);
  fill(element, top, history.element, bottom);

  const showHeader = slot(top, header);
  const showActivity = slot(activity, ({ working, reason }) =>
    h("p.activity", working && status("working"), reason && h("span", hubWords(reason))),
  );
  const showArchived = slot(archived, () =>
    h("div.archived-note", h("p", "This thread is archived."), restore(threadId, "primary")),
  );
  // The header does not show these two, which change all the time.
  return ({ updatedAt, queued, ...row }) => {
    const held = store.pending.some((item) => item.threadId === threadId && item.kind === "held");
    showHeader({ ...row, held });
    // Where it waits or is blocked, its card gives the reason.
    const reason = !["waiting", "blocked"].includes(row.status) && row.reason;
    const working = row.status === "working";
    showActivity((working || reason) && { working, reason });
    showArchived(row.status === "archived");
    writing.element.hidden = row.status === "archived";
  };
}

function header(row) {
  const { threadId, createdBy } = row;
  const details = [
    status(row.status),
    agentFact(row),
    branchFact(row),
    createdBy && h("span.fact", "created by", nameLink(createdBy)),
    row.permissions === "allow" && h("span.fact.warning", "never asks"),
    h("code.fact", threadId),
  ];
  const actions = row.status !== "archived" && [
    !row.held && stop(threadId, "quiet"),
    (row.held || row.failed) && release(threadId, "quiet"),
    archive(threadId, "quiet"),
    button("Settings", () => openSettings(threadId), { look: "quiet", symbol: "settings" }),
  ];
  return viewHeader(name(threadId), details, actions);
}

function transcript({ threadId, provider }, activity, signal) {
  const list = h("div.transcript.column");
  const show = keyedList(list, entry);
  const firstStep =
    provider === "external"
      ? "Connect your MCP client with a token from Settings. It then fetches what you write here."
      : "Give it a task below. Its agent can then message the other threads of this project.";
  const nothing = empty("mail", "Nothing has been said yet", h("p", firstStep));
  nothing.hidden = true;
  return timeline({
    label: "Transcript",
    content: h("div.content", list, nothing, activity),
    async load(cursor, limit) {
      const page = await call("read", { thread: threadId, cursor, limit });
      return { items: page.entries, cursor: page.nextCursor };
    },
    pick: (entries) => entries.flatMap(({ threadId: of, ...it }) => (of === threadId ? [it] : [])),
    draw(entries) {
      show(entries);
      nothing.hidden = entries.length > 0;
    },
    signal,
  });
}

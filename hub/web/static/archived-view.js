// Archived threads, and the way back for them.

import { restore } from "./actions.js";
import { call } from "./api.js";
import { button, dialog, empty, form, toast, viewHeader } from "./controls.js";
import { h } from "./dom.js";
import { agentFact, branchFact } from "./facts.js";
import { counted, projectFolder, projectName, time } from "./format.js";
import { name, nameLink } from "./names.js";
import { pagedList } from "./paged-list.js";
import { newestFirst, subscribe } from "./store.js";

export function archivedView(_, signal) {
  let rows = new Map();
  const words =
    "A thread that you or its siblings archive keeps its mail, transcript and worktree.";
  const nothing = empty("archive", "No thread is archived", h("p", words));
  const list = pagedList(h("ul.archive"), item, nothing);

  function take(changed) {
    for (const row of changed) rows.set(row.threadId, { ...row, id: row.threadId });
    list.show([...rows.values()].filter((row) => row.status === "archived").sort(newestFirst));
  }

  async function load() {
    rows = new Map();
    const since = rows; // What the feed says meanwhile is the newer.
    try {
      const found = await call("list_threads", { archived: true });
      take(found.filter((row) => !since.has(row.threadId)));
    } catch (error) {
      toast(error.message, "error");
    }
  }

  subscribe(
    (update) => (update.whole ? load() : update.threads.length && take(update.threads)),
    signal,
  );
  load();
  return [viewHeader("Archived", "In every project"), list.element];
}

function item(row) {
  const details = [
    h("span.fact", { title: projectFolder(row.project) }, projectName(row.project)),
    agentFact(row),
    branchFact(row),
    row.queued > 0 && h("span.fact", `${counted(row.queued, "message")} queued`),
    time(row.updatedAt),
  ];
  const about = h("div", nameLink(row.threadId), h("div.details", details));
  const remove = button("Delete", () => confirmPurge(row.threadId), { look: "quiet" });
  return h("li", about, remove, restore(row.threadId));
}

function confirmPurge(thread) {
  async function purge() {
    await call("purgeable", { thread }); // It says why not, where `purge` would pass over it.
    await call("purge", { threads: [thread] });
    shown.close();
  }
  const words =
    "Its transcript and the mail to it go for good. Its worktree, and what it sent, stay.";
  const confirm = form(
    purge,
    h("p", words),
    h("footer", h("button.button.danger", "Delete for good")),
  );
  const shown = dialog("Delete", ["Delete ", name(thread), "?"], confirm);
}

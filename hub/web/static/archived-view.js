// Archived threads, and the way back for them.

import { restore } from "./actions.js";
import { call } from "./api.js";
import { keepArchived } from "./archived.js";
import { button, confirm, empty, problem, viewHeader } from "./controls.js";
import { h } from "./dom.js";
import { agentFact, branchFact, usageFacts } from "./facts.js";
import { counted, projectFolder, projectName, time } from "./format.js";
import { name, nameLink } from "./names.js";
import { pagedList } from "./paged-list.js";
import { newestFirst, store, subscribe } from "./store.js";

export function archivedView(_, signal) {
  const words =
    "A thread that you or its siblings archive keeps its mail, transcript and worktree.";
  const nothing = empty("archive", "No thread is archived", h("p", words));
  const list = pagedList(h("ul.archive"), item, nothing);
  const failure = problem();

  function draw() {
    const rows = [...store.threads.values()].filter((row) => row.status === "archived");
    list.show(rows.sort(newestFirst).map((row) => ({ ...row, id: row.threadId })));
  }

  keepArchived(null, signal, (error) => {
    if (error) return failure.show(error);
    failure.clear();
    draw();
  });
  subscribe(({ whole, threads }) => !whole && threads.length && draw(), signal);
  return [viewHeader("Archived", "In every project"), failure.element, list.element];
}

function item(row) {
  const details = [
    h("span.fact", { title: projectFolder(row.project) }, projectName(row.project)),
    agentFact(row),
    branchFact(row),
    row.queued > 0 && h("span.fact", `${counted(row.queued, "message")} queued`),
    usageFacts(row),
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
  }
  const words =
    "Its transcript and the mail to it go for good. Its worktree, and what it sent, stay.";
  confirm(["Delete ", name(thread), "?"], words, { "Delete for good": purge });
}

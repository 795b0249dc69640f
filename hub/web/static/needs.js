// What waits for the operator.

import { recall, remember } from "./saved.js";
import { activeThreads, apply, store, subscribe } from "./store.js";

// The hub keeps failed mail until it is released, even mail that the operator has denied. So this
// browser notes for each thread how many failures they have seen enough of.
const dismissed = () => recall("dismissed") ?? {};

subscribe(({ threads }) => {
  const counts = dismissed();
  const released = threads.filter((row) => (row.failed ?? 0) < counts[row.threadId]);
  for (const row of released) delete counts[row.threadId];
  if (released.length) remember("dismissed", counts);
});

export function dismissFailed({ threadId, count }) {
  remember("dismissed", { ...dismissed(), [threadId]: count });
  apply({ pending: store.pending });
}

/** The hub's questions, then what only a thread's row tells. */
export function needs() {
  const items = store.pending.map((item) =>
    item.kind === "held" ? { ...item, count: store.threads.get(item.threadId)?.queued } : item,
  );
  // What an agent is kept waiting for comes before the threads that are only paused.
  items.sort((a, b) => (a.kind === "held") - (b.kind === "held"));
  const asking = new Set(items.map((item) => item.threadId));
  const counts = dismissed();
  for (const { threadId, project, status, reason, failed, terminal } of activeThreads()) {
    const add = (kind, more) =>
      items.push({ id: `${kind} ${threadId}`, kind, threadId, project, ...more });
    if (terminal && status === "waiting" && !asking.has(threadId)) add("terminal");
    if (status === "blocked") add("blocked", { summary: reason });
    if (failed > (counts[threadId] ?? 0)) add("failed", { count: failed });
  }
  return items;
}

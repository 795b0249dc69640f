// What waits for the operator.

import { activeThreads, store } from "./store.js";

// What an agent is kept waiting for comes first, and the threads that are only paused come last.
const ORDER = { blocked: 1, failed: 1, stalled: 1, held: 2 };

/** The hub's items, and the terminals that wait for an answer there. */
export function needs() {
  const asking = new Set(store.pending.map((item) => item.threadId));
  const terminals = activeThreads()
    .filter((row) => row.terminal && row.status === "waiting" && !asking.has(row.threadId))
    .map(({ threadId, title, project }) => {
      return { id: `terminal ${threadId}`, kind: "terminal", threadId, title, project };
    });
  const items = [...store.pending.map(withRowFacts), ...terminals];
  return items.sort((a, b) => (ORDER[a.kind] ?? 0) - (ORDER[b.kind] ?? 0));
}

/** The thread in whose view an item is shown. A proposed thread has no view yet. */
export function concerned(item) {
  return item.proposal?.proposedBy ?? item.threadId;
}

function withRowFacts(item) {
  const row = store.threads.get(item.threadId);
  const facts = {
    permission: { permissions: row?.permissions },
    held: { count: row?.queued },
    blocked: { retryAt: row?.retryAt },
    failed: { count: row?.failed },
  };
  return { ...item, ...facts[item.kind] };
}

// The present, as the hub last told it.

import { recall } from "./saved.js";

const listeners = new Set();

export const store = {
  link: "connecting", // Or "live", "offline", "signed-out".
  version: null, // The hub's, once it has told us anything.
  threads: new Map(), // Every active thread, and the archived ones that have come up since.
  pending: [],
};

/** `listener` gets each update once the store has it, until `signal` aborts. */
export function subscribe(listener, signal) {
  listeners.add(listener);
  signal?.addEventListener("abort", () => listeners.delete(listener));
}

export function apply(given) {
  const update = { threads: [], entries: [], ...given };
  if (update.whole) {
    Object.assign(store, { link: "live", version: update.version, threads: new Map() });
  }
  if (update.link === "signed-out") Object.assign(store, { threads: new Map(), pending: [] });
  store.link = update.link ?? store.link;
  store.pending = update.pending ?? store.pending;
  for (const row of update.threads) store.threads.set(row.threadId, row);
  for (const listener of [...listeners]) {
    try {
      if (listeners.has(listener)) listener(update);
    } catch (error) {
      reportError(error); // One view's fault must not end the stream for all.
    }
  }
}

export function activeThreads(project) {
  const rows = [...store.threads.values()];
  return rows.filter((row) => row.status !== "archived" && (!project || row.project === project));
}

export function newestFirst(a, b) {
  return (a.updatedAt < b.updatedAt) - (a.updatedAt > b.updatedAt);
}

/** Each project's id with a folder to start threads in. First is where `threadpost` was run. */
export function projects() {
  const place = recall("place");
  const folders = new Map(place ? [[place.project, place.workspace]] : []);
  const rows = activeThreads().sort(newestFirst);
  for (const row of [...rows.filter((it) => it.workspaceKind !== "worktree"), ...rows]) {
    if (!folders.has(row.project)) folders.set(row.project, row.workspace);
  }
  return folders;
}

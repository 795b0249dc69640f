// The present, as the hub last told it.

import { projectFolder } from "./format.js";
import { currentRoute } from "./routes.js";
import { recall } from "./saved.js";

const TITLES = new Intl.Collator(undefined, { numeric: true });

const listeners = new Set();
let lastProject = null;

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

/** The page's own updates go the same way as the hub's: `words`, `grantsOf` and `link`. */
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

export function byTitle(a, b) {
  return TITLES.compare(a.title, b.title);
}

export function newestFirst(a, b) {
  return (a.updatedAt < b.updatedAt) - (a.updatedAt > b.updatedAt);
}

/**
 * Each project's id with a folder to start threads in, which is never another thread's own
 * worktree. First is where `threadpost` was run.
 */
export function projects() {
  const folders = new Map();
  const places = [recall("place") ?? [], activeThreads().sort(newestFirst)].flat();
  const isShared = ({ workspace }) => !/\/thread_[a-z0-9]+$/.test(workspace);
  for (const [project, found] of Map.groupBy(places, (place) => place.project)) {
    folders.set(project, found.find(isShared)?.workspace ?? projectFolder(project));
  }
  return folders;
}

/** The project of the view on screen, or else of the last view that had one. */
export function projectOnScreen() {
  const { view, subject } = currentRoute();
  const isThreads = view === "thread" || view === "changes";
  lastProject = (isThreads ? store.threads.get(subject)?.project : subject) || lastProject;
  return lastProject;
}

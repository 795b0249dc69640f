// Archived threads, which the feed leaves out until they change.

import { call } from "./api.js";
import { apply, store, subscribe } from "./store.js";

/** Keeps those of `project`, or with none all, in the store. `report(error)` follows each load. */
export function keepArchived(project, signal, report = () => {}) {
  async function load() {
    try {
      const found = await call("list_threads", { archived: true });
      // What the feed has said meanwhile is the newer.
      const isNews = (row) =>
        (!project || row.project === project) && !store.threads.has(row.threadId);
      apply({ threads: found.filter(isNews) });
      report(null);
    } catch (error) {
      report(error);
    }
  }

  subscribe(({ whole }) => whole && load(), signal);
  load();
}

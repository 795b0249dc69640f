// What has been typed, and is not yet with the hub.
//
// Each tab has its own drafts. The latest of each is also kept for the next tab that is opened.

import { call } from "./api.js";
import { recall, remember } from "./saved.js";

const TAB = "sessionStorage";

export function draft(name) {
  const key = `draft ${name}`;
  return {
    read: () => recall(key, TAB) ?? recall(key),
    write(value) {
      remember(key, value, TAB);
      remember(key, value);
    },
  };
}

// Another tab has sent its draft, so the one in this tab is now the latest.
addEventListener("storage", ({ key, newValue }) => {
  const own = key?.startsWith("draft ") && newValue === null && recall(key, TAB);
  if (own) remember(key, own);
});

/** A call that takes effect once, however often it is repeated because its answer was lost. */
export function repeatable(command, name) {
  const unanswered = draft(`request ${name}`);
  const forget = () => unanswered.write(null);
  return {
    /** For when the text is edited, which makes it another request. */
    forget,
    async call(args) {
      const id = unanswered.read() ?? crypto.randomUUID();
      unanswered.write(id);
      const result = await call(command, { ...args, request_id: id });
      forget();
      return result;
    },
  };
}

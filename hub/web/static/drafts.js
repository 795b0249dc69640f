// What has been typed, and is not yet with the hub.
//
// Each tab has its own drafts, and leaves a copy of each for the next tab that is opened. Every
// copy has a key of its own, which starts with its time, so that no tab overwrites another's.

import { call } from "./api.js";
import { recall, remember, remembered } from "./saved.js";

const TAB = "sessionStorage";

export function draft(name) {
  const key = `draft ${name}`;
  const copies = remembered().filter((it) => it.replace(/^\d+ /, "") === key);
  const latest = copies.sort().at(-1);
  let own = recall(key, TAB) ?? (latest && { copy: latest, value: recall(latest) });
  return {
    read: () => own?.value,
    write(value) {
      if (own) remember(own.copy, null);
      own = value && { copy: `${Date.now()} ${key}`, value };
      remember(key, own, TAB);
      if (own) remember(own.copy, value);
    },
  };
}

/** A call that takes effect once, however often it is repeated because its answer was lost. */
export function repeatable(command, name) {
  const unanswered = draft(`request ${name}`);
  return async (args) => {
    const [earlier, asked] = [unanswered.read(), JSON.stringify(args)];
    const id = earlier?.asked === asked ? earlier.id : crypto.randomUUID();
    unanswered.write({ id, asked });
    const result = await call(command, { ...args, request_id: id });
    unanswered.write(null);
    return result;
  };
}

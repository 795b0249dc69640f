// The names of senders and threads, which stay right wherever they are shown.

import { call } from "./api.js";
import { h } from "./dom.js";
import { href } from "./routes.js";
import { subscribe } from "./store.js";

const OUR_NAMES = { operator: "You", hub: "Threadpost" };
const HUES = [255, 165, 330, 55, 210, 295, 125, 15];

const titles = new Map();
const hues = new Map();
const unknown = new Set();

subscribe((update) => learn(update.threads.map((row) => [row.threadId, row.title])));

export function isThread(party) {
  return !Object.hasOwn(OUR_NAMES, party);
}

export function name(party) {
  if (!isThread(party)) return h("bdi.name", OUR_NAMES[party]);
  if (!titles.has(party)) {
    if (!unknown.size) queueMicrotask(askForTitles);
    unknown.add(party);
  }
  return h("bdi.name", { "data-name-of": party }, titles.get(party) ?? party);
}

export function nameLink(party) {
  if (!isThread(party)) return name(party);
  return h("a.name-link", { href: href("thread", party), title: party }, name(party));
}

/** A thread's mark has a colour, and ours have none, so a title cannot pass for one of ours. */
export function mark(party) {
  return h("span.mark", { ...tint(party), "aria-hidden": "true" });
}

export function tint(party) {
  if (!isThread(party)) return { "data-party": party };
  // In turn, since by chance two of any five threads would most likely share a colour.
  if (!hues.has(party)) hues.set(party, HUES[hues.size % HUES.length]);
  return { "--hue": hues.get(party), "data-party": "thread" };
}

/** Archived and proposed threads are not in the store. */
async function askForTitles() {
  const threads = [...unknown];
  unknown.clear();
  learn(Object.entries(await call("titles", { threads }).catch(() => ({}))));
}

function learn(pairs) {
  const changed = new Map(pairs.filter(([id, title]) => titles.get(id) !== title));
  if (!changed.size) return;
  for (const [id, title] of changed) titles.set(id, title);
  for (const element of document.querySelectorAll("[data-name-of]")) {
    element.textContent = changed.get(element.dataset.nameOf) ?? element.textContent;
  }
}

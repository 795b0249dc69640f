// The names of senders and threads, which stay right wherever they are shown.

import { call } from "./api.js";
import { h } from "./dom.js";
import { href } from "./routes.js";
import { recall, remember } from "./saved.js";
import { byTitle, subscribe } from "./store.js";
import { threadTree } from "./thread-tree.js";

const OUR_NAMES = { operator: "You", hub: "Threadpost" };
// Threads take their hues in turn, each as far as can be from those before it.
const FIRST_HUE = 255;
const GOLDEN_ANGLE = 137.5;
const SHADES = [0, -0.07, 0.07];

const titles = new Map();
const places = new Map();
const unknown = new Set();

subscribe(({ threads }) => {
  learn(threads.map((row) => [row.threadId, row.title]));
  const unplaced = threads.filter((row) => !places.has(row.threadId));
  unplaced.sort(byTitle);
  for (const { project, rows } of threadTree(unplaced, () => 0)) {
    enrol(
      project,
      rows.map(({ row }) => row.threadId),
    );
  }
});

/** Gives each thread a place in its project, which this browser keeps. It sets colour and lane. */
export function enrol(project, parties) {
  const news = parties.filter((id) => isThread(id) && !places.has(id));
  if (!news.length) return;
  const order = [...new Set([...(recall(`order ${project}`) ?? []), ...news])];
  remember(`order ${project}`, order);
  for (const [place, id] of order.entries()) places.set(id, place);
}

export function seniority(threadId) {
  return places.get(threadId) ?? 0;
}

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
  const place = seniority(party);
  const hue = (FIRST_HUE + place * GOLDEN_ANGLE) % 360;
  return { "--hue": hue, "--shade": SHADES[place % SHADES.length], "data-party": "thread" };
}

export function party(id) {
  return h("span.party", mark(id), name(id));
}

export function unreadMark() {
  return h("span.unread", {
    role: "img",
    "aria-label": "Unread",
    title: "It has said something new",
  });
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

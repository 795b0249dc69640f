// What each thread said or sent last, and whether the operator has seen it in this browser.

import { call } from "./api.js";
import { isThread } from "./names.js";
import { recall, remember } from "./saved.js";
import { activeThreads, apply, subscribe } from "./store.js";

const latest = new Map();

/** Gives `{id, at, text, chars}`. `text` is only the start, and `chars` counts all of it. */
export function lastWords(threadId) {
  return latest.get(threadId);
}

export function isUnread(threadId) {
  return latest.has(threadId) && recall(`read ${threadId}`) !== extent(threadId);
}

export function markRead(...threadIds) {
  const unread = threadIds.filter(isUnread);
  for (const threadId of unread) remember(`read ${threadId}`, extent(threadId));
  if (unread.length) announce();
}

/** A reply goes on growing under one id. */
function extent(threadId) {
  const { id, chars } = latest.get(threadId);
  return `${id} ${chars}`;
}

function take(threadId, words) {
  const known = latest.get(threadId);
  const isNewer = known?.id === words.id ? words.chars > known.chars : !(words.at < known?.at);
  if (isNewer) latest.set(threadId, words);
  return isNewer;
}

function announce() {
  queueMicrotask(() => apply({ words: true }));
}

async function load() {
  const threads = activeThreads().map((row) => row.threadId);
  const found = await call("last_words", { threads }).catch(() => ({})); // Reconnecting asks again.
  for (const [threadId, words] of Object.entries(found)) take(threadId, words);
  announce();
}

subscribe(({ whole, entries }) => {
  if (whole) load();
  let changed = false;
  for (const { threadId, id, at, role, from, text } of entries) {
    const speaker = role === "agent" ? threadId : from;
    if (!speaker || !isThread(speaker)) continue;
    changed = take(speaker, { id, at, text, chars: [...text].length }) || changed;
  }
  if (changed) announce();
});

addEventListener("storage", ({ key }) => key?.startsWith("read ") && announce());

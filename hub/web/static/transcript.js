// A thread's transcript: what it was told, what it said and did, and the mail that it sent.

import { call } from "./api.js";
import { empty } from "./controls.js";
import { h, keyedList } from "./dom.js";
import { entry } from "./entries.js";
import { enrol } from "./names.js";
import { subscribe } from "./store.js";
import { timeline } from "./timeline.js";

// As each agent names the two tools that send mail.
const SENDING =
  /^((mcp[_.]+)?threadpost(__|[_./]|: ))?thread_(send|create)( \(threadpost MCP Server\))?$/;
const CALL_TO_MAIL_MILLISECONDS = 60_000;
const MATCHED_CHARS = 60;

export function transcript(row, target, activity, signal) {
  const { threadId, project, provider } = row;
  const list = h("div.transcript.column");
  const show = keyedList(list, entry);
  const firstStep =
    provider === "external"
      ? "Connect your MCP client with a token from Settings. It then fetches what you write here."
      : "Give it a task below. Its agent can then message the other threads of this project.";
  const nothing = empty("mail", "Nothing has been said yet", h("p", firstStep));
  nothing.hidden = true;
  let granted = [];

  const history = timeline({
    label: "Transcript",
    content: h("div.content", list, nothing, activity),
    target,
    load: (cursor, limit) => page(row, cursor, limit),
    pick: (entries) =>
      entries.flatMap(({ threadId: to, ...it }) => {
        if (to === threadId) return [it];
        return it.from === threadId ? [{ ...it, role: "sent", to }] : [];
      }),
    draw(items) {
      enrol(
        project,
        items.flatMap(({ from, to }) => to ?? from ?? []),
      );
      const entries = joined(withMailForCalls(items));
      show(entries.map((it) => (it.role === "operator" ? { ...it, granted } : it)));
      nothing.hidden = items.length > 0;
    },
    signal,
  });

  async function loadGrants() {
    granted = await call("grants", { reader: threadId }).catch(() => granted);
    history.redraw();
  }

  subscribe(({ whole, grantsOf, entries }) => {
    const mayGrant = (it) => it.threadId === threadId && it.role === "operator";
    if (whole || grantsOf === threadId || entries.some(mayGrant)) loadGrants();
  }, signal);
  loadGrants();
  return history;
}

/** Pages back through two lists at once. Entries that are older than the sent mail reaches wait. */
async function page({ threadId, project, provider, terminal }, cursor, limit) {
  const { entries, nextCursor } = cursor?.rest ?? (await read(threadId, cursor?.read, limit));
  // An agent that the hub runs sends nothing before it is first written to.
  const isBounded = nextCursor || !(terminal || provider === "external");
  const since = isBounded && entries.length ? Date.parse(entries[0].at) / 1000 : 0;
  const range = { since, before: cursor?.before, limit };
  const sent = await call("mail_of", { project, senders: [threadId], ...range });
  const mail = sent.messages.map(({ messageId, createdAt, from, to, text, state }) => {
    return { id: messageId, at: createdAt, role: "sent", from, to, text, state };
  });
  if (!sent.more) {
    const earlier = nextCursor && { read: nextCursor, before: sent.next };
    return { items: merged(entries, mail), cursor: earlier };
  }
  const cut = entries.findLastIndex(({ at }) => at < mail[0].at) + 1;
  const rest = { entries: entries.slice(0, cut), nextCursor };
  return { items: merged(entries.slice(cut), mail), cursor: { rest, before: sent.next } };
}

/** A page that starts where a reply does, so that none of its code is taken for prose. */
async function read(thread, cursor, limit) {
  let { entries, nextCursor } = await call("read", { thread, cursor, limit });
  while (nextCursor && entries.find(({ role }) => role === "agent")?.continues) {
    const earlier = await call("read", { thread, cursor: nextCursor, limit });
    [entries, nextCursor] = [[...earlier.entries, ...entries], earlier.nextCursor];
  }
  return { entries, nextCursor };
}

function merged(entries, mail) {
  const items = [];
  let next = 0;
  for (const it of entries) {
    while (mail[next]?.at < it.at) items.push(mail[next++]);
    items.push(it);
  }
  return [...items, ...mail.slice(next)];
}

/** Sent mail takes the place of the tool call that sent it. A call that was refused stays. */
function withMailForCalls(items) {
  const unplaced = new Set(items.filter(({ role }) => role === "sent"));
  const placed = new Map();
  for (const it of items) {
    const [tool, ...input] = it.role === "tool" ? it.text.split("\n") : [""];
    const mail = SENDING.test(tool) && [...unplaced].find((sent) => isSentBy(it, input, sent));
    if (!mail) continue;
    unplaced.delete(mail);
    placed.set(it, { ...mail, ids: [mail.id, it.id] });
  }
  const stays = (it) => it.role !== "sent" || unplaced.has(it);
  return items.filter(stays).map((it) => placed.get(it) ?? it);
}

/** Some agents do not report a call's input. */
function isSentBy(toolCall, input, mail) {
  const apart = Math.abs(Date.parse(mail.at) - Date.parse(toolCall.at));
  const start = mail.text.trim().slice(0, MATCHED_CHARS).split("\n")[0];
  const quotes = (line) =>
    line.includes(start) || line.includes(JSON.stringify(start).slice(1, -1));
  return apart < CALL_TO_MAIL_MILLISECONDS && (!input.length || input.some(quotes));
}

/** The hub stores a long reply in parts, and mail may have come between them. */
function joined(items) {
  const entries = [];
  for (const it of items) {
    const at = it.continues ? entries.findLastIndex(({ role }) => role === "agent") : -1;
    if (at < 0) entries.push(it);
    else {
      const { id, ids = [id], text } = entries[at];
      entries[at] = { ...entries[at], ids: [...ids, it.id], text: text + it.text };
    }
  }
  return entries;
}

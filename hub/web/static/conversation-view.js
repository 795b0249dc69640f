// A project's conversation: each message with both of its ends, beside a lane for each party.

import { call } from "./api.js";
import { dock } from "./cards.js";
import { button, dialog, empty, form, linkButton, status } from "./controls.js";
import { h, keyedList } from "./dom.js";
import { counted, excerpt, time } from "./format.js";
import { enrol, isThread, mark, name, party, seniority, tint } from "./names.js";
import { projectHeader } from "./project.js";
import { amend, go, href } from "./routes.js";
import { activeThreads, store, subscribe } from "./store.js";
import { timeline } from "./timeline.js";

// The lanes take this much of the width, and a lane is as wide as that leaves room for.
const LANES_SHARE = { usual: 0.45, most: 0.6 };
const LANE_PIXELS = { least: 13, slanted: 24, level: 84, most: 120 };
const LEAST_PIXELS = 640;

export function conversationView(project, signal, { threads = "", at }) {
  const chosen = threads.split(",").filter(Boolean);
  const [heads, arrows] = [h("div.lanes"), h("ol.arrows")];
  const picture = h("div.picture", { hidden: true }, heads, arrows);
  const showHeads = keyedList(heads, (lane) => laneHead(project, lane));
  const showArrows = keyedList(arrows, arrow);
  const nothing = chosen.length
    ? empty("conversation", "No messages of these threads")
    : intro(project);
  nothing.hidden = true;
  // Lanes are only ever added at the end, so none changes its place while the view is open.
  const lanes = new Set(["hub", "operator", ...(chosen.length ? chosen : members(project))]);

  function drawHeads() {
    showHeads([...lanes].map((id) => ({ id, standing: isThread(id) && standing(id) })));
    fit(picture, lanes.size);
  }

  const history = timeline({
    label: "Conversation",
    content: h("div.content", picture, nothing),
    target: at,
    load: (before, limit) => page(project, chosen, before, limit),
    pick: (entries) =>
      entries
        .filter(({ from, threadId }) => from && isShown(project, chosen, [from, threadId]))
        .map(({ id, at, from, threadId: to, text, state }) => ({ id, at, from, to, text, state })),
    draw(messages) {
      for (const { from, to } of messages) lanes.add(from).add(to);
      const order = [...lanes];
      enrol(project, order);
      [picture.hidden, nothing.hidden] = [!messages.length, messages.length > 0];
      drawHeads();
      const placed = (it) => ({ ...it, start: order.indexOf(it.from), end: order.indexOf(it.to) });
      showArrows(messages.map(placed));
    },
    signal,
  });

  subscribe(({ threads, pending }) => (threads.length || pending) && drawHeads(), signal);
  addEventListener("resize", drawHeads, { signal });
  const label = chosen.length ? counted(chosen.length, "thread") : "All threads";
  const narrow = button(label, () => choose(project, chosen, [...lanes]), {
    look: "quiet",
    symbol: "filter",
    title: "Choose whose messages are shown",
  });
  narrow.ariaPressed = String(chosen.length > 0);
  const cards = dock((item) => item.project === project, signal);
  return [projectHeader(project, signal, narrow), history.element, h("div.bottom.column", cards)];
}

function members(project) {
  const ids = activeThreads(project).map((row) => row.threadId);
  return ids.sort((a, b) => seniority(a) - seniority(b));
}

function isShown(project, chosen, ends) {
  if (chosen.length) return ends.some((id) => chosen.includes(id));
  return ends.some((id) => store.threads.get(id)?.project === project);
}

async function page(project, chosen, before, limit) {
  const parties = chosen.length ? { senders: chosen, recipients: chosen } : {};
  const { messages, next, more } = await call("mail_of", { project, ...parties, before, limit });
  const items = messages.map(({ messageId, createdAt, from, to, text, state }) => {
    return { id: messageId, at: createdAt, from, to, text, state };
  });
  return { items, cursor: more && next };
}

function intro(project) {
  const words = "Write to a thread, and ask it to work with another. Each message shows up here.";
  const create = linkButton("New thread", href("new", project), {
    symbol: "plus",
    look: "primary",
  });
  return empty("conversation", "No messages yet", h("p", words), create);
}

/** Where the lanes do not fit they are left out, since each message names its ends anyway. */
function fit(picture, count) {
  const width = picture.parentElement.clientWidth;
  const [usual, most] = [LANES_SHARE.usual, LANES_SHARE.most].map((it) => (width * it) / count);
  const enough =
    most >= LANE_PIXELS.level ? LANE_PIXELS.level : Math.min(most, LANE_PIXELS.slanted);
  const lane = Math.floor(Math.min(Math.max(usual, enough), LANE_PIXELS.most));
  const looks = { level: "level", slanted: "slanted", least: "steep" };
  const size = width >= LEAST_PIXELS && Object.keys(looks).find((it) => lane >= LANE_PIXELS[it]);
  picture.dataset.lanes = looks[size] ?? "none";
  picture.style.setProperty("--lanes", count);
  picture.style.setProperty("--lane", `${lane}px`);
}

function standing(id) {
  const isProposed = () => store.pending.some((it) => it.kind === "proposal" && it.threadId === id);
  return store.threads.get(id)?.status ?? (isProposed() && "proposed");
}

function laneHead(project, { id, standing }) {
  const parts = [mark(id), name(id), standing && status(standing)];
  if (!isThread(id)) return h("div.lane", parts);
  const alone = href("project", project, { threads: id });
  return h("a.lane", { href: alone, title: "Show only its messages" }, parts);
}

function arrow({ id, from, to, text, at, state, start, end }) {
  const attributes = {
    ...tint(from),
    "--first": Math.min(start, end),
    "--span": Math.abs(end - start),
    "data-way": end > start ? "right" : "left",
    "data-state": state,
    href: href("thread", to, { at: id }),
    onclick({ currentTarget }) {
      amend({ at: id }); // Back then returns to this message.
      // A thread that is only proposed has no transcript, but its creator's has the message.
      const holder = store.threads.has(to) || !isThread(from) ? to : from;
      currentTarget.href = href("thread", holder, { at: id });
    },
  };
  const unusual = state !== "done" && state !== "delivered" && status(state);
  const route = h("span.route", party(from), " → ", party(to), " ");
  const words = h("div.words", h("div.top", route, unusual, time(at)), h("p.label", excerpt(text)));
  return h("li", { "data-ids": id }, h("a.arrow", attributes, h("span.shaft"), words));
}

function choose(project, chosen, lanes) {
  const ids = new Set([...members(project), ...lanes.filter(isThread)]);
  const option = (id) =>
    h("label", h("input", { type: "checkbox", name: id, checked: chosen.includes(id) }), party(id));
  function show(ticked = {}) {
    shown.close();
    go("project", project, { threads: Object.keys(ticked).join() });
  }
  const footer = h(
    "footer",
    button("Show all", () => show()),
    h("button.button.primary", "Show these"),
  );
  const choice = form(show, h("div.ticks", [...ids].map(option)), footer);
  const shown = dialog("Threads", "Show the messages to and from", choice);
}

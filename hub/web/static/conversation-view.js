// A project's conversation as a picture: a lane for each party, and an arrow for each message.

import { call } from "./api.js";
import { dock } from "./cards.js";
import { dialog, empty, linkButton, status, viewHeader } from "./controls.js";
import { h, keyedList } from "./dom.js";
import { projectFolder, projectName, time, visible } from "./format.js";
import { switchableMarkdown } from "./markdown.js";
import { isThread, mark, name, nameLink, tint } from "./names.js";
import { href } from "./routes.js";
import { store, subscribe } from "./store.js";
import { timeline } from "./timeline.js";

const LABEL_CHARS = 240;

export function conversationView(project, signal) {
  const [heads, arrows] = [h("div.lanes"), h("ol.arrows")];
  const picture = h("div.picture", { hidden: true }, heads, arrows);
  const [showHeads, showArrows] = [keyedList(heads, laneHead), keyedList(arrows, arrow)];
  const newThread = (look) =>
    linkButton("New thread", href("new", project), { symbol: "plus", look });
  const words = "Write to a thread, and ask it to work with another. Each message shows up here.";
  const nothing = empty("conversation", "No messages yet", h("p", words), newThread("primary"));
  nothing.hidden = true;
  let parties = [];

  function drawHeads() {
    const standing = (id) =>
      store.threads.get(id)?.status ?? (isProposed(id) ? "proposed" : "archived");
    showHeads(parties.map((id) => ({ id, standing: isThread(id) && standing(id) })));
  }

  const history = timeline({
    label: "Conversation",
    content: h("div.content", picture, nothing),
    async load(before, limit) {
      const { messages, next } = await call("conversation", { project, before, limit });
      const items = messages.map(({ messageId, createdAt, from, to, text, state }) => {
        return { id: messageId, at: createdAt, from, to, text, state };
      });
      return { items, cursor: next };
    },
    pick: (entries) =>
      entries
        .filter(
          ({ from, threadId }) => from && [threadId, from].some((id) => projectOf(id) === project),
        )
        .map(({ id, at, from, threadId, text, state }) => ({
          id,
          at,
          from,
          to: threadId,
          text,
          state,
        })),
    draw(messages) {
      const named = new Set(messages.flatMap(({ from, to }) => [from, to]));
      parties = [...named].sort((a, b) => laneRank(a) - laneRank(b));
      const lane = (party) => parties.indexOf(party);
      picture.style.setProperty("--lanes", parties.length);
      [picture.hidden, nothing.hidden] = [!messages.length, messages.length > 0];
      drawHeads();
      showArrows(messages.map((it) => ({ ...it, start: lane(it.from), end: lane(it.to) })));
    },
    signal,
  });

  subscribe(drawHeads, signal);
  const heading = h("span", { title: projectFolder(project) }, projectName(project));
  const header = viewHeader(heading, "Who wrote to whom", newThread("quiet"));
  const bottom = h(
    "div.bottom.column",
    dock((item) => item.project === project, signal),
  );
  return [header, history.element, bottom];
}

function laneRank(party) {
  return { operator: 0, hub: 2 }[party] ?? 1;
}

function isProposed(threadId) {
  return store.pending.some((item) => item.kind === "proposal" && item.threadId === threadId);
}

function projectOf(threadId) {
  return store.threads.get(threadId)?.project;
}

function laneHead({ id, standing }) {
  const title = standing === "proposed" ? name(id) : nameLink(id);
  return h("div.lane", h("div", mark(id), title), standing && status(standing));
}

function arrow(message) {
  const { from, to, text, at, state, start, end } = message;
  const label = visible(text.slice(0, LABEL_CHARS)).replaceAll(/\*\*|`|\(`thread_\w+`\)/g, "");
  const attributes = {
    ...tint(from),
    "--first": Math.min(start, end),
    "--span": Math.abs(end - start),
    "data-way": end > start ? "right" : "left",
    "data-state": state,
    onclick: () => open(message),
  };
  const route = h("span.route", party(from, name), " → ", party(to, name), " ");
  const unusual = state !== "done" && state !== "delivered" && status(state);
  return h("li", time(at), h("button.arrow", attributes, route, h("span.label", unusual, label)));
}

function party(id, named) {
  return h("span.party", mark(id), named(id));
}

function open({ id, from, to, text, at, state }) {
  const { body, toggle } = switchableMarkdown(text);
  const details = h("div.details", time(at), status(state), h("code", id), toggle);
  dialog("Message", [party(from, nameLink), " → ", party(to, nameLink)], details, body);
}

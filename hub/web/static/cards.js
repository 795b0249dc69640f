// A card for each thing that waits for the operator. What they consent to is shown as raw text.

import { call } from "./api.js";
import { codeBlock } from "./code.js";
import { button } from "./controls.js";
import { fill, h, keyedList, oncePerFrame } from "./dom.js";
import { counted, hubWords, projectFolder, projectName, time, visible } from "./format.js";
import { icon } from "./icons.js";
import { name, nameLink } from "./names.js";
import { dismissFailed, needs } from "./needs.js";
import { href } from "./routes.js";
import { subscribe } from "./store.js";

const MAIL_SHOWN = 3;

const approve = (label, { id }) =>
  button(label, () => call("approve", { id }), { look: "primary" });
const deny = (label, { id }) => button(label, () => call("deny", { id }), { look: "danger" });
const retry = (label, item) =>
  button(label, () => call("release", { thread: item.threadId }), { look: "primary" });

const KINDS = {
  permission: (item) => ({
    symbol: "shield",
    heading: [nameLink(item.threadId), " asks for permission"],
    body: request(item),
    actions: [
      approve("Allow", item),
      button("Always allow", () => call("approve", { id: item.id, always: true }), {
        title: "Pick the agent’s own option not to ask this again",
      }),
      deny("Deny", item),
    ],
  }),
  proposal: (item) => ({
    symbol: "plus",
    heading: ["Proposed thread: ", name(item.threadId)],
    body: [h("p", item.summary), exactly(item.detail, "prose")],
    actions: [approve("Approve", item), deny("Deny", item)],
  }),
  held: (item) => ({
    symbol: "pause",
    heading: [nameLink(item.threadId), " is on hold"],
    body: [h("p", hubWords(item.summary)), item.count > 0 && stuckMail(item)],
    actions: [approve("Release", item), item.count > 0 && deny("Deny the held mail", item)],
  }),
  failed: (item) => ({
    symbol: "alert",
    heading: [`${counted(item.count, "message")} to `, nameLink(item.threadId), " failed"],
    body: stuckMail(item),
    actions: [
      retry("Try again", item),
      button("Dismiss", () => dismissFailed(item), {
        title: "Take it off this list. The mail is kept",
      }),
    ],
  }),
  terminal: (item) => ({
    symbol: "terminal",
    heading: [nameLink(item.threadId), " waits in its terminal"],
    body: h("p", "It has asked you something there."),
  }),
  blocked: (item) => ({
    symbol: "alert",
    heading: [nameLink(item.threadId), " is blocked"],
    body: h("p", hubWords(item.summary), " Its mail is kept, and the hub keeps trying."),
    actions: retry("Try now", item),
  }),
};

export function card(item) {
  const { symbol, heading, body, actions } = KINDS[item.kind](item);
  const project = h("span", { title: projectFolder(item.project) }, projectName(item.project));
  const origin = h("span.origin", project, item.createdAt && time(item.createdAt));
  return h(
    "article.card",
    { "data-kind": item.kind },
    h("header", icon(symbol), h("h2", heading), origin),
    h("div.body", body),
    actions && h("footer", actions),
  );
}

/** The first of the needs that `concerns` picks, where the operator is already looking. */
export function dock(concerns, signal) {
  const element = h("section.dock", { "aria-label": "Waiting for you" });
  const more = ({ count }) => h("a.more", { href: href("needs") }, `${count} more in Needs you`);
  const show = keyedList(element, (item) => (item.kind ? card(item) : more(item)));
  const draw = () => {
    const [first, ...rest] = needs().filter(concerns);
    show([first, rest.length && { id: "more", count: rest.length }].filter(Boolean));
  };
  subscribe(oncePerFrame(draw), signal);
  draw();
  return element;
}

/** The summary is one clipped line. For a command, the detail has all of it. */
function request({ summary, detail }) {
  if (!detail || detail === `command: ${summary}`) return exactly(summary);
  return [!detail.includes(`command: ${summary}`) && h("p", visible(summary)), exactly(detail)];
}

function exactly(text, look) {
  const block = codeBlock(text);
  if (look) block.classList.add(look);
  // Some systems hide scroll bars, and nobody should allow a command whose end they have not seen.
  const size = `${counted(text.split("\n").length, "line")}, ${counted(text.length, "character")}`;
  const note = h("small.overflow", { hidden: true }, `${size}. Scroll to see it all.`);
  const pre = block.firstChild;
  new ResizeObserver(() => (note.hidden = pre.scrollHeight <= pre.clientHeight + 1)).observe(pre);
  return [block, note];
}

function stuckMail({ threadId, kind, count }) {
  const list = h("div.stuck");
  const letter = (mail) =>
    h("div", h("small", "From ", nameLink(mail.from)), exactly(mail.text, "prose"));
  call("stuck_mail", { thread: threadId, state: kind, limit: MAIL_SHOWN }).then(
    (found) => {
      const more = found.length === MAIL_SHOWN && count > MAIL_SHOWN;
      const rest =
        more && h("a", { href: href("thread", threadId) }, "The rest is in its transcript");
      fill(list, found.map(letter), rest);
    },
    (error) => fill(list, h("p.problem", error.message)),
  );
  return list;
}

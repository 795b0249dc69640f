// A project at a glance: what waits, what failed, what finished, and what it cost.

import { button, empty, linkButton, status } from "./controls.js";
import { h, oncePerFrame, slot } from "./dom.js";
import { usageFacts, why } from "./facts.js";
import { excerpt, hubWords, time, visible, withoutColours } from "./format.js";
import { isUnread, lastWords, markRead } from "./last-words.js";
import { mark, name, unreadMark } from "./names.js";
import { pagedList } from "./paged-list.js";
import { BAD_ENDS, OUTCOMES, outcomes, projectHeader, usageOf } from "./project.js";
import { href } from "./routes.js";
import { activeThreads, byTitle, subscribe } from "./store.js";

export function overviewView(project, signal) {
  const top = h("div");
  const showTally = slot(top, tally);
  const create = linkButton("New thread", href("new", project), {
    symbol: "plus",
    look: "primary",
  });
  const nothing = empty("inbox", "No active threads", create);
  const list = pagedList(
    h("div.standings"),
    (it) => (it.row ? standing(it) : heading(it)),
    nothing,
  );
  const threadIds = () => activeThreads(project).map((row) => row.threadId);
  const readAll = button("Mark all read", () => markRead(...threadIds()), {
    look: "quiet",
    symbol: "check",
  });

  function draw() {
    const groups = outcomes(project);
    const keys = Object.keys(OUTCOMES).filter((key) => groups[key]);
    const counts = Object.fromEntries(keys.map((key) => [key, groups[key].length]));
    const sorted = (key) => groups[key].sort((a, b) => byTitle(a.row, b.row));
    showTally({ counts, used: usageOf(project) });
    list.show(keys.flatMap((key) => [{ id: key }, ...sorted(key).map((it) => withWords(key, it))]));
    readAll.hidden = !threadIds().some(isUnread);
  }

  subscribe(oncePerFrame(draw), signal);
  draw();
  list.element.firstChild.prepend(top);
  list.element.classList.add("overview");
  return [projectHeader(project, signal, readAll), list.element];
}

function withWords(outcome, { row, need }) {
  const id = row.threadId;
  const said = lastWords(id);
  const words = said && excerpt(said.text);
  const { kind, summary, detail } = need ?? {};
  const shown = summary && { kind, summary, detail: kind === "failed" ? detail : "" };
  return { id, outcome, row, need: shown, words, unread: isUnread(id) };
}

function gist({ kind, summary, detail }) {
  if (kind === "permission") return ["It asks for permission: ", h("code", visible(summary))];
  if (kind === "question") return ["It asks: ", visible(summary)];
  return [hubWords(summary), " ", excerpt(withoutColours(detail))];
}

function tally({ counts, used: { tokens, cost, isPartial } }) {
  const tile = (key, figure, words) =>
    h("li", { "data-outcome": figure !== 0 && key }, h("strong", `${figure}`), h("span", words));
  const shown = ["needs", "failed", "working", "finished"];
  const price = cost && (isPartial ? `${cost}+` : cost);
  const title = isPartial && "Some agents report tokens and no cost";
  return h(
    "ul.tally",
    shown.map((key) => tile(key, counts[key] ?? 0, OUTCOMES[key])),
    (tokens || cost) &&
      h("li.used", { title }, h("strong", price || tokens), h("span", (price && tokens) || "Used")),
  );
}

function heading({ id }) {
  return h("h2", { "data-outcome": id }, OUTCOMES[id]);
}

function standing({ id, outcome, row, need, words, unread }) {
  const note = need ? gist(need) : (why(row) ?? BAD_ENDS[row.lastTurn]);
  return h(
    "a.standing",
    { href: href("thread", id), "data-outcome": outcome, "data-unread": unread },
    h("div.top", mark(id), name(id), unread && unreadMark(), status(row.status)),
    h("div.details", usageFacts(row), time(row.updatedAt)),
    note && h("p.reason", note),
    words && h("p.last-words", words),
  );
}

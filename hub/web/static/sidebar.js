// The sidebar: every active thread by project, and the ways to the other views.

import { stopAll } from "./actions.js";
import { button, linkButton, status } from "./controls.js";
import { h, keyedList, oncePerFrame } from "./dom.js";
import { agentFact, branchFact } from "./facts.js";
import { hubWords, projectFolder, projectName } from "./format.js";
import { icon } from "./icons.js";
import { mark, name } from "./names.js";
import { needs } from "./needs.js";
import { currentRoute, href } from "./routes.js";
import { activeThreads, subscribe } from "./store.js";
import { switchTheme } from "./theme.js";
import { threadTree } from "./thread-tree.js";

const PAGE_ROWS = 100; // For each project. The filter reaches all.

export function sidebar() {
  const [top, list, low] = [h("div.places"), h("div.threads"), h("div.places")];
  const [showTop, showList, showLow] = [top, list, low].map((it) => keyedList(it, drawItem));
  const limits = new Map();
  const activity = new Map();
  const filter = h("input.filter", {
    type: "search",
    placeholder: "Filter threads",
    "aria-label": "Filter threads",
    oninput: draw,
  });

  function drawItem(item) {
    if (item.kind !== "more") return ITEMS[item.kind](item);
    const showMore = () => {
      limits.set(item.project, Infinity);
      draw();
    };
    return button(`Show ${item.count.toLocaleString("en")} more`, showMore, { look: "quiet" });
  }

  /** Nothing moves from under the pointer, or from under the keyboard's focus. */
  function activityOf(held, { threadId, updatedAt }) {
    if (!held || !activity.has(threadId)) activity.set(threadId, Date.parse(updatedAt));
    return activity.get(threadId);
  }

  function draw() {
    const { view, subject } = currentRoute();
    const link = (kind, to, about, rest) => {
      const current = to === view && (about ?? "") === subject;
      return { id: href(to, about), kind, current, ...rest };
    };
    const query = filter.value.trim().toLowerCase();
    const held = list.matches(":hover, :has(:focus-visible)");
    const found = activeThreads().filter((row) => matches(row, query));
    const items = threadTree(found, (row) => activityOf(held, row)).flatMap(({ project, rows }) => {
      const limit = limits.get(project) ?? PAGE_ROWS;
      const shown = rows.filter(({ row }, at) => at < limit || row.threadId === subject);
      const count = rows.length - shown.length;
      return [
        link("project", "project", project, { project }),
        ...shown.map(({ row: { updatedAt, ...row }, depth }) =>
          link("thread", "thread", row.threadId, { row, depth }),
        ),
        ...(count ? [{ id: `more ${project}`, kind: "more", project, count }] : []),
      ];
    });
    const words = query ? "No thread matches." : "No threads yet.";
    showList(items.length ? items : [{ id: "none", kind: "none", words }]);
    showTop([
      link("place", "needs", null, { label: "Needs you", symbol: "inbox", count: needs().length }),
    ]);
    showLow([link("place", "archived", null, { label: "Archived", symbol: "archive" })]);
  }

  function onkeydown(event) {
    const links = [...list.querySelectorAll("a, button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && event.target === filter) list.querySelector(".thread")?.click();
    else if (step)
      (links[links.indexOf(event.target) + step] ?? (step < 0 ? filter : null))?.focus();
    else return;
    event.preventDefault();
  }

  const redraw = oncePerFrame(draw);
  subscribe((update) => (update.whole || update.pending || update.threads.length) && redraw());
  list.addEventListener("pointerleave", redraw);
  addEventListener("hashchange", draw);
  draw();
  const brand = h("div.brand", h("img", { src: "icon.svg", alt: "" }), "Threadpost");
  const theme = button("Switch between light and dark", switchTheme, {
    look: "bare",
    symbol: "theme",
  });
  const element = h(
    "nav.sidebar",
    { "aria-label": "Threads", onkeydown },
    h("header", brand, linkButton("New thread", href("new"), { symbol: "plus" })),
    top,
    filter,
    list,
    h("footer", low, stopAll("quiet"), theme),
  );
  return { element, filter };
}

function matches(row, query) {
  const { title, threadId, status, provider, branch, project } = row;
  const facts = () => [title, threadId, status, provider, branch, projectName(project)];
  return !query || facts().some((fact) => fact?.toLowerCase().includes(query));
}

const linkTo = ({ id, current }) => ({ href: id, "aria-current": current && "page" });

const ITEMS = {
  none: ({ words }) => h("p.none", words),

  place: (item) =>
    h(
      "a.place",
      linkTo(item),
      icon(item.symbol),
      item.label,
      item.count > 0 && h("span.count", `${item.count}`),
    ),

  project: (item) =>
    h(
      "a.project",
      { ...linkTo(item), title: projectFolder(item.project) },
      h("bdi", projectName(item.project)),
      h("span", icon("conversation"), "Conversation"),
    ),

  thread({ row, depth, ...item }) {
    const mail = [
      row.queued > 0 && h("span.fact.queued", `${row.queued} queued`),
      row.failed > 0 && h("span.fact.warning", `${row.failed} failed`),
    ];
    const creator =
      row.createdBy && h(depth ? "span.unseen" : "span.fact", "by ", name(row.createdBy));
    return h(
      "a.thread",
      // The arrow keys go through the threads, so that Tab need not.
      { ...linkTo(item), tabindex: !item.current && -1, "--depth": depth, "data-child": depth > 0 },
      h(
        "div.top",
        mark(row.threadId),
        h("bdi.name", { title: row.title }, row.title),
        status(row.status),
      ),
      h("div.details", agentFact(row), branchFact(row), creator, mail),
      row.reason && h("p.reason", { title: row.reason }, hubWords(row.reason)),
    );
  },
};

// The sidebar: every active thread by project, and the ways to the other views.

import { stopAll } from "./actions.js";
import { button, linkButton, status } from "./controls.js";
import { h, keyedList, oncePerFrame } from "./dom.js";
import { agentFact, branchFact, why } from "./facts.js";
import { projectFolder, projectName } from "./format.js";
import { icon } from "./icons.js";
import { isUnread } from "./last-words.js";
import { mark, name, unreadMark } from "./names.js";
import { needs } from "./needs.js";
import { notifications } from "./notifications.js";
import { currentRoute, href } from "./routes.js";
import { activeThreads, projectOnScreen, subscribe } from "./store.js";
import { switchTheme } from "./theme.js";
import { threadTree } from "./thread-tree.js";

const PAGE_ROWS = 100; // For each project. The filter reaches all.
const LEAST_ID_CHARS = 4;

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

  const create = linkButton("New thread", href("new"), { symbol: "plus" });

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
      const current = about ? about === subject && view !== "new" : to === view;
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
        link("project", "overview", project, { project }),
        ...shown.map(({ row: { updatedAt, ...row }, depth }) =>
          link("thread", "thread", row.threadId, { row, depth, unread: isUnread(row.threadId) }),
        ),
        ...(count ? [{ id: `more ${project}`, kind: "more", project, count }] : []),
      ];
    });
    const words = query ? "No thread matches." : "No threads yet.";
    showList(items.length ? items : [{ id: "none", kind: "none", words }]);
    create.href = href("new", projectOnScreen());
    showTop([
      link("place", "needs", null, { label: "Needs you", symbol: "inbox", count: needs().length }),
    ]);
    showLow([link("place", "archived", null, { label: "Archived", symbol: "archive" })]);
  }

  function onkeydown(event) {
    const links = [...list.querySelectorAll("a:not(.shortcut), button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && event.target === filter) list.querySelector(".thread")?.click();
    else if (step)
      (links[links.indexOf(event.target) + step] ?? (step < 0 ? filter : null))?.focus();
    else return;
    event.preventDefault();
  }

  const redraw = oncePerFrame(draw);
  subscribe(({ pending, threads, words }) => (pending || threads.length || words) && redraw());
  list.addEventListener("pointerleave", redraw);
  addEventListener("hashchange", () => {
    draw();
    if (!list.matches(":hover"))
      list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  });
  draw();
  const brand = h("div.brand", h("img", { src: "icon.svg", alt: "" }), "Threadpost");
  const theme = button("Switch between light and dark", switchTheme, {
    look: "bare",
    symbol: "theme",
  });
  const element = h(
    "nav.sidebar",
    { "aria-label": "Threads", onkeydown },
    h("header", brand, create),
    top,
    filter,
    list,
    h("footer", low, stopAll("quiet"), notifications(), theme),
  );
  return { element, filter };
}

/** Every id starts alike, as does every branch that the hub made, so that part matches nothing. */
function matches({ title, threadId, status, provider, branch, project }, query) {
  if (!query) return true;
  const ownBranch = branch?.endsWith(threadId) ? null : branch;
  const facts = [title, status, provider, ownBranch, projectName(project)];
  const idStart = query.replace(/^(#|threadpost\/)?thread_/, "");
  const mayBeId = idStart !== query || query.length >= LEAST_ID_CHARS;
  if (mayBeId && threadId.startsWith(`thread_${idStart}`)) return true;
  return facts.some((fact) => fact?.toLowerCase().includes(query));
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

  project: ({ project, ...item }) =>
    h(
      "div.project",
      { "aria-current": item.current && "page" },
      h("a", { href: item.id, title: projectFolder(project) }, h("bdi", projectName(project))),
      h("a.shortcut", { href: href("project", project) }, icon("conversation"), "Conversation"),
    ),

  thread({ row, depth, unread, ...item }) {
    const reason = why(row);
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
        unread && unreadMark(),
        status(row.status),
      ),
      h("div.details", agentFact(row), branchFact(row), creator, mail),
      reason && h("p.reason", { title: row.reason }, reason),
    );
  },
};

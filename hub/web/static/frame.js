// The page around the views: the sidebar, the current view, and the keys that lead between them.

import { archivedView } from "./archived-view.js";
import { toasts } from "./controls.js";
import { conversationView } from "./conversation-view.js";
import { fill, h } from "./dom.js";
import { hubWords } from "./format.js";
import { needs } from "./needs.js";
import { needsView } from "./needs-view.js";
import { newThreadView } from "./new-thread-view.js";
import { currentRoute, go, href } from "./routes.js";
import { sidebar } from "./sidebar.js";
import { activeThreads, projects, store, subscribe } from "./store.js";
import { threadView } from "./thread-view.js";

const VIEWS = new Map([
  ["thread", threadView],
  ["project", conversationView],
  ["needs", needsView],
  ["archived", archivedView],
  ["new", newThreadView],
]);
const OFFLINE =
  "Reconnecting to the hub. Your drafts are kept. If it was shut down, run `threadpost`.";

/** Builds the page, once the store has the present. */
export function frame() {
  const main = h("main.view", { tabindex: -1 });
  const banner = h("p.banner", { role: "alert", hidden: true }, hubWords(OFFLINE));
  const threads = sidebar();
  const shade = h("div.shade", { onclick: () => showSidebar(false) });
  const element = h("div.frame", threads.element, shade, h("div.pane", banner, main), toasts);
  let leaving;

  /** Only at phone width is it ever hidden. */
  function showSidebar(open) {
    element.classList.toggle("sidebar-open", open);
  }

  function showView() {
    const { view, subject } = currentRoute();
    if (!VIEWS.has(view) || (!subject && ["thread", "project"].includes(view))) {
      return location.replace(firstView());
    }
    leaving?.abort();
    leaving = new AbortController();
    document.querySelector("dialog")?.close();
    fill(main, VIEWS.get(view)(subject, leaving.signal));
    showSidebar(false);
    // On a touch screen, focus in the composer would cover half of the view with a keyboard.
    const composer =
      matchMedia("(hover: hover)").matches && main.querySelector("form:not([hidden]) textarea");
    (composer || main).focus();
  }

  function showState() {
    const count = needs().length;
    document.title = count ? `(${count}) Threadpost` : "Threadpost";
    element.classList.toggle("needed", count > 0);
    banner.hidden = store.link !== "offline";
  }

  function findThread() {
    showSidebar(true);
    threads.filter.focus();
    threads.filter.select();
  }

  const shortcuts = new Map([
    ["/", findThread],
    ["n", () => go("new")],
    ["y", () => go("needs")],
  ]);
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (event.key === "Escape") {
      showSidebar(false);
      main.focus();
    } else if (shortcuts.has(event.key) && !event.target.matches("input, textarea, select")) {
      event.preventDefault();
      shortcuts.get(event.key)();
    }
  });
  document.addEventListener("open-sidebar", () => {
    showSidebar(true);
    threads.element.querySelector("a").focus();
  });
  threads.element.addEventListener(
    "click",
    (event) => event.target.closest("a") && showSidebar(false),
  );
  addEventListener("hashchange", showView);
  subscribe(showState);
  showState();
  return { element, showView };
}

function firstView() {
  const [project] = projects().keys();
  return project && activeThreads(project).length ? href("project", project) : href("new");
}

// The page around the views: the sidebar, the current view, and the keys that lead between them.

import { archivedView } from "./archived-view.js";
import { toasts } from "./controls.js";
import { conversationView } from "./conversation-view.js";
import { fill, h } from "./dom.js";
import { hubWords } from "./format.js";
import { needs } from "./needs.js";
import { needsView } from "./needs-view.js";
import { newThreadView } from "./new-thread-view.js";
import { overviewView } from "./overview-view.js";
import { currentRoute, go, href } from "./routes.js";
import { searchView } from "./search-view.js";
import { sidebar } from "./sidebar.js";
import { activeThreads, projectOnScreen, projects, store, subscribe } from "./store.js";
import { changesView, threadView } from "./thread-view.js";

const VIEWS = new Map([
  ["thread", threadView],
  ["changes", changesView],
  ["overview", overviewView],
  ["project", conversationView],
  ["search", searchView],
  ["needs", needsView],
  ["archived", archivedView],
  ["new", newThreadView],
]);
const WITHOUT_SUBJECT = ["needs", "archived", "new"];
const OFFLINE =
  "Reconnecting to the hub. What you see may be out of date, and your drafts are kept. " +
  "If it was shut down, run `threadpost`.";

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
    const { view, subject, options } = currentRoute();
    if (!VIEWS.has(view) || (!subject && !WITHOUT_SUBJECT.includes(view))) {
      return location.replace(firstView());
    }
    leaving?.abort();
    leaving = new AbortController();
    document.querySelector("dialog")?.close();
    fill(main, VIEWS.get(view)(subject, leaving.signal, options));
    showSidebar(false);
    // On a touch screen, focus in the composer would cover half of the view with a keyboard.
    const box = matchMedia("(hover: hover)").matches && main.querySelector("[data-focus]");
    (box?.checkVisibility?.() ? box : main).focus();
  }

  function showState() {
    const count = needs().length;
    document.title = count ? `(${count}) Threadpost` : "Threadpost";
    element.classList.toggle("needed", count > 0);
    element.classList.toggle("offline", store.link === "offline");
    banner.hidden = store.link !== "offline";
  }

  function findThread() {
    showSidebar(true);
    threads.filter.focus();
    threads.filter.select();
  }

  const shortcuts = new Map([
    ["/", findThread],
    ["n", () => go("new", projectOnScreen())],
    ["s", () => go("search", projectOnScreen() ?? projects().keys().next().value)],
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

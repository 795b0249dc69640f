// A scrolling list that grows at its end as things happen, and pages back in time at its start.

import { button, problem, toast } from "./controls.js";
import { h, paced } from "./dom.js";
import { follower } from "./follower.js";
import { subscribe } from "./store.js";

const PAGE_ITEMS = 80;
const SEEKING_PAGE_ITEMS = 200;
const MOST_ITEMS = 600; // A view that is left open must not grow for ever.

/**
 * `load(cursor, limit)` gives `{items, cursor}`, oldest first; an item has an `id` and an `at`.
 * `pick(entries)` gives the items among the feed's entries. `draw(items)` fills `content`, and
 * gives each element its items' ids as `data-ids`. `target` is the id of an item to open at.
 */
export function timeline({ label, content, target, load, pick, draw, signal }) {
  let items = null; // Until the hub has answered, it is not known that there are none.
  let cursor;
  let firstUndrawn = null; // Far back in time, what follows is drawn only as it is scrolled to.
  let loads = Promise.resolve();
  let duringLoad = null;

  const earlier = button("Show earlier", () => queue(loadEarlier), { look: "quiet" });
  const latest = button("Latest", toEnd, { symbol: "down" });
  const start = h("div.earlier", { hidden: true }, earlier);
  const failure = problem();
  const attributes = { tabindex: 0, role: "region", "aria-label": label };
  const scroller = h("div.scroller", attributes, failure.element, start, content);
  const end = follower(scroller, onScroll, signal);
  const showSoon = paced(show);
  latest.hidden = true;

  function toEnd() {
    if (firstUndrawn) queue(loadLatest);
    firstUndrawn = null;
    end.follow();
    latest.hidden = true;
  }

  function onScroll({ nearStart, nearEnd }) {
    if (firstUndrawn) end.leave();
    latest.hidden = end.isFollowed();
    if (firstUndrawn && nearEnd) drawOnFrom(firstUndrawn);
    if (nearStart && !end.isFollowed() && cursor && !duringLoad) queue(loadEarlier);
  }

  function show() {
    if (!items) return;
    const all = [...items.values()];
    const cut = firstUndrawn ? all.findIndex(({ id }) => id === firstUndrawn) : -1;
    start.hidden = !cursor;
    end.keepUp(() => draw(cut < 0 ? all : all.slice(0, cut)));
  }

  function drawOnFrom(id) {
    const rest = [...items.values()].slice([...items.keys()].indexOf(id) + PAGE_ITEMS);
    firstUndrawn = rest.find((item) => !item.continues)?.id;
    show();
  }

  function take(news) {
    const oldest = items.values().next().value;
    for (const item of news) {
      const known = items.get(item.id);
      if (known) items.set(item.id, { ...item, at: known.at });
      else if (!cursor || !oldest || item.at > oldest.at) items.set(item.id, item);
    }
  }

  /** What the feed says while a page is on its way may be the newer, so it is taken after. */
  function queue(work) {
    loads = loads.then(async () => {
      if (signal.aborted) return;
      duringLoad = [];
      await work().then(failure.clear, failure.show);
      if (items) take(duringLoad);
      duringLoad = null;
      show();
    });
    return loads;
  }

  async function loadLatest() {
    const kept = end.isFollowed() || !items ? [] : [...items.values()];
    const page = await load(undefined, Math.max(kept.length, PAGE_ITEMS));
    const overlap = kept.findIndex(({ id }) => id === page.items[0]?.id);
    if (overlap < 0) cursor = page.cursor;
    items = byId(kept.slice(0, Math.max(overlap, 0)), page.items);
    if (target) await seek();
  }

  async function loadEarlier() {
    if (!cursor) return;
    const page = await load(cursor, PAGE_ITEMS);
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    [items, cursor] = [byId(page.items, items.values()), page.cursor];
    show();
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  async function seek() {
    const pages = [{ items: [...items.values()], cursor }];
    const isFound = () => pages[0].items.some(({ id }) => id === target);
    while (!isFound() && pages[0].cursor && !signal.aborted) {
      pages.unshift(await load(pages[0].cursor, SEEKING_PAGE_ITEMS));
    }
    if (isFound()) {
      [items, cursor] = [byId(...pages.map((page) => page.items)), pages[0].cursor];
      end.leave();
      drawOnFrom(target);
      const element = content.querySelector(`[data-ids~="${CSS.escape(target)}"]`);
      element?.setAttribute("aria-current", "true");
      element?.scrollIntoView({
        block: element.offsetHeight > innerHeight / 2 ? "start" : "center",
      });
    } else if (!signal.aborted) toast("That message is no longer here.");
    target = null;
  }

  subscribe((update) => {
    if (update.whole) return queue(loadLatest);
    const news = pick(update.entries);
    if (!news.length) return;
    if (duringLoad) return duringLoad.push(...news);
    const isTooLong = () => end.isFollowed() && items.size + news.length > MOST_ITEMS;
    if (!items || isTooLong()) return queue(loadLatest);
    take(news);
    showSoon();
  }, signal);

  queue(loadLatest);
  return { element: h("div.timeline", scroller, h("div.latest", latest)), toEnd, redraw: show };
}

function byId(...lists) {
  return new Map(lists.flatMap((list) => [...list]).map((item) => [item.id, item]));
}

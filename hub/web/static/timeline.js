// A scrolling list that grows at its end as things happen, and pages back in time at its start.

import { button, toast } from "./controls.js";
import { h } from "./dom.js";
import { subscribe } from "./store.js";

const PAGE_ITEMS = 80;
const MOST_ITEMS = 600; // A view that is left open must not grow for ever.
const NEAR_END_PIXELS = 40;

/**
 * `load(cursor, limit)` gives `{items, cursor}`, oldest first; an item has an `id` and an `at`.
 * `pick(entries)` gives the items among the feed's entries. `draw(items)` fills `content`.
 */
export function timeline({ label, content, load, pick, draw, signal }) {
  let items = new Map();
  let cursor;
  let atEnd = true;
  let loads = Promise.resolve();
  let duringLoad = null;

  const earlier = button("Show earlier", () => queue(loadEarlier), { look: "quiet" });
  const latest = button("Latest", toEnd, { symbol: "down" });
  const start = h("div.earlier", { hidden: true }, earlier);
  const scroller = h("div.scroller", { tabindex: 0, role: "region", "aria-label": label });
  const element = h("div.timeline", scroller, h("div.latest", latest));
  scroller.append(start, content);
  latest.hidden = true;

  function toEnd() {
    scroller.scrollTop = scroller.scrollHeight;
    atEnd = latest.hidden = true;
  }

  function show() {
    start.hidden = !cursor;
    draw([...items.values()]);
    if (atEnd) toEnd();
  }

  function take(news) {
    const oldest = items.values().next().value;
    for (const item of news) {
      const known = items.get(item.id);
      if (known) items.set(item.id, { ...item, at: known.at });
      else if (!cursor || item.at > oldest.at) items.set(item.id, item);
    }
  }

  /** What the feed says while a page is on its way may be the newer, so it is taken after. */
  function queue(work) {
    loads = loads.then(async () => {
      duringLoad = [];
      try {
        if (!signal.aborted) await work();
      } catch (error) {
        if (error.reason !== "offline" && !signal.aborted) toast(error.message, "error");
      }
      take(duringLoad);
      duringLoad = null;
      show();
    });
    return loads;
  }

  async function loadLatest() {
    const page = await load(undefined, atEnd ? PAGE_ITEMS : Math.max(items.size, PAGE_ITEMS));
    const overlap = atEnd ? -1 : [...items.keys()].indexOf(page.items[0]?.id);
    if (overlap < 0) cursor = page.cursor;
    items = byId([...items.values()].slice(0, Math.max(overlap, 0)), page.items);
  }

  async function loadEarlier() {
    if (!cursor) return;
    const page = await load(cursor, PAGE_ITEMS);
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    [items, cursor] = [byId(page.items, items.values()), page.cursor];
    show();
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  subscribe((update) => {
    if (update.whole) return queue(loadLatest);
    const news = pick(update.entries);
    if (!news.length) return;
    if (duringLoad) return duringLoad.push(...news);
    if (atEnd && items.size + news.length > MOST_ITEMS) return queue(loadLatest);
    take(news);
    show();
  }, signal);

  let lastTop = 0;
  scroller.addEventListener("scroll", () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    // Only scrolling back leaves the end. The content may have grown since we scrolled to it.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) atEnd = true;
    else if (scrollTop < lastTop) atEnd = false;
    [lastTop, latest.hidden] = [scrollTop, atEnd];
    if (!atEnd && cursor && !duringLoad && scrollTop < clientHeight / 2) queue(loadEarlier);
  });
  const resizes = new ResizeObserver(() => atEnd && toEnd());
  resizes.observe(scroller);
  signal.addEventListener("abort", () => resizes.disconnect());

  queue(loadLatest);
  return { element, toEnd };
}

function byId(...lists) {
  return new Map(lists.flatMap((list) => [...list]).map((item) => [item.id, item]));
}

// A list that shows a page of its items at a time, or says that it has none.

import { button } from "./controls.js";
import { h, keyedList } from "./dom.js";
import { store } from "./store.js";

const PAGE_ITEMS = 50;

export function pagedList(list, render, nothing) {
  let [items, limit] = [[], PAGE_ITEMS];
  const showPage = keyedList(list, render);
  const more = button("Show more", () => {
    limit += PAGE_ITEMS;
    show(items);
  });

  function show(all) {
    items = all;
    showPage(items.slice(0, limit));
    more.hidden = items.length <= limit;
    nothing.hidden = items.length > 0 || store.link !== "live";
  }

  more.hidden = nothing.hidden = true;
  return { element: h("div.scroller", h("div.column", list, more, nothing)), show };
}

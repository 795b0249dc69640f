// "Needs you": all that waits for the operator, in every project.

import { releaseAll } from "./actions.js";
import { card } from "./cards.js";
import { button, empty, viewHeader } from "./controls.js";
import { h, keyedList, oncePerFrame } from "./dom.js";
import { needs } from "./needs.js";
import { subscribe } from "./store.js";

const PAGE_CARDS = 50;

export function needsView(_, signal) {
  let limit = PAGE_CARDS;
  const list = h("div.cards");
  const show = keyedList(list, card);
  const more = button("Show more", () => {
    limit += PAGE_CARDS;
    draw();
  });
  const nothing = empty(
    "check",
    "Nothing needs you",
    h("p", "Permission requests, proposed threads, and held or failed mail come here."),
    h("p", "The tab’s title counts them, so you can work elsewhere."),
  );

  function draw() {
    const items = needs();
    show(items.slice(0, limit));
    more.hidden = items.length <= limit;
    nothing.hidden = items.length > 0;
  }

  subscribe(oncePerFrame(draw), signal);
  draw();
  const header = viewHeader("Needs you", "In every project", releaseAll());
  return [header, h("div.scroller", h("div.column", list, more, nothing))];
}

// "Needs you": all that waits for the operator, in every project.

import { releaseAll } from "./actions.js";
import { card } from "./cards.js";
import { empty, viewHeader } from "./controls.js";
import { h, oncePerFrame } from "./dom.js";
import { needs } from "./needs.js";
import { pagedList } from "./paged-list.js";
import { subscribe } from "./store.js";

export function needsView(_, signal) {
  const nothing = empty(
    "check",
    "Nothing needs you",
    h("p", "Permission requests, proposed threads, and held or failed mail come here."),
    h("p", "The tab’s title counts them, so you can work elsewhere."),
  );
  const list = pagedList(h("div.cards"), card, nothing);
  const draw = () => list.show(needs());
  subscribe(oncePerFrame(draw), signal);
  draw();
  return [viewHeader("Needs you", "In every project", releaseAll()), list.element];
}

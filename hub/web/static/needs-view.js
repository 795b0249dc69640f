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
    h("p", "Requests, questions, proposed threads and all that is stuck come here."),
    h("p", "The tab’s title counts them, so you can work elsewhere."),
  );
  const list = pagedList(h("div.cards"), card, nothing);
  const release = releaseAll();

  function draw() {
    const items = needs();
    list.show(items);
    release.hidden = !items.some(({ kind }) => kind === "held" || kind === "failed");
  }

  subscribe(oncePerFrame(draw), signal);
  draw();
  return [viewHeader("Needs you", "In every project", release), list.element];
}

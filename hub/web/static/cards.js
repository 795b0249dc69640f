// A card for each thing that waits for the operator.

import { KINDS } from "./card-kinds.js";
import { h, keyedList, oncePerFrame } from "./dom.js";
import { projectFolder, projectName, time } from "./format.js";
import { icon } from "./icons.js";
import { needs } from "./needs.js";
import { href } from "./routes.js";
import { steady } from "./steady.js";
import { subscribe } from "./store.js";

export function card(item) {
  const { symbol, heading, body, actions, update } = KINDS[item.kind](item);
  const project = h("span", { title: projectFolder(item.project) }, projectName(item.project));
  const origin = h("span.origin", project, item.createdAt && time(item.createdAt));
  const header = h("header", icon(symbol), h("h2", heading), origin);
  const parts = [header, h("div.body", body), actions && h("footer", actions)];
  const element = h("article.card", { "data-kind": item.kind }, parts);
  element.update = update;
  return steady(element);
}

/** The first of the needs that `concerns` picks, where the operator is already looking. */
export function dock(concerns, signal) {
  const element = h("section.dock", { "aria-label": "Waiting for you" });
  const more = ({ count }) => h("a.more", { href: href("needs") }, `${count} more in Needs you`);
  const show = keyedList(element, (item) => (item.kind ? card(item) : more(item)));
  const draw = () => {
    const [first, ...rest] = needs().filter(concerns);
    show([first, rest.length && { id: "more", count: rest.length }].filter(Boolean));
  };
  subscribe(oncePerFrame(draw), signal);
  draw();
  return element;
}

// The few facts that go with a thread's title.

import { h } from "./dom.js";
import { counted, hubWords, money, time, tokens } from "./format.js";
import { icon } from "./icons.js";
import { name } from "./names.js";

const NEARLY_FULL_PERCENT = 80;
const NAMES_IN_A_WAIT = 3;

export function agentFact({ provider, model, terminal }) {
  const words = model ? `${provider} · ${model}` : provider;
  const title = terminal ? "It runs in a terminal of yours" : "Its agent";
  return h("span.fact", { title }, terminal && icon("terminal"), h("span", words));
}

export function branchFact({ branch }) {
  return branch && h("span.fact.branch", { title: branch }, icon("branch"), h("bdi", branch));
}

export function permissionsFact({ permissions }) {
  const words = { allow: "never asks", workspace: "asks outside its workspace" }[permissions];
  return words && h("span.fact", { "data-level": permissions }, icon("shield"), words);
}

/** Only what its agent has reported. */
export function usageFacts({ usage = {} }) {
  const { contextPercent: fill } = usage;
  const nearlyFull = fill >= NEARLY_FULL_PERCENT ? ".warning" : "";
  return [
    usage.tokens > 0 && h("span.fact", `${tokens(usage.tokens)} tokens`),
    fill != null && h(`span.fact${nearlyFull}`, `context ${Math.round(fill)}%`),
    usage.cost != null && h("span.fact", money(usage.cost)),
  ];
}

/** Why a thread stands as it does, if there is anything to say. */
export function why({ reason, waitsFor }) {
  // The hub words a wait with ids, which suits agents.
  if (!waitsFor || !reason?.includes(waitsFor.until)) return reason && hubWords(reason);
  const { threadIds, until } = waitsFor;
  if (!threadIds.length) return ["It waits until ", time(until), "."];
  const named = threadIds.slice(0, NAMES_IN_A_WAIT).map((id, at) => [at > 0 && ", ", name(id)]);
  const others = threadIds.length - named.length;
  const rest = others > 0 && ` and ${counted(others, "other")}`;
  return ["It waits for ", named, rest, ", until ", time(until), " at the latest."];
}

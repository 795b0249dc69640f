// The few facts that go with a thread's title.

import { h } from "./dom.js";
import { icon } from "./icons.js";

export function agentFact({ provider, model, terminal }) {
  const words = model ? `${provider} · ${model}` : provider;
  const title = terminal ? "It runs in a terminal of yours" : "Its agent";
  return h("span.fact", { title }, terminal && icon("terminal"), h("span", words));
}

export function branchFact({ branch }) {
  return branch && h("span.fact.branch", { title: branch }, icon("branch"), h("bdi", branch));
}

// What the views of a project share: how its threads stand, what they used, and the header.

import { keepArchived } from "./archived.js";
import { linkButton, tabs, viewHeader } from "./controls.js";
import { h, oncePerFrame, slot } from "./dom.js";
import { money, projectFolder, projectName, tokens } from "./format.js";
import { lastWords } from "./last-words.js";
import { concerned, needs } from "./needs.js";
import { href } from "./routes.js";
import { activeThreads, store, subscribe } from "./store.js";

const TABS = { overview: "Overview", project: "Conversation", search: "Search" };
const FAILURES = ["failed", "blocked"];

export const BAD_ENDS = {
  failed: "Its last turn failed.",
  refused: "Its model declined the last turn.",
  cut_short: "Its last turn was cut short.",
};

export const OUTCOMES = {
  needs: "Waiting for you",
  failed: "Failed",
  working: "At work",
  finished: "Finished",
  quiet: "Quiet",
};

/** The project's active threads under the keys of `OUTCOMES`, as `{row, need}`. */
export function outcomes(project) {
  const needsOf = Map.groupBy(needs(), concerned);
  const all = activeThreads(project).map((row) => ({ row, need: needsOf.get(row.threadId)?.[0] }));
  return Object.groupBy(all, outcome);
}

function outcome({ row, need }) {
  if (need) return FAILURES.includes(need.kind) ? "failed" : "needs";
  if (row.status === "working" || row.waitsFor) return "working";
  if (row.lastTurn in BAD_ENDS) return "failed";
  const hasEnded = row.lastTurn ? row.lastTurn === "completed" : lastWords(row.threadId);
  return hasEnded && !row.queued ? "finished" : "quiet";
}

/** Archived threads count too. `isPartial` says that some of the tokens have no reported cost. */
export function usageOf(project) {
  const rows = [...store.threads.values()].filter((row) => row.project === project && row.usage);
  const priced = rows.filter(({ usage }) => usage.cost != null);
  const sum = (key) => rows.reduce((total, { usage }) => total + (usage[key] ?? 0), 0);
  return {
    tokens: sum("tokens") > 0 && `${tokens(sum("tokens"))} tokens`,
    cost: priced.length > 0 && money(sum("cost")),
    isPartial: priced.length < rows.length,
  };
}

export function projectHeader(project, signal, ...tools) {
  const glance = h("span");
  const show = slot(glance, (words) => h("span", words));

  function draw() {
    const groups = outcomes(project);
    const counts = Object.entries(OUTCOMES).map(
      ([key, words]) => groups[key] && `${groups[key].length} ${words.toLowerCase()}`,
    );
    const { tokens, cost, isPartial } = usageOf(project);
    const price = cost && (isPartial ? `at least ${cost}` : cost);
    show([...counts, tokens, price].filter(Boolean).join(" · "));
  }

  keepArchived(project, signal);
  subscribe(oncePerFrame(draw), signal);
  draw();
  const heading = h("span", { title: projectFolder(project) }, projectName(project));
  const create = linkButton("New thread", href("new", project), { symbol: "plus", look: "quiet" });
  return [viewHeader(heading, glance, create), tabs(TABS, project, tools)];
}

// Finding words in a project's mail and transcripts.

import { call } from "./api.js";
import { empty, problem } from "./controls.js";
import { fill, h } from "./dom.js";
import { counted, time, visible } from "./format.js";
import { enrol, party } from "./names.js";
import { projectHeader } from "./project.js";
import { amend, href } from "./routes.js";

const MOST_HITS = 100;
const PAUSE_MILLISECONDS = 250;
const SOURCES = { agent: "said", tool: "in a tool call", hub: "in a note" };

export function searchView(project, signal, { text: first = "" }) {
  const results = h("div.hits", { "aria-live": "polite" });
  const failure = problem();
  const label = "Search mail and transcripts";
  const input = h("input", {
    type: "search",
    value: first,
    placeholder: label,
    "aria-label": label,
    "data-focus": true,
    oninput() {
      clearTimeout(pause);
      amend({ text: input.value });
      pause = setTimeout(search, PAUSE_MILLISECONDS);
    },
  });
  let pause;

  async function search() {
    const text = input.value.trim();
    const isLatest = () => text === input.value.trim();
    try {
      const hits = text ? await call("search", { text, project, limit: MOST_HITS }) : [];
      if (!isLatest()) return;
      failure.clear();
      enrol(
        project,
        hits.flatMap(({ threadId, from }) => [threadId, from ?? threadId]),
      );
      fill(
        results,
        text && summary(hits),
        hits.map((it) => hit(it, text)),
      );
    } catch (error) {
      if (!isLatest()) return;
      failure.show(error);
      fill(results);
    }
  }

  search();
  const column = h("div.column.search", input, failure.element, results);
  return [projectHeader(project, signal), h("div.scroller", column)];
}

function summary({ length }) {
  if (!length) return empty("search", "Nothing was found", h("p", "Archived threads count too."));
  const isCut = length === MOST_HITS;
  return h("small", isCut ? `The latest ${length} results` : counted(length, "result"));
}

function hit({ id, threadId, role, from, at, text }, wanted) {
  const source = from
    ? [party(from), " → ", party(threadId)]
    : [party(threadId), " ", h("small", SOURCES[role])];
  const pattern = new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  const parts = text.split(pattern).map(visible);
  return h(
    "a.hit",
    { href: href("thread", threadId, { at: id }) },
    h("div.top", h("span.route", source), time(at)),
    h(
      "p",
      parts.map((part, index) => (index % 2 ? h("mark", part) : part)),
    ),
  );
}

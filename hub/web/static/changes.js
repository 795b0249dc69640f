// What a thread has changed in its worktree, and which other threads changed the same files.

import { call } from "./api.js";
import { codeBlock } from "./code.js";
import { button, empty, guarded, problem } from "./controls.js";
import { h, keyedList, slot } from "./dom.js";
import { counted, visible } from "./format.js";
import { icon } from "./icons.js";
import { nameLink } from "./names.js";
import { subscribe } from "./store.js";

const OPEN_LINES = 1500; // Of all files together. The rest are drawn when they are opened.
const MOST_FILES = 1000;
const MOST_COMMITS = 20;
const MOST_PATHS = 8;

export function changes({ threadId, status }, signal) {
  const [top, list] = [h("div"), h("div.files")];
  const failure = problem();
  const showTop = slot(top, (diff) => overview(diff, refresh));
  const showFiles = keyedList(list, file);

  const refresh = guarded(async () => {
    const { patch = "", ...diff } = await call("diff", { thread: threadId, patch: true });
    failure.clear();
    showTop(diff);
    showFiles(files(diff, patch));
  }, failure.show);

  // It costs a git command for each worktree, so not at every change.
  subscribe(({ whole, threads }) => {
    const now = threads.find((row) => row.threadId === threadId)?.status ?? status;
    if (whole || (status === "working" && now !== status)) refresh();
    status = now;
  }, signal);
  refresh();
  return h("div.scroller", h("div.column.changes", failure.element, top, list));
}

function files({ files, uncommitted, overlaps }, patch) {
  // A file that changed its type has two parts under one heading.
  const sections = patch.split(/(?<=\n)(?=diff --git )/);
  const parts = [...Map.groupBy(sections, (part) => part.split("\n", 1)[0]).values()];
  let room = OPEN_LINES;
  return files.slice(0, MOST_FILES).map((it, index) => {
    room -= it.added + it.removed;
    return {
      ...it,
      id: it.path,
      open: room >= 0,
      text: parts[index]?.map(hunks).join(""),
      isUncommitted: uncommitted.includes(it.path),
      others: overlaps.filter(({ paths }) => paths.includes(it.path)).length,
    };
  });
}

/** Without git's heading, unless that is all that there is, as for a binary file. */
function hunks(part) {
  const start = part.indexOf("\n@@ ");
  return part.slice((start < 0 ? part.indexOf("\n") : start) + 1);
}

function overview({ files, commits, overlaps, uncommitted, patchIsCut }, refresh) {
  const again = button("Refresh", refresh, { look: "quiet", symbol: "restore" });
  if (!files.length && !commits.length) return empty("branch", "Nothing has changed yet", again);
  const sum = (key) => files.reduce((total, it) => total + it[key], 0);
  const size = `${counted(files.length, "file")} changed`;
  const made = `${counted(commits.length, "commit")}`;
  const loose =
    uncommitted.length > 0 && `, and ${counted(uncommitted.length, "file")} not committed`;
  const commit = ({ commit, subject }) => h("li", h("code", commit.slice(0, 8)), visible(subject));
  const isCut = patchIsCut || files.length > MOST_FILES;
  return h(
    "section.summary",
    h(
      "header",
      h("h2", size),
      counts(sum("added"), sum("removed")),
      h("small", made, loose),
      again,
    ),
    h("ul.commits", commits.slice(0, MOST_COMMITS).map(commit), more(commits, MOST_COMMITS, "li")),
    overlaps.length > 0 && h("div.callout", overlaps.map(overlap)),
    isCut && h("p.problem", "This is too large to show whole. git shows the rest in the worktree."),
  );
}

function overlap({ threadId, paths }) {
  const path = (it, index) => [index > 0 && ", ", h("code", visible(it))];
  const listed = [paths.slice(0, MOST_PATHS).map(path), " ", more(paths, MOST_PATHS, "span")];
  return h("p", nameLink(threadId), " has also changed ", listed);
}

function more({ length }, shown, tag) {
  return length > shown && h(tag, `and ${(length - shown).toLocaleString("en")} more`);
}

function counts(added, removed) {
  if (added === null) return h("small", "binary");
  return h("span.counts", h("span.plus", `+${added}`), " ", h("span.minus", `−${removed}`));
}

function file({ path, added, removed, open, text, isUncommitted, others }) {
  const summary = h(
    "summary",
    icon("chevron"),
    h("code", visible(path)),
    others > 0 && h("small.shared", `also in ${counted(others, "other thread")}`),
    isUncommitted && h("small", "not committed"),
    counts(added, removed),
  );
  const element = h("details.file", { open }, summary);
  const unfold = () => text && element.append(codeBlock(text, "diff"));
  element.addEventListener("toggle", unfold, { once: true });
  return element;
}

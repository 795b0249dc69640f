// Text that is shown exactly as it is: code, commands and diffs.

import { button, toast } from "./controls.js";
import { h } from "./dom.js";
import { visible } from "./format.js";

const DIFF_START = /^--- .*\n\+\+\+ /m;
const DIFF_LINES = [
  [/^(---|\+\+\+) /, "file"],
  [/^@@/, "hunk"],
  [/^\+/, "added"],
  [/^-/, "removed"],
];
const COLOURED_LINES = 5000; // An element for each line of a huge diff would freeze the tab.

export function codeBlock(text, language = "") {
  const shown = visible(text).replace(/\n$/, "");
  const lines = shown.split("\n");
  const coloured = (language === "diff" || isDiff(shown)) && lines.length <= COLOURED_LINES;
  const content = coloured
    ? lines.map((line) => h(`span.line.${kindOf(line)}`, `${line}\n`))
    : shown;
  const copy = async () => {
    await navigator.clipboard.writeText(shown);
    toast("Copied.");
  };
  const copier = button("Copy", copy, { look: "bare", symbol: "copy" });
  return h("div.code", h("pre", h("code", content)), copier);
}

export function isDiff(text) {
  return DIFF_START.test(text);
}

export function changedLines(diff) {
  const { added = [], removed = [] } = Object.groupBy(diff.split("\n"), kindOf);
  return `+${added.length} −${removed.length}`;
}

function kindOf(line) {
  return DIFF_LINES.find(([pattern]) => pattern.test(line))?.[1] ?? "same";
}

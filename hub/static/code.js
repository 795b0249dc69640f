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
  const isDiff = language === "diff" || DIFF_START.test(shown);
  const content = isDiff && lines.length <= COLOURED_LINES ? lines.map(diffLine) : shown;
  const copy = async () => {
    await navigator.clipboard.writeText(shown);
    toast("Copied.");
  };
  const copier = button("Copy", copy, { look: "bare", symbol: "copy" });
  return h("div.code", h("pre", h("code", content)), copier);
}

function diffLine(line) {
  const [, kind = "same"] = DIFF_LINES.find(([pattern]) => pattern.test(line)) ?? [];
  return h(`span.line.${kind}`, `${line}\n`);
}

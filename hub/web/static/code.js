// Text that is shown exactly as it is: code, commands and diffs.

import { button, toast } from "./controls.js";
import { diffLines, isDiff } from "./diffs.js";
import { h } from "./dom.js";
import { counted, unseenIn, visible } from "./format.js";

// Beyond these, colours would freeze the tab.
const COLOURED_DIFF_LINES = 5000;
const COLOURED_CHARS = 60_000;
const COLOURED_LINE_CHARS = 1000;

export function codeBlock(text, language = "") {
  const source = text.replace(/\n$/, "");
  const copier = button("Copy", () => copy(block.source), { look: "bare", symbol: "copy" });
  const block = h("div.code", h("pre", h("code", coloured(visible(source), language))), copier);
  block.source = source;
  return block;
}

async function copy(text) {
  await navigator.clipboard.writeText(text);
  const unseen = unseenIn(text);
  toast(unseen ? `Copied, with ${counted(unseen, "invisible character")}.` : "Copied.");
}

function coloured(text, language) {
  if (language === "diff" || (!language && isDiff(text))) {
    const lines = diffLines(text);
    const draw = ({ line, kind }) => h(`span.line.${kind}`, `${line}\n`);
    return lines.length <= COLOURED_DIFF_LINES ? lines.map(draw) : text;
  }
  const grammar = Prism.languages[language.toLowerCase()];
  const isSmall = () =>
    text.length <= COLOURED_CHARS &&
    text.split("\n").every((line) => line.length <= COLOURED_LINE_CHARS);
  return grammar?.constructor === Object && isSmall() ? spans(Prism.tokenize(text, grammar)) : text;
}

/** Prism only finds the tokens, so that no text becomes markup. */
function spans(token) {
  if (typeof token === "string") return token;
  if (Array.isArray(token)) return token.map(spans);
  return h("span", { "data-token": token.type }, spans(token.content));
}

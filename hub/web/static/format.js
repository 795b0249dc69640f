// Numbers, times and paths, for people.

import { h } from "./dom.js";

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const WHOLE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const COMMAND_OR_TIME = /(`[^`\n]+`|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)/;
const EXCERPT_CHARS = 300;

// What follows Escape in the codes that set a terminal's colours, and nothing that hides text.
const COLOUR_CODE = /^(\[[\d;:]*[mK]|\(B)/;

// All that is invisible, or that reorders a line, and so could make a command read as another.
const UNSEEN =
  /(?![\t\n])[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

export function visible(text) {
  const spell = (char) => `\\u{${char.codePointAt(0).toString(16)}}`;
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, spell);
}

export function unseenIn(text) {
  return text.replaceAll("\r\n", "\n").match(UNSEEN)?.length ?? 0;
}

/** For a program's output, and never for what the operator consents to. */
export function withoutColours(text) {
  const [first, ...rest] = text.split("\x1b");
  const plain = (part) => (COLOUR_CODE.test(part) ? part.replace(COLOUR_CODE, "") : `\x1b${part}`);
  return first + rest.map(plain).join("");
}

/** The start of some Markdown, as plain words. */
export function excerpt(text) {
  const marks = /^```.*$|^#+ |\*\*| ?\(`thread_\w+`\)|`/gm;
  return visible(text.slice(0, EXCERPT_CHARS)).replace(marks, "");
}

export function tokens(count) {
  return COMPACT.format(count);
}

export function money(dollars) {
  return dollars > 0 && dollars < 0.005 ? "<$0.01" : DOLLARS.format(dollars);
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function time(iso) {
  const at = new Date(iso);
  const day = at.toDateString() === new Date().toDateString() ? "" : `${DAY.format(at)} `;
  return h("time", { datetime: iso, title: WHOLE.format(at) }, day + TIME.format(at));
}

export function projectFolder(project) {
  return project.replace(/\/\.git$/, "");
}

export function projectName(project) {
  return projectFolder(project).split("/").pop() || "/";
}

/** The hub's own words, in which backticks mark a command, and times are in UTC. */
export function hubWords(text) {
  function marked(part) {
    if (part.startsWith("`")) return h("code", part.slice(1, -1));
    return Date.parse(part) ? time(part) : part;
  }
  return text.split(COMMAND_OR_TIME).map((part, index) => (index % 2 ? marked(part) : part));
}

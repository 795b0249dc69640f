// Numbers, times and paths, for people.

import { h } from "./dom.js";

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const WHOLE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

// All that is invisible, or that reorders a line, and so could make a command read as another.
const UNSEEN =
  /(?![\t\n])[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

export function visible(text) {
  const spell = (char) => `\\u{${char.codePointAt(0).toString(16)}}`;
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, spell);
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

/** The hub's own words, in which backticks mark a command. */
export function hubWords(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

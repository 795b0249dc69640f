// How each kind of transcript entry looks.

import { changedLines, codeBlock, isDiff } from "./code.js";
import { status } from "./controls.js";
import { h } from "./dom.js";
import { hubWords, time, visible } from "./format.js";
import { icon } from "./icons.js";
import { markdown, switchableMarkdown } from "./markdown.js";
import { mark, name, nameLink, tint } from "./names.js";

const GLIMPSE_CHARS = 120;
const MENTIONED = /#(thread_[a-z0-9]{8})\b/;

export function entry(shown) {
  return KINDS[shown.role](shown);
}

const KINDS = {
  agent: ({ text }) => h("article.entry.agent", { "aria-label": "The agent" }, markdown(text)),

  operator: ({ text, at, state }) =>
    h(
      "article.entry.operator",
      { "aria-label": "From you" },
      h("div.bubble", withMentions(text)),
      h("footer", time(at), status(state)),
    ),

  thread({ from, text, at, state }) {
    const { body, toggle } = switchableMarkdown(text);
    const sender = [icon("mail"), "From", nameLink(from), h("code", from)];
    const header = h("header", sender, time(at), status(state), toggle);
    return h(
      "article.entry.letter",
      { ...tint(from), "aria-label": "From another thread" },
      header,
      body,
    );
  },

  // The hub's mail is Markdown that it wrote. Its notes quote commands and errors.
  hub: ({ from, text, at, state }) =>
    h(
      "article.entry.notice",
      { "aria-label": "From Threadpost" },
      mark("hub"),
      from ? markdown(text) : h("p.note", hubWords(visible(text))),
      time(at),
      state && state !== "done" && status(state),
    ),

  tool({ text }) {
    const [first, ...rest] = text.split("\n");
    const glimpse = h("span.glimpse", gist(rest.join("\n")));
    const summary = h("summary", icon("chevron"), h("code", visible(first)), glimpse);
    const folded = h("details.entry.tool", { "data-failed": first.endsWith(" (failed)") }, summary);
    // Most are never opened, so their text is drawn only then.
    const unfold = () => folded.append(codeBlock(rest.length ? rest.join("\n") : first));
    folded.addEventListener("toggle", unfold, { once: true });
    return folded;
  },
};

function gist(output) {
  return isDiff(output) ? changedLines(output) : visible(output.slice(0, GLIMPSE_CHARS));
}

function withMentions(text) {
  const mention = (id) => h("span.mention", { title: id }, "#", name(id));
  return text.split(MENTIONED).map((part, index) => (index % 2 ? mention(part) : part));
}

// How each kind of transcript entry looks.

import { codeBlock } from "./code.js";
import { status } from "./controls.js";
import { changedLines, isDiff } from "./diffs.js";
import { h, patch } from "./dom.js";
import { hubWords, time, visible, withoutColours } from "./format.js";
import { icon } from "./icons.js";
import { markdown, switchableMarkdown } from "./markdown.js";
import { splitAtMentions } from "./mentions.js";
import { mark, name, nameLink, tint } from "./names.js";

const GLIMPSE_CHARS = 120;

/** Its element changes in place, so a selection or a click in it outlasts an update. */
export function entry(first) {
  const { element, update } = KINDS[first.role](first);
  const label = ({ id, ids = [id] }) => element.setAttribute("data-ids", ids.join(" "));
  element.update = (changed) => {
    label(changed);
    update(changed);
  };
  label(first);
  return element;
}

const KINDS = {
  agent: redrawn("article.entry.agent", "The agent", ({ text }) => markdown(text)),

  operator: redrawn("article.entry.operator", "From you", ({ text, at, state, granted }) => [
    h("div.bubble", withMentions(text, granted)),
    h("footer", time(at), status(state)),
  ]),

  // The hub's mail is Markdown that it wrote. Its notes quote commands and errors.
  hub: redrawn("article.entry.notice", "From Threadpost", ({ from, text, at, state }) => [
    mark("hub"),
    from ? markdown(text) : h("p.note", hubWords(visible(withoutColours(text)))),
    time(at),
    state && state !== "done" && status(state),
  ]),

  thread: (mail) => letter(mail, "From another thread", mail.from, [icon("mail"), "From"]),

  sent: (mail) => letter(mail, "Sent to another thread", mail.to, [icon("forward"), "To"]),

  tool(first) {
    let { text } = first;
    const element = h("details.entry.tool");

    function update(changed = { text }) {
      text = changed.text;
      const [title, ...rest] = withoutColours(text).split("\n");
      const output = rest.join("\n");
      const glimpse = isDiff(output) ? changedLines(output) : output.slice(0, GLIMPSE_CHARS);
      element.toggleAttribute("data-failed", title.endsWith(" (failed)"));
      patch(element, [
        h(
          "summary",
          icon("chevron"),
          h("code", visible(title)),
          h("span.glimpse", visible(glimpse)),
        ),
        // Most are never opened, so their text is drawn only then.
        element.open && codeBlock(output || title),
      ]);
    }

    element.addEventListener("toggle", () => update());
    update();
    return { element, update };
  },
};

function redrawn(selector, label, content) {
  return (first) => {
    const element = h(selector, { "aria-label": label }, content(first));
    return { element, update: (changed) => patch(element, content(changed)) };
  };
}

function letter({ role, text, at, state }, label, other, lead) {
  const { body, toggle } = switchableMarkdown(text);
  const standing = h("span", status(state));
  const header = h("header", lead, nameLink(other), h("code", other), time(at), standing, toggle);
  const attributes = { ...tint(other), "aria-label": label, "data-sent": role === "sent" };
  return {
    element: h("article.entry.letter", attributes, header, body),
    update: (changed) => patch(standing, status(changed.state)),
  };
}

/** Only a reference whose grant stands is drawn as one. */
function withMentions(text, granted) {
  const title = "This thread may read that transcript";
  return splitAtMentions(text).map(({ written, id }) =>
    granted.includes(id) ? h("span.mention", { title }, icon("eye"), name(id)) : written,
  );
}

// Markdown as elements. markdown-it only parses: its tokens become the few tags listed here.

import { codeBlock } from "./code.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { visible } from "./format.js";

const TAGS = new Set("p blockquote ul ol li table thead tbody tr th td em strong s".split(" "));
const FORMATTED_CHARS = 200_000; // The elements of a longer text would freeze the tab.
const WEB_ADDRESS = /^https?:\/\//i;

// A link definition is shown nowhere, so it could hide words from the operator.
const parser = markdownit({ linkify: true, breaks: true }).disable("reference");
parser.validateLink = (address) => WEB_ADDRESS.test(address);

export function markdown(text) {
  if (text.length > FORMATTED_CHARS) return codeBlock(text, "text");
  const tokens = parser.parse(text, {});
  // Near its limit of nesting, the parser starts to drop text.
  const tooDeep = tokens.some(({ level }) => level > parser.options.maxNesting / 2);
  return tooDeep ? codeBlock(text) : build(tokens, h("div.markdown"));
}

/** Markdown can leave words unshown that a message's recipient reads, so there is a way to all. */
export function switchableMarkdown(text) {
  const body = h("div", markdown(text));
  const toggle = button("Show as written", flip, { look: "bare", symbol: "code" });
  toggle.ariaPressed = "false";
  function flip() {
    const raw = toggle.ariaPressed === "false";
    toggle.ariaPressed = String(raw);
    body.replaceChildren(raw ? codeBlock(text) : markdown(text));
  }
  return { body, toggle };
}

function build(tokens, root) {
  const open = [root];
  for (const token of tokens) {
    const parent = open.at(-1);
    if (token.hidden) continue;
    if (token.nesting > 0) open.push(parent.appendChild(container(token)));
    else if (token.nesting < 0) open.pop();
    else if (token.type === "inline") build(token.children, parent);
    else parent.append(leaf(token));
  }
  return root;
}

function container(token) {
  if (token.type === "link_open") return link(token.attrGet("href"));
  // Not real headings, which would join the outline of the page.
  if (token.type === "heading_open") return h(`p.title.${token.tag}`);
  const align = token.attrGet("style")?.replace("text-align:", "");
  const attributes = { start: token.attrGet("start"), "data-align": align };
  return h(TAGS.has(token.tag) ? token.tag : "span", attributes);
}

function leaf(token) {
  switch (token.type) {
    case "fence":
    case "code_block":
      return codeBlock(token.content, token.info.trim().split(/\s/)[0]);
    case "code_inline":
      return h("code", visible(token.content));
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "hr":
      return h("hr");
    case "image": // To load it would tell its host whatever the agent put into the address.
      return link(token.attrGet("src"), `[image: ${visible(token.content) || "no description"}]`);
    default:
      return visible(token.content);
  }
}

function link(href, text) {
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, text);
}

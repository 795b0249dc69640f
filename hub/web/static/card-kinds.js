// What each kind of card says, and its answers. What the operator consents to is shown as raw text.

import { call } from "./api.js";
import { codeBlock } from "./code.js";
import { button, form, toast } from "./controls.js";
import { fill, h, slot } from "./dom.js";
import { draft } from "./drafts.js";
import { counted, hubWords, time, visible, withoutColours } from "./format.js";
import { name, nameLink } from "./names.js";
import { href } from "./routes.js";
import { store, subscribe } from "./store.js";
import { permissionsLabel } from "./thread-fields.js";

const MAIL_SHOWN = 3;

export const KINDS = {
  permission: (item) => ({
    symbol: "shield",
    heading: [nameLink(item.threadId), " asks for permission"],
    body: [request(item), meanings(item.options)],
    actions: [
      item.options.once && approve("Allow", item),
      item.options.always && answer("Always allow", "approve", { id: item.id, always: true }),
      deny("Deny", item),
      withReason("Deny", item),
      item.options.once && item.permissions === "ask" && widen(item),
    ],
  }),
  question: (item) => ({
    symbol: "question",
    heading: [nameLink(item.threadId), " has a question"],
    body: [
      exactly(item.detail || item.summary, "prose"),
      h(
        "div.choices",
        item.choices.map((text) => answer(visible(text), "answer", { id: item.id, text })),
      ),
      wordsForm(item, "Your answer", "Answer", (text) => call("answer", { id: item.id, text })),
    ],
    actions: deny("Decline to answer", item),
  }),
  proposal: (item) => ({
    symbol: "plus",
    heading: ["Proposed thread: ", name(item.threadId)],
    body: [proposed(item.proposal), exactly(item.detail, "prose")],
    actions: [approve("Approve", item), deny("Deny", item), withReason("Deny", item)],
  }),
  held: (item) => ({
    symbol: "pause",
    heading: [nameLink(item.threadId), " is on hold"],
    body: [h("p", hubWords(item.summary)), item.count > 0 && stuckMail(item)],
    actions: [
      approve("Release", item),
      item.count > 0 && [deny("Deny the held mail", item), withReason("Deny the held mail", item)],
    ],
  }),
  failed: (item) => ({
    symbol: "alert",
    heading: [`${counted(item.count ?? 0, "message")} to `, nameLink(item.threadId), " failed"],
    body: [cause(item), stuckMail(item)],
    actions: [approve("Try again", item), deny("Give up", item)],
  }),
  blocked(item) {
    // It changes with every try, and its buttons should not go from under the pointer for that.
    const [why, next] = [h("div"), h("p", { role: "status" })];
    const showWhy = slot(why, (it) => h("div.body", h("p", hubWords(it.summary)), cause(it)));
    function update({ summary, detail, retryAt }) {
      showWhy({ summary, detail });
      const when = retryAt ? ["tries again at ", time(retryAt), "."] : "is trying now…";
      fill(next, "Its mail is kept. The hub ", when);
    }
    update(item);
    return {
      symbol: "alert",
      heading: [nameLink(item.threadId), " is blocked"],
      body: [why, next],
      actions: [
        button("Try now", () => tryNow(item), { look: "primary.answer" }),
        deny("Give up its mail", item),
      ],
      update,
    };
  },
  stalled: (item) => ({
    symbol: "clock",
    heading: [nameLink(item.threadId), " has stalled"],
    body: h("p", hubWords(item.summary)),
    actions: [approve("Let it go on", item), deny("Stop it", item)],
  }),
  terminal: (item) => ({
    symbol: "terminal",
    heading: [nameLink(item.threadId), " waits in its terminal"],
    body: h("p", "It has asked you something there."),
  }),
};

function answer(label, command, args, look = "plain") {
  return button(label, () => call(command, args), { look: `${look}.answer` });
}

const approve = (label, { id }) => answer(label, "approve", { id }, "primary");
const deny = (label, { id }) => answer(label, "deny", { id }, "danger");

/** Tells how the try went, since a block that is still there would look as if nothing was done. */
async function tryNow({ id, threadId, title }) {
  const before = store.threads.get(threadId)?.retryAt;
  const told = new AbortController();
  subscribe(() => {
    const { status, retryAt } = store.threads.get(threadId) ?? {};
    if (status === "blocked" && (!retryAt || retryAt === before)) return;
    toast(`${title} is ${status === "blocked" ? "still" : "no longer"} blocked.`);
    told.abort();
  }, told.signal);
  await call("approve", { id }).catch((error) => {
    told.abort();
    throw error;
  });
}

function widen({ id }) {
  const title = "From now on it may edit and run sandboxed commands in its own workspace, unasked";
  async function act() {
    await call("approve", { id, workspace: true });
    toast("It may now work in its own workspace unasked. Settings can undo that.");
  }
  return button("Allow, and stop asking in its workspace", act, {
    look: "quiet.answer.aside",
    title,
  });
}

/** A button that makes way for a box, whose words go to the agent with the refusal. */
function withReason(label, item) {
  const send = (reason) => call("deny", { id: item.id, reason });
  const box = wordsForm(item, "Why, or what to do instead", `${label} and tell it`, send);
  const opener = button("Give a reason…", open, { look: "quiet" });
  function open() {
    [opener.hidden, box.hidden] = [true, false];
    box.elements.words.focus();
  }
  box.hidden = !box.elements.words.value;
  opener.hidden = !box.hidden;
  return [opener, box];
}

function wordsForm(item, label, action, send) {
  const saved = draft(item.id);
  const submit = h("button.button.answer", action);
  const input = h("textarea", {
    name: "words",
    rows: 1,
    required: true,
    placeholder: label,
    "aria-label": label,
    oninput: () => saved.write(input.value),
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      input.form.requestSubmit();
    },
  });
  input.value = saved.read() ?? "";
  const element = form(() => send(input.value).then(() => saved.write(null)), input, submit);
  element.classList.add("words");
  return element;
}

/** The summary is one clipped line. For a command, the detail has all of it. */
function request({ summary, detail }) {
  if (!detail || detail === `command: ${summary}`) return exactly(summary);
  return [!detail.includes(`command: ${summary}`) && h("p", visible(summary)), exactly(detail)];
}

/** The agent's own words for its options, since "always" means something else to each agent. */
function meanings({ once, always }) {
  return facts([
    once && ["Allow", `“${visible(once)}”`],
    always && ["Always allow", `“${visible(always)}”`],
  ]);
}

function proposed({ proposedBy, provider, model, permissions, worktree }) {
  return facts([
    ["Proposed by", nameLink(proposedBy)],
    ["Agent", provider],
    ["Model", model ? visible(model) : "The agent’s default"],
    ["Permissions", h("span", { "data-level": permissions }, permissionsLabel(permissions))],
    ["Workspace", worktree ? "A worktree of its own" : "The same folder as its creator"],
  ]);
}

function facts(pairs) {
  const fact = ([term, words]) => h("div", h("dt", term), h("dd", words));
  return h("dl.terms", pairs.filter(Boolean).map(fact));
}

function cause({ detail }) {
  return detail && exactly(withoutColours(detail));
}

function exactly(text, look) {
  const block = codeBlock(text);
  if (look) block.classList.add(look);
  // Some systems hide scroll bars, and nobody should allow a command whose end they have not seen.
  const size = `${counted(text.split("\n").length, "line")}, ${counted(text.length, "character")}`;
  const note = h("small.overflow", { hidden: true }, `${size}. Scroll to see it all.`);
  const pre = block.firstChild;
  new ResizeObserver(() => (note.hidden = pre.scrollHeight <= pre.clientHeight + 1)).observe(pre);
  return [block, note];
}

function stuckMail({ threadId, kind, count }) {
  const list = h("div.stuck");
  const letter = (mail) =>
    h("div", h("small", "From ", nameLink(mail.from)), exactly(mail.text, "prose"));
  call("stuck_mail", { thread: threadId, state: kind, limit: MAIL_SHOWN }).then(
    (found) => {
      const more = found.length === MAIL_SHOWN && count > MAIL_SHOWN;
      const rest =
        more && h("a", { href: href("thread", threadId) }, "The rest is in its transcript");
      fill(list, found.map(letter), rest);
    },
    (error) => fill(list, h("p.problem", error.message)),
  );
  return list;
}

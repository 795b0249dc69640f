// A thread's settings: what `threadpost set`, `grant` and `token` do.

import { call } from "./api.js";
import { codeBlock } from "./code.js";
import { button, dialog, form, select } from "./controls.js";
import { fill, h, slot } from "./dom.js";
import { name } from "./names.js";
import { activeThreads, apply, newestFirst, store, subscribe } from "./store.js";
import { modelField, permissionsField, titleField } from "./thread-fields.js";

export async function openSettings(thread) {
  const row = store.threads.get(thread);
  const warning = h("div");
  const closing = new AbortController();
  const showWarning = slot(warning, (requests) =>
    h(
      "div.callout",
      { role: "alert" },
      h("p", "Saving also allows what it is asking for now:"),
      requests.map(({ summary, detail }) => codeBlock(detail || summary)),
    ),
  );
  const unsaved = h("small.unsaved", { role: "alert", hidden: true }, "This is not saved yet.");
  const discard = button("Discard", () => shown.close());
  discard.hidden = true;

  /** Only what changed: a title would keep the first message from naming the thread. */
  function changes() {
    return [...new FormData(settings)].filter(([key, value]) => value !== (row[key] ?? ""));
  }

  function warn() {
    const allowsAll = Object.fromEntries(changes()).permissions === "allow";
    const asked = store.pending.filter((it) => it.threadId === thread && it.kind === "permission");
    showWarning(allowsAll && asked.length > 0 && asked);
  }

  async function save() {
    if (changes().length) await call("set", { thread, ...Object.fromEntries(changes()) });
    shown.close();
  }

  const settings = form(
    save,
    titleField(row.title),
    h("div.pair", modelField(row.model), permissionsField(row.permissions)),
    warning,
    h("footer", unsaved, discard, h("button.button.primary", "Save")),
  );
  const shown = dialog(
    "Settings",
    "Settings",
    settings,
    await grants(row),
    row.provider === "external" && token(thread),
    row.terminal && handOver(thread, () => shown.close()),
    h("section", h("h3", "Workspace"), codeBlock(row.workspace)),
  );
  settings.addEventListener("input", warn);
  subscribe(warn, closing.signal);
  shown.addEventListener("close", () => closing.abort());
  shown.addEventListener("cancel", (event) => {
    if (!changes().length) return;
    event.preventDefault();
    unsaved.hidden = discard.hidden = false;
  });
}

async function grants({ threadId: reader, project }) {
  const element = h("section");

  async function change(thread, revoke) {
    await call("grant", { reader, thread, revoke });
    apply({ grantsOf: reader });
    await draw();
  }

  async function draw() {
    const granted = await call("grants", { reader });
    const revoker = (id) => button("Revoke", () => change(id, true), { look: "danger" });
    const options = activeThreads(project)
      .filter(({ threadId }) => threadId !== reader && !granted.includes(threadId))
      .sort(newestFirst)
      .map(({ threadId, title }) => ({ value: threadId, label: `${title} (${threadId})` }));
    const choice = select("thread", options);
    choice.ariaLabel = "A thread that it may read";
    fill(
      element,
      h("h3", "Transcripts that it may read"),
      !granted.length && h("p", "None but its own."),
      granted.map((id) => h("div.line-item", name(id), h("code", id), revoker(id))),
      options.length > 0 &&
        h(
          "div.line-item",
          choice,
          button("Grant", () => change(choice.value, false)),
        ),
    );
  }

  await draw();
  return element;
}

function token(thread) {
  const result = h("div");
  async function make() {
    const secret = await call("token", { thread });
    fill(result, codeBlock(`${location.origin}/mcp`), codeBlock(`Authorization: Bearer ${secret}`));
  }
  const words = h("p", "A token is shown only once, and ends the one before it.");
  return h(
    "section",
    h("h3", "MCP client"),
    h("div.line-item", words, button("New token", make)),
    result,
  );
}

function handOver(thread, onDone) {
  const act = () => call("set", { thread, headless: true }).then(onDone);
  const words = h("p", "Once its terminal is closed, the hub can run its conversation.");
  return h(
    "section",
    h("h3", "Terminal"),
    h("div.line-item", words, button("Hand to the hub", act)),
  );
}

// Making a thread. With no threads yet, this is also the first thing that the operator sees.

import { call } from "./api.js";
import { codeBlock } from "./code.js";
import { field, form, select, viewHeader } from "./controls.js";
import { fill, h } from "./dom.js";
import { draft, repeatable } from "./drafts.js";
import { hubWords, projectFolder } from "./format.js";
import { messageBox } from "./message-box.js";
import { go } from "./routes.js";
import { activeThreads, apply, projects, store, subscribe } from "./store.js";
import { modelField, permissionsField, titleField } from "./thread-fields.js";

const WORKSPACES = [
  { value: "", label: "The folder itself" },
  { value: "own", label: "A git worktree and branch of its own" },
];

export function newThreadView(project, signal) {
  const column = h("div.column.new-thread");
  let shown;

  // Again whenever the operator comes back to the tab: they may have installed an agent.
  async function draw() {
    try {
      const choices = await call("choices");
      if (shown === JSON.stringify(choices)) return;
      shown = JSON.stringify(choices);
      fill(
        column,
        !activeThreads().length && welcome(),
        agentHelp(choices),
        fields(project, choices, signal),
      );
      if (matchMedia("(hover: hover)").matches) column.querySelector("textarea").focus();
    } catch (error) {
      if (!shown) fill(column, h("p.problem", hubWords(error.message)));
    }
  }

  subscribe(({ whole }) => whole && draw(), signal);
  draw();
  return [viewHeader("New thread", "One conversation with one agent"), h("div.scroller", column)];
}

function welcome() {
  const step = (heading, words) => h("li", h("strong", heading), words);
  return h(
    "section.welcome",
    h("h2", "Start your first thread"),
    h(
      "ol",
      step("Give it a task", "Its agent works in your project, as it would in a terminal."),
      step(
        "Let it delegate",
        "It can start other threads and write to them. A message wakes them.",
      ),
      step("Answer what waits", "Permission requests and proposals come to Needs you."),
    ),
  );
}

function agentHelp({ providers }) {
  if (providers.some(({ problem }) => !problem)) return null;
  const words =
    "No agent is installed yet. Install claude, codex, gemini or opencode, and come back:";
  return h("section.callout", h("p", words), codeBlock("threadpost install claude"));
}

function fields(project, choices, signal) {
  const folders = projects();
  const saved = draft(`new in ${project}`);
  const request = repeatable("new", "new");
  const usual = {
    folder:
      folders.get(project) ?? (project ? projectFolder(project) : folders.values().next().value),
    provider: choices.provider,
    permissions: choices.permissions,
  };
  const values = { ...usual, ...saved.read() };
  let located = null; // The project of the folder, once the hub has said.
  const folder = h("input", {
    name: "folder",
    value: values.folder,
    list: "folders",
    required: true,
    placeholder: "~/path/to/project",
    spellcheck: "false",
    oninput: () => know(null),
    onchange: () => locate().catch(() => {}), // Creating the thread says what is wrong with it.
  });
  const box = messageBox({
    reader: null,
    project: () => located,
    placeholder: "Add paging to the orders API. Have a new thread review it.",
    isSubmit: (event) => event.ctrlKey || event.metaKey,
    signal,
  });

  function know(found) {
    located = found;
    box.showGrants();
  }

  async function locate() {
    const typed = folder.value;
    const place = await call("locate", { folder: typed });
    if (typed === folder.value) know(place.project);
    return place.folder;
  }

  async function create({ title, model, worktree, provider, permissions }) {
    const text = box.input.value;
    const row = await request({
      folder: await locate(),
      provider,
      permissions,
      message: text.trim() ? text : null,
      title: title || null,
      model: model || null,
      worktree: Boolean(worktree),
    });
    box.sent(text);
    saved.write(null);
    if (!store.threads.has(row.threadId)) apply({ threads: [row] });
    go("thread", row.threadId);
  }

  const known = h(
    "datalist",
    { id: "folders" },
    [...folders.values()].map((value) => h("option", { value })),
  );
  const workspace = field("Workspace", select("worktree", WORKSPACES, values.worktree));
  const element = form(
    create,
    h("div.field", h("span", "First message"), box.element),
    h("div.pair", titleField(values.title, "From the first message"), field("Folder", folder)),
    h("div.pair", agentField(choices.providers, values.provider), modelField(values.model)),
    h("div.pair", permissionsField(values.permissions), workspace),
    known,
    h("footer", h("button.button.primary", "Create thread")),
  );
  element.addEventListener("input", ({ target }) => {
    if (target !== box.input) saved.write({ ...saved.read(), [target.name]: target.value });
  });
  if (values.folder) locate().catch(() => {});
  return element;
}

function agentField(providers, provider) {
  const options = providers.map(({ name, problem }) => ({
    value: name,
    label: problem ? `${name} (not installed)` : name,
    disabled: Boolean(problem),
  }));
  options.push({ value: "external", label: "external (an MCP client of your own)" });
  if (!provider) options.unshift({ value: "", label: "Choose one" });
  const choice = select("provider", options, provider);
  choice.required = true;
  return field("Agent", choice);
}

// A box for the operator's message: it keeps its draft, completes `#`, and shows what that grants.

import { status } from "./controls.js";
import { fill, h, keyedList } from "./dom.js";
import { draft } from "./drafts.js";
import { icon } from "./icons.js";
import { mentionedIn } from "./mentions.js";
import { name } from "./names.js";
import { activeThreads, newestFirst, subscribe } from "./store.js";

const BEING_TYPED = /(?<![\w/&#])#([^\s#]*)$/;
const MOST_OPTIONS = 8;

/**
 * `reader` is the recipient's id, or null for a thread to come, and `project()` gives its project.
 * While that is not known, a reference to any thread is shown as a grant.
 * `isSubmit(event)` says whether a press of Enter submits the box's form.
 */
export function messageBox({ reader, project, placeholder, isSubmit, signal }) {
  const saved = draft(reader ?? "new");
  const list = h("ul.completions", { id: "completions", role: "listbox", hidden: true });
  const grants = h("div.grants", { "aria-live": "polite" });
  const showReferences = keyedList(grants, reference);
  const input = h("textarea", {
    "data-focus": true,
    name: "message",
    rows: 1,
    placeholder,
    "aria-label": "Message",
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    oninput: changed,
    onkeydown,
    onblur: () => offer([]),
    onclick: () => offer([]),
  });
  let options = [];
  let chosen = -1;

  function siblings() {
    return activeThreads(project()).filter((row) => row.threadId !== reader);
  }

  function typed() {
    return BEING_TYPED.exec(input.value.slice(0, input.selectionStart))?.[1];
  }

  function changed() {
    saved.write(input.value);
    const query = typed()?.toLowerCase();
    offer(query === undefined ? [] : candidates(siblings(), query));
    fit();
    showGrants();
  }

  function fit() {
    input.style.height = "auto";
    input.style.height = `${input.scrollHeight}px`;
  }

  /** None is chosen at first: Enter after "option #2" must not turn that into a grant. */
  function offer(rows, index = -1) {
    [options, chosen] = [rows.slice(0, MOST_OPTIONS), index];
    list.hidden = !options.length;
    fill(
      list,
      options.map(option),
      h("li.hint", { role: "none" }, "Tab takes the first. ↓ and Enter pick another."),
    );
    if (options[chosen]) input.setAttribute("aria-activedescendant", `completion-${chosen}`);
    else input.removeAttribute("aria-activedescendant");
  }

  function option(row, index) {
    const onmousedown = (event) => {
      event.preventDefault(); // The box keeps the focus.
      complete(row);
    };
    const selected = String(index === chosen);
    const attributes = { id: `completion-${index}`, role: "option", "aria-selected": selected };
    const parts = [name(row.threadId), h("code", row.threadId), status(row.status)];
    return h("li", { ...attributes, onmousedown }, parts);
  }

  function complete(row) {
    const end = input.selectionStart;
    input.setRangeText(`${row.threadId} `, end - typed().length, end, "end");
    changed();
  }

  function showGrants() {
    const named = mentionedIn(input.value);
    const readable = new Set(named.length ? siblings().map((row) => row.threadId) : []);
    showReferences(named.map((id) => ({ id, grants: readable.has(id) })));
  }

  function reference({ id, grants }) {
    if (!grants) return h("p.void", h("span", `#${id} shares nothing: it is no active sibling`));
    const who = reader ? name(reader) : "the new thread";
    return h(
      "p",
      icon("eye"),
      h("span", "Sending lets ", who, " read the transcript of ", name(id)),
    );
  }

  function onkeydown(event) {
    if (event.isComposing || !((options.length && keyInList(event)) || keyInBox(event))) return;
    event.preventDefault();
    event.stopPropagation();
  }

  function keyInBox(event) {
    const submits = event.key === "Enter" && isSubmit(event);
    if (submits) input.form.requestSubmit();
    return submits;
  }

  function keyInList({ key, shiftKey }) {
    if (key === "ArrowDown") offer(options, (chosen + 1) % options.length);
    else if (key === "ArrowUp") offer(options, (chosen > 0 ? chosen : options.length) - 1);
    else if (key === "Tab" && !shiftKey) complete(options[chosen] ?? options[0]);
    else if (key === "Enter" && options[chosen]) complete(options[chosen]);
    else {
      offer([]); // If the key types anything, the list comes back for the new text.
      return key === "Escape";
    }
    return true;
  }

  /** Takes a message that the hub has accepted out of the box, and leaves what was typed since. */
  function sent(text) {
    if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
    changed();
  }

  input.value = saved.read() ?? "";
  requestAnimationFrame(fit);
  subscribe(showGrants, signal);
  showGrants();
  return { element: h("div.message-box", list, input, grants), input, sent, showGrants };
}

/** Titles that start with what was typed come before those that only contain it. */
function candidates(rows, query) {
  const place = ({ title }) => title.toLowerCase().indexOf(query);
  const isIdBegun = ({ threadId }) => threadId.startsWith(query) && threadId !== query;
  const found = rows.filter((row) => place(row) >= 0 || isIdBegun(row));
  return found.sort((a, b) => (place(b) === 0) - (place(a) === 0) || newestFirst(a, b));
}

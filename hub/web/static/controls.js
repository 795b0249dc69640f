// The parts that every view is made of.

import { h } from "./dom.js";
import { hubWords } from "./format.js";
import { icon } from "./icons.js";
import { currentRoute, href } from "./routes.js";

const TOAST_MILLISECONDS = 6000;

export const toasts = h("div.toasts", { role: "status" });

export function toast(text, kind = "note") {
  const shown = h(`div.toast.${kind}`, hubWords(text));
  toasts.replaceChildren(shown);
  setTimeout(() => shown.remove(), TOAST_MILLISECONDS);
}

/** Runs `act` once at a time, and shows why it failed. */
export function guarded(act, onError = (error) => toast(error.message, "error")) {
  let busy = false;
  return async (...args) => {
    if (busy) return;
    busy = true;
    try {
      await act(...args);
    } catch (error) {
      onError(error);
    } finally {
      busy = false;
    }
  };
}

/** `look` is "primary", "danger", "quiet" or "bare", which shows only the icon. */
export function button(label, act, { look = "plain", symbol, title = label } = {}) {
  const run = guarded(act);
  // An answered card makes way for the next, which the second half of a double click would answer.
  const onclick = (event) => event.detail < 2 && run(event);
  const attributes = { type: "button", title, "aria-label": label, onclick };
  return h(`button.button.${look}`, attributes, symbol && icon(symbol), h("span", label));
}

export function linkButton(label, address, { look = "plain", symbol } = {}) {
  const attributes = { href: address, title: label, "aria-label": label };
  return h(`a.button.${look}`, attributes, symbol && icon(symbol), h("span", label));
}

export function status(word) {
  return h("span.status", { "data-status": word }, word);
}

export function empty(symbol, heading, ...words) {
  return h("div.empty", h("div.emblem", icon(symbol)), h("h2", heading), words);
}

export function field(label, control, hint) {
  control.id = `field-${control.name}`;
  return h("div.field", h("label", { for: control.id }, label), control, hint && h("small", hint));
}

/** `options` are `{value, label, disabled}`. */
export function select(name, options, chosen) {
  const option = ({ value, label, disabled }) =>
    h("option", { value, disabled, selected: value === chosen }, label);
  return h("select", { name }, options.map(option));
}

/** A place for the reason why something failed. */
export function problem() {
  const element = h("p.problem", { role: "alert" });
  return {
    element,
    show: (error) => element.replaceChildren(...hubWords(error.message)),
    clear: () => element.replaceChildren(),
  };
}

/** A form whose refusal is shown inside it. `submit` gets its values by name. */
export function form(submit, ...parts) {
  const refusal = problem();
  const run = guarded(submit, refusal.show);
  const onsubmit = (event) => {
    event.preventDefault();
    refusal.clear();
    run(Object.fromEntries(new FormData(event.target, event.submitter)));
  };
  return h("form.form", { onsubmit }, parts.slice(0, -1), refusal.element, parts.at(-1));
}

/** `acts` has a function under the label of each button. */
export function confirm(heading, words, acts) {
  const buttons = Object.keys(acts).map((label) =>
    h("button.button.danger", { name: "act", value: label }, label),
  );
  const cancel = button("Cancel", () => shown.close());
  const submit = ({ act }) => acts[act]().then(() => shown.close());
  const shown = dialog(
    "Confirm",
    heading,
    form(submit, h("p", words), h("footer", cancel, buttons)),
  );
}

/** To keep it open when the operator would close it, prevent its `cancel` event. */
export function dialog(label, heading, ...content) {
  const close = () =>
    shown.dispatchEvent(new Event("cancel", { cancelable: true })) && shown.close();
  const attributes = {
    "aria-label": label,
    onclose: () => shown.remove(),
    onmousedown: (event) => event.target === shown && close(),
  };
  const top = h(
    "header",
    h("h2", heading),
    button("Close", close, { look: "bare", symbol: "close" }),
  );
  const shown = h("dialog", attributes, h("div.sheet", top, content));
  document.body.append(shown);
  shown.showModal();
  return shown;
}

/** The bar at the top of a view. At phone width it also leads to the sidebar. */
export function viewHeader(heading, details, ...actions) {
  const open = () => document.dispatchEvent(new Event("open-sidebar"));
  const menu = button("Threads", open, { look: "bare", symbol: "menu" });
  menu.classList.add("menu");
  const words = h("div.heading", h("h1", heading), h("div.details", details));
  return h("header.view-header", menu, words, h("div.actions", actions));
}

/** Links between the views of one subject. `views` has each label under the view's name. */
export function tabs(views, subject, tools) {
  const tab = ([view, label]) => {
    const current = view === currentRoute().view && "page";
    return h("a", { href: href(view, subject), "aria-current": current }, label);
  };
  return h("div.tabs", Object.entries(views).map(tab), h("div.tools", tools));
}

// The fields that a new thread and a thread's settings share.

import { field, select } from "./controls.js";
import { h } from "./dom.js";

const PERMISSIONS = [
  { value: "ask", label: "Ask me", hint: "It asks before it changes anything." },
  {
    value: "workspace",
    label: "Allow in its workspace",
    hint: "It edits files and runs sandboxed commands in its own workspace, and asks for the rest.",
  },
  {
    value: "allow",
    label: "Allow everything",
    hint: "It never asks, also when a sibling tells it what to do.",
  },
];

const level = (permissions) => PERMISSIONS.find(({ value }) => value === permissions);

export function permissionsLabel(permissions) {
  return level(permissions).label;
}

export function titleField(value, placeholder) {
  return field("Title", h("input", { name: "title", value, placeholder, autocomplete: "off" }));
}

export function modelField(value) {
  return field("Model", h("input", { name: "model", value, placeholder: "The agent’s default" }));
}

export function permissionsField(value) {
  const choice = select("permissions", PERMISSIONS, value);
  const hint = h("span", level(value).hint);
  choice.addEventListener("input", () => hint.replaceChildren(level(choice.value).hint));
  return field("Permissions", choice, hint);
}

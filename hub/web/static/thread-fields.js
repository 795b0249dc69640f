// The fields that a new thread and a thread's settings share.

import { field, select } from "./controls.js";
import { h } from "./dom.js";

const PERMISSIONS = [
  { value: "ask", label: "Ask me" },
  { value: "allow", label: "Allow everything" },
];

export function titleField(value, placeholder) {
  return field("Title", h("input", { name: "title", value, placeholder, autocomplete: "off" }));
}

export function modelField(value) {
  return field("Model", h("input", { name: "model", value, placeholder: "The agent’s default" }));
}

export function permissionsField(value) {
  const hint = "Allowing everything also lets its siblings direct it.";
  return field("Permissions", select("permissions", PERMISSIONS, value), hint);
}

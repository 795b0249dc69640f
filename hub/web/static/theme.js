// Light or dark: the system's choice, unless the operator has switched away from it.

import { recall, remember } from "./saved.js";

const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.style.colorScheme = recall("theme") ?? "";
}

export function switchTheme() {
  const other = (recall("theme") ?? system()) === "dark" ? "light" : "dark";
  remember("theme", other === system() ? null : other);
  applyTheme();
}

// Signs in, and shows the console for as long as the hub accepts this browser.

import { signIn } from "./api.js";
import { codeBlock } from "./code.js";
import { empty } from "./controls.js";
import { fill, h } from "./dom.js";
import { listen } from "./feed.js";
import { frame } from "./frame.js";
import { apply, store, subscribe } from "./store.js";
import { applyTheme } from "./theme.js";

const TICKET = "#ticket=";

let shown = null;
let signInProblem = "This browser is not signed in.";

function showGate(heading, words) {
  const remedy = h("p", "Run this in your project. It opens the console, signed in.");
  const gate = empty("shield", heading, h("p", words), remedy, codeBlock("threadpost"));
  fill(document.body, h("main.gate", gate));
}

function onUpdate({ whole, link }) {
  if (shown) {
    // The page of another version is of no use, and one that is signed out should hold nothing.
    if (link === "signed-out" || store.version !== shown.version) location.reload();
  } else if (whole) {
    const { element, showView } = frame();
    shown = { version: store.version };
    fill(document.body, element);
    showView();
  } else if (link === "signed-out") {
    showGate("Sign in from a terminal", signInProblem);
  } else if (link === "offline" && !document.querySelector(".gate")) {
    showGate("The hub does not answer", "This page goes on trying.");
  }
}

applyTheme();
addEventListener("storage", applyTheme);
// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", (event) => {
  if (!location.hash.startsWith(TICKET)) return;
  event.stopImmediatePropagation();
  location.reload();
});
if (location.hash.startsWith(TICKET)) {
  const ticket = location.hash.slice(TICKET.length);
  history.replaceState(null, "", "/");
  await signIn(ticket).catch((error) => (signInProblem = error.message));
}
subscribe(onUpdate);
listen(apply);

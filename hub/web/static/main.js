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

let version = null; // Of the hub that the page was built for.
let gate = null;
let signInProblem = "This browser is not signed in.";

function showGate(heading, words) {
  if (gate === heading) return;
  gate = heading;
  const remedy = h("p", "Run this in your project, and open the link that it prints.");
  const notice = empty("shield", heading, h("p", words), remedy, codeBlock("threadpost"));
  fill(document.body, h("main.gate", notice));
  document.title = "Threadpost";
}

function onUpdate({ whole, link }) {
  if (link === "signed-out") {
    showGate("Sign in from a terminal", signInProblem);
  } else if (link === "offline" && !version && !gate) {
    showGate("The hub does not answer", "This page goes on trying.");
  } else if (whole && !version) {
    [version, gate] = [store.version, null];
    const { element, showView } = frame();
    fill(document.body, element);
    showView();
  } else if (whole && (gate || store.version !== version)) {
    // Only now, when the hub has proved itself: a reload runs whatever its port serves.
    location.reload();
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

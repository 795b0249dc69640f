// The browser's notifications, for what comes to need the operator while they are elsewhere.

import { button, toast } from "./controls.js";
import { projectName } from "./format.js";
import { concerned, needs } from "./needs.js";
import { go } from "./routes.js";
import { recall, remember } from "./saved.js";
import { subscribe } from "./store.js";

const MOST_AT_ONCE = 3;
const NEWS = {
  permission: "asks for permission",
  question: "has a question",
  proposal: "is proposed",
  held: "is on hold",
  failed: "has failed mail",
  blocked: "is blocked",
  stalled: "has stalled",
  terminal: "waits in its terminal",
};

const isOn = () => window.Notification?.permission === "granted" && !recall("quiet");

/** Starts notifying, and returns the button that turns it on and off. */
export function notifications() {
  let known = new Map(needs().map((item) => [item.id, null]));

  subscribe(({ pending, threads, relayed }) => {
    if (!pending && !threads.length) return;
    const before = known;
    const items = needs();
    known = new Map(items.map(({ id }) => [id, before.get(id)]));
    for (const [id, shown] of before) if (!known.has(id)) shown?.close();
    // The tab that was used last speaks for all.
    if (relayed || !isOn() || document.hasFocus()) return;
    const news = items.filter(({ id }) => !before.has(id));
    for (const item of news.slice(0, MOST_AT_ONCE)) known.set(item.id, notify(item));
  });

  async function flip() {
    const wanted = !isOn();
    if (wanted && (await window.Notification?.requestPermission()) !== "granted") {
      throw new Error("This browser blocks notifications. Allow them in its site settings.");
    }
    remember("quiet", !wanted);
    draw();
    toast(wanted ? "You will be notified when something needs you." : "Notifications are off.");
  }

  const toggle = button("Notifications", flip, { look: "bare", symbol: "bell" });
  const draw = () => toggle.setAttribute("aria-pressed", String(isOn()));
  addEventListener("storage", draw);
  draw();
  return toggle;
}

function notify(item) {
  const body = [projectName(item.project), item.summary].filter(Boolean).join(": ");
  const shown = new Notification(`${item.title} ${NEWS[item.kind]}`, { body, tag: item.id });
  shown.onclick = () => {
    focus();
    go("thread", concerned(item));
  };
  return shown;
}

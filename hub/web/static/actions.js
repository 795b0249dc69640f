// Buttons that stop, release, archive and restore threads.

import { call } from "./api.js";
import { button, confirm, toast } from "./controls.js";
import { counted } from "./format.js";
import { activeThreads, store } from "./store.js";

function forOne(label, symbol, title) {
  const command = label.toLowerCase();
  return (thread, look) => button(label, () => call(command, { thread }), { symbol, title, look });
}

export const stop = forOne("Stop", "stop", "Cancel its turn, and hold its mail");
export const release = forOne("Release", "play", "Let its held or failed mail go on");
export const archive = forOne("Archive", "archive", "Put it away. Its mail and worktree are kept");
export const restore = forOne("Restore", "restore", "Bring it back. Mail that waits goes on");

export function stopAll(look) {
  return button("Stop all", askToStop, { symbol: "stop", title: "In every project", look });
}

export function releaseAll() {
  return button("Release all", askToRelease, { symbol: "play", title: "In every project" });
}

function askToStop() {
  const asking = new Set(
    store.pending.flatMap((it) => (it.kind === "permission" ? it.threadId : [])),
  );
  const all = activeThreads();
  const busy = all.filter((row) => row.status === "working" || asking.has(row.threadId));
  const told = ({ length }) => toast(`Stopped ${counted(length, "thread")}.`);
  const stopBusy = () => Promise.all(busy.map((row) => call("stop", { thread: row.threadId })));
  const words =
    `Of ${counted(all.length, "thread")} in all projects, ${busy.length} ` +
    `${busy.length === 1 ? "is" : "are"} at work. ` +
    "A stopped thread’s turn is cancelled, and its mail is held until you release it.";
  const isSome = busy.length > 0 && busy.length < all.length;
  confirm("Stop threads?", words, {
    ...(isSome && { [`Stop the ${busy.length} at work`]: () => stopBusy().then(told) }),
    [`Stop all ${all.length}`]: () => call("stop_all").then(told),
  });
}

function askToRelease() {
  const count = (kind) => store.pending.filter((item) => item.kind === kind).length;
  const words =
    `This lifts the hold on ${counted(count("held"), "thread")} and tries the failed mail of ` +
    `${counted(count("failed"), "thread")} again, in all projects. All that mail is delivered.`;
  const told = ({ length }) => toast(`Released ${counted(length, "thread")}.`);
  confirm("Release all?", words, { "Release them": () => call("release_all").then(told) });
}

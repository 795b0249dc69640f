// Buttons that stop, release, archive and restore threads.

import { call } from "./api.js";
import { button, toast } from "./controls.js";
import { counted } from "./format.js";

function forOne(label, symbol, title) {
  const command = label.toLowerCase();
  return (thread, look) => button(label, () => call(command, { thread }), { symbol, title, look });
}

function forAll(label, command, verb, symbol, title) {
  const act = async () => toast(`${verb} ${counted((await call(command)).length, "thread")}.`);
  return (look) => button(label, act, { symbol, title, look });
}

export const stop = forOne("Stop", "stop", "Cancel its turn, and hold its mail");
export const release = forOne("Release", "play", "Let its held or failed mail go on");
export const archive = forOne("Archive", "archive", "Put it away. Its mail and worktree are kept");
export const restore = forOne("Restore", "restore", "Bring it back. Mail that waits goes on");

export const stopAll = forAll("Stop all", "stop_all", "Stopped", "stop", "In every project");
export const releaseAll = forAll(
  "Release all",
  "release_all",
  "Released",
  "play",
  "In every project",
);

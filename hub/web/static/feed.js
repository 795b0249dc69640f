// The hub's stream of changes, kept open through restarts.
//
// A browser allows six connections to a port, so with a stream for each tab the sixth would stall
// every call. The tab that was used last holds the one stream, and passes it on to the others.

import { stream } from "./api.js";

const NAME = "threadpost-feed";
const RETRY_MILLISECONDS = 500;

/** `onUpdate` gets the hub's updates, and `{link: "offline" | "signed-out"}` in their place. */
export function listen(onUpdate) {
  const otherTabs = new BroadcastChannel(NAME);
  otherTabs.onmessage = (event) => onUpdate(event.data);
  let current;

  function publish(update) {
    otherTabs.postMessage(update);
    onUpdate(update);
  }

  function lead(steal) {
    current?.abort();
    const turn = new AbortController();
    current = turn;
    const options = steal ? { steal } : { signal: turn.signal };
    navigator.locks
      .request(NAME, options, () => relay(publish, turn.signal))
      .catch(() => current === turn && lead(false));
  }

  lead(true);
  // A new stream starts with the whole present, so this also shows a branch switched elsewhere.
  addEventListener("focus", () => lead(true));
}

async function relay(publish, signal) {
  while (!signal.aborted) {
    try {
      for await (const update of stream("watch", signal)) if (!signal.aborted) publish(update);
    } catch (error) {
      if (signal.aborted) return;
      if (error.reason === "forbidden") return publish({ link: "signed-out" });
      publish({ link: "offline" });
    }
    await new Promise((resume) => setTimeout(resume, RETRY_MILLISECONDS));
  }
}

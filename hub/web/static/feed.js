// The hub's stream of changes, kept open through restarts.
//
// A browser allows six connections to a port, so with a stream for each tab the sixth would stall
// every call. The tab that was used last holds the one stream, and passes it on to the others.

import { distrust, stream } from "./api.js";

const NAME = "threadpost-feed";
const RETRY_MILLISECONDS = 500;

/** `onUpdate` gets the hub's updates, and `{link: "offline" | "signed-out"}` in their place. */
export function listen(onUpdate) {
  const otherTabs = new BroadcastChannel(NAME);
  let current;
  let leading;

  function take(update) {
    if (update.link) distrust();
    onUpdate(update);
  }

  function publish(update) {
    otherTabs.postMessage(update);
    take(update);
  }

  function lead(steal) {
    current?.abort();
    const turn = new AbortController();
    current = turn;
    const options = steal ? { steal } : { signal: turn.signal };
    const hold = () => {
      leading = turn;
      return relay(publish, turn.signal);
    };
    navigator.locks.request(NAME, options, hold).catch(() => current === turn && lead(false));
  }

  // The tab that led before this one may still be telling what is no longer so.
  otherTabs.onmessage = (event) => leading !== current && take({ ...event.data, relayed: true });
  lead(true);
  // A new stream starts with the whole present, so this also shows a branch switched elsewhere.
  addEventListener("focus", () => lead(true));
}

async function relay(publish, signal) {
  while (!signal.aborted) {
    let link = "offline";
    try {
      for await (const update of stream("watch", signal)) if (!signal.aborted) publish(update);
    } catch (error) {
      if (error.reason === "forbidden") link = "signed-out";
    }
    if (signal.aborted) return;
    publish({ link });
    await new Promise((resume) => setTimeout(resume, RETRY_MILLISECONDS));
  }
}

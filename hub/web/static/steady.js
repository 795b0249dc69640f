// A card that has just appeared or moved takes no click, as the click was meant for another.

import { toast } from "./controls.js";

const STEADY_MILLISECONDS = 700;
const LOOK_MILLISECONDS = 100;

const watched = new Map();
let timer = null;
let pointed = null; // The card that the pointer was last moved on.
let pointer = "";

addEventListener("pointermove", ({ target, clientX, clientY, pointerType }) => {
  // A browser also reports a move when the page shifts under a pointer that rests.
  if (pointer === `${clientX} ${clientY}`) return;
  pointer = `${clientX} ${clientY}`;
  pointed = pointerType === "touch" ? null : target.closest?.(".card");
});

/** Guards the buttons of `card` that have the class `answer`. */
export function steady(card) {
  card.addEventListener("click", (event) => guard(card, event), { capture: true });
  watched.set(card, {});
  lock(card, true);
  timer ??= setInterval(lookAtAll, LOOK_MILLISECONDS);
  return card;
}

function guard(card, event) {
  if (!event.target.closest(".answer")) return;
  const slidIn = event.detail > 0 && pointed && pointed !== card;
  pointed = null;
  if (look(card) && !slidIn) return;
  event.preventDefault();
  event.stopPropagation();
  toast("This card has just moved here. Read it, then answer.");
}

function lookAtAll() {
  for (const card of watched.keys()) {
    if (card.isConnected) look(card);
    else watched.delete(card);
  }
  if (watched.size) return;
  clearInterval(timer);
  timer = null;
}

/** Whether the card has stood still for long enough. The reader's own scrolling does not count. */
function look(card) {
  const before = watched.get(card) ?? {};
  const onScreen = card.querySelector(".answer")?.getBoundingClientRect().top;
  const scroller = card.closest(".scroller");
  const inList = Math.round(onScreen + (scroller?.scrollTop ?? 0));
  const listHeight = scroller?.scrollHeight;
  const moved =
    onScreen !== before.onScreen && (inList !== before.inList || listHeight !== before.listHeight);
  const since = moved ? performance.now() : before.since;
  watched.set(card, { onScreen, inList, listHeight, since });
  const isSteady = performance.now() - since >= STEADY_MILLISECONDS;
  lock(card, !isSteady);
  return isSteady;
}

function lock(card, locked) {
  for (const answer of card.querySelectorAll(".answer")) answer.ariaDisabled = String(locked);
}

// Keeps a list scrolled to its end as it grows, until the reader scrolls back by any amount.

const AT_END_PIXELS = 2;
const NEAR_END_PIXELS = 40;

export function follower(scroller, onScroll, signal) {
  let following = true;
  let pressed = false; // A button or a selection must not move between press and release.
  let lastTop = 0;

  const below = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

  /** Content that shrinks also lowers `scrollTop`, but leaves the list at its end. */
  function notice() {
    const { scrollTop } = scroller;
    if (scrollTop < lastTop && below() > AT_END_PIXELS) following = false;
    else if (scrollTop > lastTop && below() < NEAR_END_PIXELS) following = true;
    lastTop = scrollTop;
  }

  function catchUp() {
    if (following && !pressed) scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  }

  function release() {
    pressed = false;
  }

  scroller.addEventListener("scroll", () => {
    notice();
    const near = scroller.clientHeight / 2;
    onScroll({ nearStart: scroller.scrollTop < near, nearEnd: below() < near });
  });
  // A smooth scroll starts so slowly that the next update would undo it unnoticed.
  const onWheel = ({ deltaY }) => {
    if (deltaY < 0 && scroller.scrollTop > 0) following = false;
  };
  scroller.addEventListener("wheel", onWheel, { passive: true });
  scroller.addEventListener("pointerdown", ({ button }) => (pressed = button === 0));
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, release, { signal });
  const resizes = new ResizeObserver(catchUp);
  resizes.observe(scroller);
  signal.addEventListener("abort", () => resizes.disconnect());

  return {
    isFollowed: () => following,
    leave() {
      following = false;
    },
    follow() {
      following = true;
      catchUp();
    },
    /** Runs `change`, which may add to the list. A scroll event may not have come yet. */
    keepUp(change) {
      notice();
      change();
      catchUp();
    },
  };
}

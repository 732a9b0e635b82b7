const SLACK_PX = 60;

/**
 * Keeps the end of a live run in sight, until the reader scrolls up. A run that is over is read from its start.
 * @param {AbortSignal} signal
 */
export function endFollower(signal) {
  let [live, paused, pinned] = [false, false, true];
  let lastY = 0;
  const isAtEnd = () => document.documentElement.scrollHeight - scrollY - innerHeight < SLACK_PX;

  function noteScroll() {
    pinned = isAtEnd() || (pinned && scrollY >= lastY);
    lastY = scrollY;
  }
  addEventListener("scroll", noteScroll, { signal, passive: true });

  return {
    isAtEnd,
    start() {
      live = true;
    },
    /** The reader has done something, and will want to see what comes of it. */
    resume() {
      pinned = true;
    },
    /** @param {boolean} now */
    pause(now) {
      [paused, pinned, lastY] = [now, true, 0];
    },
    keepUp() {
      if (!live || paused || !pinned || getSelection()?.toString()) return;
      scrollTo(0, document.documentElement.scrollHeight);
      lastY = scrollY;
    },
  };
}

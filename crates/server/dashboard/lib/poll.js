import { connection } from "./api.js";

/**
 * Loads now and again, while the page can be seen. A load that is overtaken is aborted, so answers come in order.
 * @param {{every: number, signal: AbortSignal, onProblem?: (error: unknown) => void}} options `onProblem` gets null after a success.
 * @param {(signal: AbortSignal) => Promise<void>} load
 * @returns {() => Promise<void>} Loads at once.
 */
export function poll({ every, signal, onProblem }, load) {
  let timer = 0;
  let attempt = new AbortController();
  let loading = false;

  function stop() {
    clearTimeout(timer);
    attempt.abort();
  }

  async function refresh() {
    stop();
    if (signal.aborted) return;
    attempt = new AbortController();
    const mine = attempt.signal;
    loading = true;
    const problem = await load(mine).then(
      () => null,
      (error) => error,
    );
    if (mine.aborted) return;
    loading = false;
    onProblem?.(problem);
    timer = setTimeout(wake, every);
  }

  function wake() {
    if (!document.hidden && !loading) refresh();
  }

  signal.addEventListener("abort", stop);
  document.addEventListener("visibilitychange", wake, { signal });
  connection.addEventListener("back", wake, { signal });
  refresh();
  return refresh;
}

import { request } from "./api.js";

const RETRY_MS = 1500;
/** Several keep-alives long. After a laptop's sleep, a dead connection shows in no other way. */
const SILENCE_MS = 60_000;

/**
 * Follows server-sent events, resuming after any break. `EventSource` cannot send the token.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {{onEvents: (events: Api.Event[]) => void, onBreak: () => void}} listener
 */
export async function followEvents(path, signal, { onEvents, onBreak }) {
  let lastId = "";
  let attempt = new AbortController();
  signal.addEventListener("abort", () => attempt.abort());
  // A browser has six connections to a server, which tabs in the background would use up.
  document.addEventListener("visibilitychange", () => document.hidden && attempt.abort(), { signal });

  async function read() {
    attempt = new AbortController();
    const response = await request(path, {
      signal: attempt.signal,
      headers: lastId ? { "Last-Event-ID": lastId } : {},
    });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    while (reader) {
      const watchdog = setTimeout(() => attempt.abort(), SILENCE_MS);
      const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
      if (done) return;
      const blocks = (rest + value).split(/\r?\n\r?\n/);
      rest = blocks.pop() ?? "";
      const events = [];
      for (const block of blocks) {
        const { id, data } = fieldsOf(block);
        lastId = id || lastId;
        if (data) events.push(JSON.parse(data));
      }
      if (events.length) onEvents(events);
    }
  }

  while (!signal.aborted) {
    if (!document.hidden) {
      // The page's polling reports what is wrong.
      await read().catch(() => attempt.abort());
      onBreak();
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** @param {string} block */
function fieldsOf(block) {
  const fields = { id: "", data: "" };
  for (const line of block.split("\n")) {
    if (line.startsWith("id:")) fields.id = line.slice(3).trim();
    if (line.startsWith("data:")) fields.data += line.slice(5);
  }
  return fields;
}

// One poll of the inbox serves the navigation's count and whichever page is open.

import { get } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { poll } from "../lib/poll.js";

export const inboxBadge = h("span", { class: "count wary" });

/** @typedef {{onApprovals: (approvals: Api.Approval[]) => void, onProblem?: (error: unknown) => void}} Listener */

/** @type {Set<Listener>} */
const listeners = new Set();
let refresh = async () => {};

/** @param {AbortSignal} signal */
export function watchInbox(signal) {
  /** @param {unknown} error */
  const onProblem = (error) => listeners.forEach((listener) => listener.onProblem?.(error));
  refresh = poll({ every: 2000, signal, onProblem }, async (signal) => {
    /** @type {Api.Approval[]} */
    const approvals = await get("approvals", signal);
    refill(inboxBadge, approvals.length > 0 && String(approvals.length));
    for (const listener of listeners) listener.onApprovals(approvals);
  });
}

export const refreshInbox = () => refresh();

/**
 * @param {AbortSignal} signal
 * @param {Listener} listener
 */
export function listenToInbox(signal, listener) {
  listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
}

import { h } from "../lib/dom.js";
import { capitalised, words } from "../lib/format.js";
import { icon } from "./icons.js";

/** @typedef {[tone: string, icon: import("./icons.js").IconName]} Look */

/** @type {Record<string, Look>} */
const LOOKS = {
  idle: ["plain", "ring"],
  queued: ["plain", "clock"],
  running: ["busy", "spinner"],
  waiting: ["wary", "paused"],
  verified: ["good", "passed"],
  unchanged: ["plain", "level"],
  unverified: ["plain", "warning"],
  needs_review: ["wary", "warning"],
  failed: ["bad", "failed"],
  unavailable: ["bad", "level"],
  limit: ["bad", "clock"],
  interrupted: ["plain", "stopped"],
  accepted: ["good", "passed"],
  pending: ["plain", "clock"],
  blocked: ["plain", "stopped"],
  skipped: ["plain", "level"],
  passed: ["good", "passed"],
  timed_out: ["bad", "clock"],
  cannot_start: ["bad", "failed"],
  ready: ["good", "passed"],
  cooling_down: ["wary", "clock"],
  not_ready: ["plain", "level"],
};

/**
 * @param {string} status Of a run, a turn, a check or a provider.
 * @returns {Look}
 */
export const lookOf = (status) => LOOKS[status] ?? ["plain", "ring"];

/** @param {string} status */
export const nameOf = (status) => capitalised(words(status));

/** @param {string} status */
export function statusBadge(status) {
  const [tone, shape] = lookOf(status);
  return h("span", { class: `status ${tone}` }, icon(shape), nameOf(status));
}

/** @param {string} status */
export const isUnderWay = (status) => ["queued", "running", "waiting"].includes(status);

/** @param {Api.Run} run */
export const hasResult = (run) => !["idle", "queued", "running"].includes(run.status);

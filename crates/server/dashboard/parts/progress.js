import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { lookOf } from "./status.js";

const TONES = ["good", "wary", "bad", "busy", "plain"];

/**
 * A bar with a part for each status, and the same in words.
 * @param {Record<string, number>} counts
 */
export function progressBar(counts) {
  const place = (/** @type {string} */ status) => TONES.indexOf(lookOf(status)[0]) + Number(status === "pending");
  const parts = Object.entries(counts).toSorted(([one], [other]) => place(one) - place(other));
  const bar = parts.map(([status, number]) => {
    const part = h("span", { class: status === "pending" ? "pending" : lookOf(status)[0] });
    part.style.flexGrow = String(number);
    return part;
  });
  const legend = parts.map(([status, number]) => `${number.toLocaleString()} ${words(status)}`).join(" · ");
  return h("div", { class: "progress" }, h("div", { class: "shares", "aria-hidden": "true" }, ...bar), legend);
}

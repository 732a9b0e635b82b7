import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { revealed } from "./text.js";

/** @import { FilePatch, Line } from "../lib/patch.js" */

const LINES_IN_BLOCK = 200;

/** @param {Line} line */
export function diffLine({ kind, text, before, after }) {
  return h("div", { class: `line ${kind}`, "data-before": before, "data-after": after }, h("span", {}, revealed(text)));
}

/**
 * All of the lines. They wrap, so that nothing can hide beyond the edge.
 * @param {Line[]} lines
 */
export function diffLines(lines) {
  const element = h("div", { class: "lines" });
  for (let from = 0; from < lines.length; from += LINES_IN_BLOCK) {
    // The browser lays out a later block only once it is near the screen.
    element.append(h("div", { class: from > 0 && "later" }, ...lines.slice(from, from + LINES_IN_BLOCK).map(diffLine)));
  }
  return element;
}

/** @param {{added: number, removed: number}} counts */
export function lineCounts({ added, removed }) {
  return h(
    "span",
    { class: "line-counts" },
    h("span", { class: "good" }, `+${added}`),
    " ",
    h("span", { class: "bad" }, `−${removed}`),
  );
}

/**
 * @param {FilePatch} file
 * @param {number} most The lines to show before the reader asks for the rest.
 */
export function fileDiff(file, most) {
  const lines = file.lines.filter((line) => line.kind !== "header");
  const shown = lines.length > most * 1.2 ? most : lines.length;
  const more = h("button", { type: "button", class: "more" }, `Show ${count(lines.length - shown, "more line")}`);
  more.addEventListener("click", () => {
    const rest = h("div", { tabindex: -1 }, diffLines(lines.slice(shown)));
    more.replaceWith(rest);
    rest.focus({ preventScroll: true });
  });
  return h(
    "div",
    { class: "diff" },
    h("div", { class: "diff-head" }, h("code", {}, revealed(file.path)), lineCounts(file)),
    diffLines(lines.slice(0, shown)),
    shown < lines.length && more,
  );
}

import { h, refill } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { draftRow, entryRow, speechRow } from "./rows.js";

/** So many rows are drawn at first, and so many more each time that the reader asks. */
const WINDOW = 200;

/** @param {import("./story.js").Story} story */
export function timelineView(story) {
  const list = h("ol", { class: "timeline", "aria-label": "Timeline" });
  const streaming = h("ol", { class: "timeline streaming", "aria-label": "Being written" });
  const earlier = h("button", { type: "button", class: "button earlier", hidden: true, onclick: showEarlier });
  /** @type {Map<Entry, HTMLElement>} */
  const rows = new Map();
  // The entries from `first` up to `end` are drawn.
  let [first, end] = [0, 0];
  let room = WINDOW;

  /** @param {Entry} entry */
  function draw(entry) {
    const row = entryRow(entry);
    rows.set(entry, row);
    return row;
  }

  function labelEarlier() {
    earlier.hidden = first === 0;
    refill(earlier, `Show earlier steps (${count(first, "step")} hidden)`);
  }

  function showEarlier() {
    const from = Math.max(0, first - WINDOW);
    const anchor = rows.get(story.entries[first]);
    const top = anchor?.getBoundingClientRect().top ?? 0;
    list.prepend(...story.entries.slice(from, first).map(draw));
    room += first - from;
    first = from;
    labelEarlier();
    anchor?.focus({ preventScroll: true });
    scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - top);
  }

  /** @param {boolean} atEnd Whether the reader is at the end, and so will not miss the first rows. */
  function paint(atEnd) {
    const total = story.entries.length;
    const keepFrom = atEnd || total - first > room + WINDOW ? Math.max(first, total - room) : first;
    for (const entry of story.entries.slice(first, Math.min(keepFrom, end))) {
      rows.get(entry)?.remove();
      rows.delete(entry);
    }
    for (const entry of story.changed) {
      const stale = rows.get(entry);
      if (!stale) continue;
      const hadFocus = stale.contains(document.activeElement);
      const row = draw(entry);
      stale.replaceWith(row);
      if (hadFocus) (row.querySelector("summary") ?? row).focus({ preventScroll: true });
    }
    story.changed.clear();
    list.append(...story.entries.slice(Math.max(keepFrom, end), total).map(draw));
    [first, end] = [keepFrom, total];
    labelEarlier();
    refill(streaming, story.speech && speechRow(story.speech), ...[...story.drafts.values()].map(draftRow));
  }

  return { element: h("div", {}, earlier, list, streaming), paint };
}

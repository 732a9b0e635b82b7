import { svg } from "../lib/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

const SHAPES = {
  passed: `${RING}M5.3 8.2l1.9 1.9 3.5-4`,
  failed: `${RING}M5.8 5.8l4.4 4.4m0-4.4l-4.4 4.4`,
  warning: `${RING}M8 4.8v3.6M8 11.1v.1`,
  paused: `${RING}M6.5 5.8v4.4m3-4.4v4.4`,
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  level: `${RING}M5.5 8h5`,
  stopped: `${RING}M6.3 6.3h3.4v3.4H6.3z`,
  note: `${RING}M8 7.6v3.6M8 4.9v.1`,
  ring: RING,
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  person: "M8 2.2a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM2.8 13.8c.5-2.5 2.5-3.8 5.2-3.8s4.7 1.3 5.2 3.8",
  speech: "M2.5 3h11v8H7.5l-3 2.7V11h-2z",
  terminal: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  pencil: "M2.7 13.3l.7-3 7.6-7.6 2.3 2.3-7.6 7.6z",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.4 10.4l3.1 3.1",
  file: "M3.5 2h5.5l3.5 3.5V14h-9zM9 2v3.5h3.5",
  handOff: "M2.5 5.5h11L10.7 2.7M13.5 10.5h-11l2.8 2.8",
  play: "M4.5 3l8 5-8 5z",
  again: "M13.2 8a5.2 5.2 0 1 1-1.7-3.85L13.2 5.7M13.4 2.5v3.3h-3.3",
};

/** @typedef {keyof typeof SHAPES} IconName */

/** @param {IconName} name */
export function icon(name) {
  const attributes = {
    class: name === "spinner" ? "icon spinner" : "icon",
    viewBox: "0 0 16 16",
    "aria-hidden": "true",
  };
  return svg("svg", attributes, svg("path", { d: SHAPES[name] }));
}

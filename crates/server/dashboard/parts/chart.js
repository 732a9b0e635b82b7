// Charts by day. Only the marks are SVG, stretched to fit, so that text keeps its size on any screen.

import { fill, h, svg } from "../lib/dom.js";
import { day } from "../lib/format.js";

const GRID_STEPS = 4;

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {string[]} dates
 * @property {number} top The value at the upper edge.
 * @property {(value: number) => string} label
 * @property {(index: number) => string} describe One day's figures, in words.
 */

/**
 * The least round number that the grid divides evenly and that is at least `value`.
 * @param {number} value
 */
export function roundTop(value) {
  const step = Math.max(value / GRID_STEPS, 0.01);
  const unit = 10 ** Math.floor(Math.log10(step));
  return GRID_STEPS * unit * ([1, 2, 3, 5].find((factor) => factor * unit >= step) ?? 10);
}

/**
 * @param {Chart} chart
 * @param {{className: string, values: number[]}[]} series
 */
export function stackedBars(chart, series) {
  const bars = chart.dates.flatMap((_, index) => {
    let y = 1;
    return series.map(({ className, values }) => {
      const height = values[index] / chart.top;
      y -= height;
      return height > 0 && svg("rect", { class: className, x: index + 0.14, width: 0.72, y, height });
    });
  });
  return frame(chart, bars);
}

/**
 * @param {Chart} chart
 * @param {(number | null)[]} values The line has a gap at each null.
 */
export function line(chart, values) {
  const points = values.map((value, index) => (value === null ? "" : `${index + 0.5} ${1 - value / chart.top}`));
  const stroke = points.map((point, index) => point && `${points[index - 1] ? "L" : "M"}${point}`).join("");
  const dots = points.map((point) => point && `M${point}h0`).join("");
  return frame(chart, [svg("path", { class: "trend", d: stroke }), svg("path", { class: "dots", d: dots })]);
}

/**
 * @param {Chart} chart
 * @param {Child[]} marks
 */
function frame({ title, dates, top, label, describe }, marks) {
  const last = dates.length - 1;
  const levels = Array.from({ length: GRID_STEPS + 1 }, (_, step) => step / GRID_STEPS);
  const cursor = svg("rect", { class: "cursor", width: 1, height: 1 });
  const readout = h("p", { class: "readout", "aria-hidden": "true" });
  const plot = h(
    "div",
    { class: "plot", tabindex: 0, role: "slider", "aria-label": title, "aria-valuemin": 0, "aria-valuemax": last },
    svg(
      "svg",
      { viewBox: `0 0 ${dates.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
      cursor,
      svg("path", { class: "grid", d: levels.map((level) => `M0 ${level}H${dates.length}`).join("") }),
      ...marks,
    ),
  );
  let chosen = last;

  /** @param {number} index */
  function choose(index) {
    chosen = Math.max(0, Math.min(last, index));
    cursor.setAttribute("x", String(chosen));
    fill(readout, h("strong", {}, day(dates[chosen])), ` ${describe(chosen)}`);
    plot.ariaValueNow = String(chosen);
    plot.ariaValueText = readout.textContent;
  }

  /** @param {PointerEvent} event */
  function point({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    choose(Math.floor(((clientX - left) / width) * dates.length));
  }

  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("keydown", (event) => {
    const wanted = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: last }[event.key];
    if (wanted === undefined || event.altKey) return;
    event.preventDefault();
    choose(wanted);
  });
  choose(last);

  return h(
    "section",
    { class: "card chart" },
    h("h2", {}, title),
    h(
      "div",
      { class: "levels", "aria-hidden": "true" },
      ...levels.map((level) => h("span", {}, label(top * (1 - level)))),
    ),
    plot,
    h(
      "div",
      { class: "days", "aria-hidden": "true" },
      ...[0, Math.round(last / 2), last].map((index) => h("span", {}, day(dates[index]))),
    ),
    readout,
  );
}

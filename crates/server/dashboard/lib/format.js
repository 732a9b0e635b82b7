const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const DATE = new Intl.DateTimeFormat("en", { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

export const whole = WHOLE.format;
export const compact = COMPACT.format;

/** @param {string} date A day in UTC. */
export const day = (date) => DAY.format(new Date(date));

/** @param {string} time */
export const moment = (time) => MOMENT.format(new Date(time));

/** @param {string} time */
export const clock = (time) => CLOCK.format(new Date(time));

/** @param {string} name In snake case. */
export const words = (name) => name.replaceAll("_", " ");

/** @param {string} text */
export const capitalised = (text) => text.replace(/^[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());

/** @param {string} path */
export const lastPart = (path) => path.split("/").findLast(Boolean) ?? path;

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {number} part
 * @param {number} all
 */
export const percent = (part, all) => (all ? `${Math.round((100 * part) / all)}%` : "–");

/** @param {number | null} usd */
export function money(usd) {
  if (usd === null) return "unknown";
  if (usd === 0 || usd >= 0.1) return DOLLARS.format(usd);
  return usd < 0.001 ? "<$0.001" : `$${usd.toFixed(3)}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds} s`;
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return minutes < 14 * 24 * 60 ? `${count(Math.floor(minutes / (24 * 60)), "day")} ago` : DATE.format(new Date(time));
}

import { ApiError } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { ago, capitalised, moment } from "../lib/format.js";
import { sentence } from "./text.js";

/**
 * @param {string} title
 * @param {Child[]} controls
 */
export const pageHead = (title, ...controls) => h("div", { class: "page-head" }, h("h1", {}, title), ...controls);

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...advice));

/** @param {string} time */
export const timeAgo = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

/**
 * @param {string} label
 * @param {HTMLElement} control Needs an id.
 * @param {Child} [help]
 */
export function field(label, control, help) {
  const helpId = `${control.id}-help`;
  if (help) control.setAttribute("aria-describedby", helpId);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    help && h("small", { id: helpId }, help),
  );
}

/**
 * @param {string} label
 * @param {[name: string, className?: string][]} columns
 * @param {HTMLElement} body
 */
export function table(label, columns, body) {
  const heads = columns.map(([name, className]) => h("th", { scope: "col", class: className }, name));
  return h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, ...heads)), body);
}

/**
 * A row of buttons, of which one is pressed.
 * @param {string} label
 * @param {[value: string, name: Child][]} options
 * @param {string} chosen
 * @param {(value: string) => void} onChoose
 */
export function choice(label, options, chosen, onChoose) {
  const buttons = options.map(([value, name]) => {
    const button = h("button", { type: "button", "aria-pressed": String(value === chosen) }, name);
    button.addEventListener("click", () => {
      for (const other of buttons) other.ariaPressed = String(other === button);
      onChoose(value);
    });
    return button;
  });
  return h("div", { class: "choice", role: "group", "aria-label": label }, ...buttons);
}

/** A place for what went wrong, which takes no room while nothing has. */
export function problemBox() {
  const element = h("div", { class: "problem", role: "alert" });

  /** @param {unknown} error Null clears it. */
  function show(error) {
    if (!error) return refill(element);
    const hint = error instanceof ApiError && error.hint;
    const message = error instanceof Error ? error.message : String(error);
    refill(element, h("strong", {}, sentence(capitalised(message))), hint && sentence(capitalised(hint)));
  }

  return {
    element,
    show,
    /** For polling, where the banner tells of an outage. @param {unknown} error */
    showUnlessOutage: (error) => show(error instanceof ApiError && error.status === 0 ? null : error),
  };
}

/**
 * Makes a listener that does `work` once at a time. The button is not disabled, as that would drop focus.
 * @template {Event} Cause
 * @param {HTMLElement} button
 * @param {ReturnType<typeof problemBox>} problem
 * @param {(event: Cause) => Promise<void>} work
 */
export function action(button, problem, work) {
  /** @param {Cause} event */
  return async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    problem.show(null);
    await work(event).catch(problem.show);
    button.ariaDisabled = null;
  };
}

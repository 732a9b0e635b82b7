import { get } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { capitalised, duration, moment, words } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { statusBadge } from "../parts/status.js";
import { sentence } from "../parts/text.js";
import { pageHead, problemBox, table } from "../parts/widgets.js";

/** @type {[string, string][]} */
const COLUMNS = [
  ["Provider", "name"],
  ["State", "state"],
  ["Type", "type"],
  ["Model", "model"],
  ["Level", "level"],
  ["Notes", "notes"],
];

/** @param {Visit} visit */
export function providersPage({ signal }) {
  const problem = problemBox();
  const body = h(
    "tbody",
    {},
    h("tr", {}, h("td", { class: "faint", colspan: COLUMNS.length }, "Looking for providers…")),
  );
  /** @type {Api.Provider[] | undefined} */
  let providers;
  const show = () => providers && refill(body, ...providers.map(providerRow));

  const refresh = poll({ every: 20_000, signal, onProblem: problem.showUnlessOutage }, async (signal) => {
    /** @type {Api.Provider[]} */
    const all = await get("providers", signal);
    providers = all.toSorted((one, other) => Number(isSetUp(other)) - Number(isSetUp(one)));
    show();
  });
  const countdown = setInterval(show, 1000);
  signal.addEventListener("abort", () => clearInterval(countdown));

  return h(
    "div",
    {},
    pageHead("Providers", h("button", { type: "button", class: "button", onclick: refresh }, "Check again")),
    problem.element,
    h("div", { class: "card providers" }, table("Providers", COLUMNS, body)),
  );
}

/** @param {Api.Provider} provider */
const isSetUp = (provider) => provider.ready || provider.cool_down_until !== null;

/** @param {Api.Provider} provider */
function providerRow({ name, type, model, level, ready, problem, hint, cool_down_until: until }) {
  const left = until ? Math.ceil((Date.parse(until) - Date.now()) / 1000) * 1000 : 0;
  const notes = [
    until && h("div", {}, left > 0 ? `Back in ${duration(left)}, on ${moment(until)}` : "Back any moment"),
    problem && h("div", { class: until && "faint" }, sentence(problem)),
    hint && h("div", { class: "faint" }, sentence(hint)),
  ];
  return h(
    "tr",
    {},
    h("th", { scope: "row", class: "name" }, name),
    h("td", { class: "state" }, statusBadge(until ? "cooling_down" : ready ? "ready" : "not_ready")),
    h("td", { class: "type" }, type),
    h("td", { class: "model" }, model),
    h("td", { class: "level" }, level && capitalised(words(level))),
    h("td", { class: "notes" }, ...notes),
  );
}

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, money, percent, whole } from "../lib/format.js";
import { rememberQuery } from "../lib/place.js";
import { poll } from "../lib/poll.js";
import { line, roundTop, stackedBars } from "../parts/chart.js";
import { choice, empty, pageHead, problemBox, table } from "../parts/widgets.js";

const PERIODS = ["7", "30", "90"];
const DAY_MS = 86_400_000;
const SERIES_COLOURS = 6;

/** @param {Visit} visit */
export function statsPage({ query, signal }) {
  let days = PERIODS.find((period) => period === query.get("days")) ?? "30";
  let shown = "";
  const problem = problemBox();
  const content = h("div", { class: "stack" });

  const refresh = poll({ every: 30_000, signal, onProblem: problem.showUnlessOutage }, async (signal) => {
    /** @type {Api.DayStats[]} */
    const rows = await get(`stats?days=${days}`, signal);
    const latest = JSON.stringify(rows);
    const beingRead = shown && content.contains(document.activeElement);
    if (latest === shown || beingRead) return;
    shown = latest;
    fill(content, ...report(rows, lastDates(Number(days))));
  });

  const periods = choice(
    "Period",
    PERIODS.map((period) => [period, `${period} days`]),
    days,
    (period) => {
      [days, shown] = [period, ""];
      rememberQuery({ days });
      refresh();
    },
  );
  return h("div", {}, pageHead("Stats", periods), problem.element, content);
}

/** @param {number} days */
function lastDates(days) {
  return Array.from({ length: days }, (_, index) =>
    new Date(Date.now() - (days - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}

/**
 * @param {Api.Tally[]} rows
 * @returns {Api.Tally}
 */
function tally(rows) {
  /** @param {keyof Api.Tally} key */
  const sum = (key) => rows.reduce((total, row) => total + row[key], 0);
  return { runs: sum("runs"), verified: sum("verified"), cost_usd: sum("cost_usd"), unpriced: sum("unpriced") };
}

/**
 * A sum that leaves out unknown prices is only a lower bound.
 * @param {Api.Tally} tally
 * @param {number} sharedBy
 */
function cost({ cost_usd, unpriced }, sharedBy = 1) {
  if (sharedBy === 0) return "–";
  if (unpriced > 0 && cost_usd === 0) return money(null);
  return `${unpriced > 0 ? "≥ " : ""}${money(cost_usd / sharedBy)}`;
}

/**
 * @param {Api.DayStats[]} rows
 * @param {string[]} dates
 */
function report(rows, dates) {
  if (rows.length === 0)
    return [empty("No run ended in this period", "Costs and verified rates come here as runs end.")];
  const all = tally(rows);
  const days = dates.map((date) => tally(rows.filter((row) => row.date === date)));
  const providers = [...new Set(rows.map((row) => row.provider))].sort().map((name, index) => {
    const own = rows.filter((row) => row.provider === name);
    const values = dates.map((date) => own.find((row) => row.date === date)?.cost_usd ?? 0);
    return { name, total: tally(own), values, className: `series-${index % SERIES_COLOURS}` };
  });

  const costs = stackedBars(
    {
      title: "Cost by day",
      dates,
      top: roundTop(Math.max(...days.map((day) => day.cost_usd))),
      label: (usd) => `$${usd.toFixed(2).replace(/\.00$/, "")}`,
      describe(index) {
        const shares = providers.flatMap(({ name, values }) =>
          values[index] ? `${name} ${money(values[index])}` : [],
        );
        return days[index].runs || shares.length ? [cost(days[index]), ...shares].join(" · ") : "no runs";
      },
    },
    providers,
  );
  const rates = line(
    {
      title: "Verified rate by day",
      dates,
      top: 1,
      label: (share) => percent(share, 1),
      describe(index) {
        const { verified, runs } = days[index];
        return runs ? `${percent(verified, runs)} · ${whole(verified)} of ${count(runs, "run")}` : "no runs";
      },
    },
    days.map(({ verified, runs }) => (runs ? verified / runs : null)),
  );

  const figures = h(
    "dl",
    { class: "figures" },
    figure("Runs", whole(all.runs), "that came to an end"),
    figure("Verified", percent(all.verified, all.runs), count(all.verified, "run")),
    figure("Cost", cost(all), all.unpriced ? `${count(all.unpriced, "run")} without a price` : "all prices are known"),
    figure("Per verified run", cost(all, all.verified), "of the whole cost"),
  );
  return [figures, h("div", { class: "charts" }, costs, rates), providerTable(providers)];
}

/**
 * @param {string} name
 * @param {string} value
 * @param {string} note
 */
function figure(name, value, note) {
  return h(
    "div",
    { class: "card" },
    h("dt", {}, name),
    h("dd", { class: "value" }, value),
    h("dd", { class: "faint" }, note),
  );
}

/** @param {{name: string, className: string, total: Api.Tally}[]} providers */
function providerTable(providers) {
  const rows = providers.map(({ name, className, total }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, h("span", { class: `swatch ${className}` }), name || "none"),
      h("td", { class: "number" }, whole(total.runs)),
      h("td", { class: "number" }, percent(total.verified, total.runs)),
      h("td", { class: "number" }, cost(total)),
      h("td", { class: "number wide-only" }, cost(total, total.verified)),
      h("td", { class: "number wide-only" }, whole(total.unpriced)),
    ),
  );
  /** @type {[string, string?][]} */
  const columns = [
    ["Provider"],
    ["Runs", "number"],
    ["Verified", "number"],
    ["Cost", "number"],
    ["Per verified run", "number wide-only"],
    ["Without a price", "number wide-only"],
  ];
  return h("div", { class: "card" }, table("By provider", columns, h("tbody", {}, ...rows)));
}

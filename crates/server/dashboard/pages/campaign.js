import { get } from "../lib/api.js";
import { h, keyedList, refill } from "../lib/dom.js";
import { duration, lastPart, money } from "../lib/format.js";
import { rememberQuery } from "../lib/place.js";
import { poll } from "../lib/poll.js";
import { progressBar } from "../parts/progress.js";
import { statusBadge } from "../parts/status.js";
import { sentence } from "../parts/text.js";
import { choice, empty, pageHead, problemBox, table } from "../parts/widgets.js";

const PAGE_SIZE = 200;

/** @type {[statuses: string, name: string][]} */
const FILTERS = [
  ["", "All"],
  ["running,waiting", "Live"],
  ["verified", "Verified"],
  ["needs_review,unverified", "To review"],
  ["failed,unavailable,limit,interrupted,blocked", "Failed"],
];

/** @type {[string, string][]} */
const COLUMNS = [
  ["Status", "state"],
  ["Repository", "task"],
  ["Result", "outcome"],
  ["Provider", "provider"],
  ["Cost", "cost number"],
  ["Took", "took number"],
];

/** @param {Visit} visit */
export function campaignPage({ params: [encodedName], query, signal }) {
  const view = { status: query.get("status") ?? "" };
  const problem = problemBox();
  const body = h("tbody");
  const showRows = keyedList(body, taskRow);
  const overview = h("div", { class: "card overview", hidden: true });
  const list = h("div", { class: "card runs campaigns", hidden: true }, table("Tasks", COLUMNS, body));
  const nothing = h("div", { role: "status" });
  const more = h("button", { type: "button", class: "button", hidden: true }, "Show more");
  /** @type {Api.CampaignTask[]} */
  let tasks = [];
  let limit = PAGE_SIZE;

  function show() {
    const wanted = tasks.filter((task) => !view.status || view.status.split(",").includes(task.status));
    const several = tasks.some((task) => task.task !== tasks[0].task);
    showRows(wanted.slice(0, limit).map((task) => ({ ...task, several, id: `${task.repo}\n${task.task}` })));
    list.hidden = wanted.length === 0;
    more.hidden = wanted.length <= limit;
    refill(nothing, list.hidden && empty("No task matches", "Try another status."));
  }

  poll({ every: 2000, signal, onProblem: problem.showUnlessOutage }, async (signal) => {
    tasks = await get(`campaigns/${encodeURIComponent(decodeURIComponent(encodedName))}`, signal);
    /** @type {Record<string, number>} */
    const counts = {};
    for (const { status } of tasks) counts[status] = (counts[status] ?? 0) + 1;
    refill(overview, progressBar(counts));
    overview.hidden = false;
    show();
  });
  more.addEventListener("click", () => {
    limit += PAGE_SIZE;
    show();
  });
  const filters = choice("Status", FILTERS, view.status, (status) => {
    rememberQuery(Object.assign(view, { status }));
    limit = PAGE_SIZE;
    show();
  });

  const head = pageHead(decodeURIComponent(encodedName), filters);
  return h("div", {}, head, problem.element, overview, list, nothing, h("div", { class: "pager" }, more));
}

function taskRow() {
  const cells = COLUMNS.map(([, className]) => h("td", { class: className }));
  const [state, name, outcome, provider, cost, took] = cells;
  return {
    element: h("tr", {}, ...cells),
    /** @param {Api.CampaignTask & {id: string, several: boolean}} task */
    update(task) {
      const label = lastPart(task.repo).replace(/\.git$/, "") + (task.several ? ` · ${task.task}` : "");
      const link = { href: `#/runs/${task.run}`, title: task.repo, "data-stop": true };
      refill(state, statusBadge(task.accepted ? "accepted" : task.status));
      refill(name, task.run ? h("a", link, label) : h("span", { title: task.repo }, label));
      refill(outcome, outcomeOf(task));
      refill(provider, task.provider ?? (task.files.length > 0 && "script"));
      refill(cost, task.provider !== null && money(task.cost_usd));
      cost.classList.toggle("unknown", task.cost_usd === null);
      refill(took, task.duration_ms > 0 && duration(task.duration_ms));
    },
  };
}

/** @param {Api.CampaignTask} task */
function outcomeOf({ pull_request: url, branch, reason }) {
  if (url && /^https?:\/\//.test(url)) return h("a", { href: url, rel: "noreferrer" }, url.replace(/^https?:\/\//, ""));
  return branch ? h("code", {}, branch) : reason && h("span", { class: "faint" }, sentence(reason));
}

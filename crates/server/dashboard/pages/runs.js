import { get } from "../lib/api.js";
import { h, keyedList, refill } from "../lib/dom.js";
import { duration, lastPart, money } from "../lib/format.js";
import { rememberQuery, withQuery } from "../lib/place.js";
import { poll } from "../lib/poll.js";
import { hasResult, statusBadge } from "../parts/status.js";
import { choice, empty, pageHead, problemBox, table, timeAgo } from "../parts/widgets.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;

/** @type {[statuses: string, name: string][]} */
const FILTERS = [
  ["", "All"],
  ["queued,running,waiting", "Live"],
  ["verified", "Verified"],
  ["needs_review,unverified", "To review"],
  ["failed,unavailable,limit,interrupted", "Failed"],
];

/** @type {[string, string][]} */
const COLUMNS = [
  ["Status", "state"],
  ["Task", "task"],
  ["Repository", "repo"],
  ["Provider", "provider"],
  ["Cost", "cost number"],
  ["Took", "took number"],
  ["Started", "started number"],
];

/**
 * Where the page before each page starts. The API only pages towards the past.
 * @type {Map<string, string>}
 */
const newerPages = new Map();

/** @param {Visit} visit */
export function runsPage({ query, signal }) {
  const view = {
    status: query.get("status") ?? "",
    search: query.get("search") ?? "",
    before: query.get("before") ?? "",
  };
  const problem = problemBox();
  const body = h("tbody");
  const showRuns = keyedList(body, runRow);
  const list = h("div", { class: "card runs", hidden: true }, table("Runs", COLUMNS, body));
  const nothing = h("div", { role: "status" });
  const pager = h("nav", { class: "pager", "aria-label": "More runs" });

  const refresh = poll({ every: 1500, signal, onProblem: problem.showUnlessOutage }, async (signal) => {
    /** @type {Api.Run[]} */
    const runs = await get(withQuery("runs", { ...view, limit: String(PAGE_SIZE + 1) }), signal);
    showRuns(runs.slice(0, PAGE_SIZE));
    list.hidden = runs.length === 0;
    refill(nothing, runs.length === 0 && noRuns(Object.values(view).some(Boolean)));
    const older = runs.length > PAGE_SIZE && runs[PAGE_SIZE - 1].id;
    const newer = newerPages.get(view.before);
    refill(
      pager,
      view.before && pageLink("Newest", ""),
      newer && pageLink("Newer", newer),
      older && pageLink("Older", older),
    );
  });

  /**
   * @param {string} name
   * @param {string} before
   */
  function pageLink(name, before) {
    const onclick = () => name === "Older" && newerPages.set(before, view.before);
    return h("a", { class: "button", href: withQuery("#/runs", { ...view, before }), onclick }, name);
  }

  /** @param {Partial<typeof view>} change */
  function narrow(change) {
    if (signal.aborted) return;
    rememberQuery(Object.assign(view, change, { before: "" }));
    refresh();
  }

  const search = h("input", {
    type: "search",
    value: view.search,
    placeholder: "Search tasks, repositories and ids",
    "aria-label": "Search runs",
    "aria-keyshortcuts": "/",
  });
  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => narrow({ search: search.value.trim() }), TYPING_PAUSE_MS);
  });

  const filters = choice("Status", FILTERS, view.status, (status) => narrow({ status }));
  return h("div", {}, pageHead("Runs", search, filters), problem.element, list, nothing, pager);
}

/** @param {boolean} narrowed */
function noRuns(narrowed) {
  if (narrowed) return empty("No run matches", "Try other words, or another status.");
  return empty(
    "No runs yet",
    h("a", { href: "#/new" }, "Start one here"),
    ", or with ",
    h("code", {}, "shiftboss run"),
    ".",
  );
}

/** @param {Api.Run} run */
function runRow({ id }) {
  const link = h("a", { href: `#/runs/${id}`, "data-stop": true });
  const cells = COLUMNS.map(([, className]) => h("td", { class: className }));
  const [state, task, repo, provider, cost, took, started] = cells;
  task.append(link);

  /** @param {MouseEvent} event */
  function onclick({ target }) {
    if (target !== link && !getSelection()?.toString()) link.click();
  }

  return {
    element: h("tr", { onclick }, ...cells),
    /** @param {Api.Run} run */
    update(run) {
      refill(state, statusBadge(run.status));
      refill(link, run.task || "No task yet");
      link.title = run.task;
      refill(repo, h("span", { title: run.repo }, lastPart(run.repo)));
      refill(provider, run.provider);
      refill(cost, hasResult(run) && money(run.cost_usd));
      cost.classList.toggle("unknown", run.cost_usd === null);
      refill(took, hasResult(run) && duration(run.duration_ms));
      refill(started, timeAgo(run.started_at));
    },
  };
}

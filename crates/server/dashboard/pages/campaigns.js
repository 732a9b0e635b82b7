import { get } from "../lib/api.js";
import { h, keyedList, refill } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { progressBar } from "../parts/progress.js";
import { empty, pageHead, problemBox, table, timeAgo } from "../parts/widgets.js";

/** @type {[string, string][]} */
const COLUMNS = [
  ["Campaign", "task"],
  ["Tasks", "tasks"],
  ["Spent", "cost number"],
  ["Started", "started number"],
];

/** @param {Visit} visit */
export function campaignsPage({ signal }) {
  const problem = problemBox();
  const body = h("tbody");
  const show = keyedList(body, campaignRow);
  const list = h("div", { class: "card runs campaigns", hidden: true }, table("Campaigns", COLUMNS, body));
  const nothing = h("div", { role: "status" });

  poll({ every: 3000, signal, onProblem: problem.showUnlessOutage }, async (signal) => {
    /** @type {Api.Campaign[]} */
    const campaigns = await get("campaigns", signal);
    show(campaigns.map((campaign) => ({ ...campaign, id: campaign.name })));
    list.hidden = campaigns.length === 0;
    const start = h("code", {}, "shiftboss fleet run FILE");
    refill(nothing, list.hidden && empty("No campaigns under this server's roots", "Start one with ", start, "."));
  });

  return h("div", {}, pageHead("Campaigns"), problem.element, list, nothing);
}

/** @param {Api.Campaign & {id: string}} campaign */
function campaignRow({ name }) {
  const cells = COLUMNS.map(([, className]) => h("td", { class: className }));
  const [title, tasks, spent, started] = cells;
  title.append(h("a", { href: `#/campaigns/${encodeURIComponent(name)}`, "data-stop": true }, name));
  return {
    element: h("tr", {}, ...cells),
    /** @param {Api.Campaign} campaign */
    update(campaign) {
      refill(tasks, progressBar(campaign.tasks));
      refill(spent, campaign.spent_usd > 0 && money(campaign.spent_usd));
      refill(started, timeAgo(campaign.started_at));
    },
  };
}

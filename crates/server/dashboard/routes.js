import { campaignPage } from "./pages/campaign.js";
import { campaignsPage } from "./pages/campaigns.js";
import { inboxPage } from "./pages/inbox.js";
import { newRunPage } from "./pages/new-run.js";
import { providersPage } from "./pages/providers.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { statsPage } from "./pages/stats.js";
import { inboxBadge } from "./parts/inbox-watch.js";

/** @type {Route[]} */
export const routes = [
  { pattern: /^\/runs$/, title: "Runs", page: runsPage, link: "#/runs" },
  { pattern: /^\/runs\/([\w-]+)$/, title: "Run", page: runPage },
  { pattern: /^\/inbox$/, title: "Inbox", page: inboxPage, link: "#/inbox", badge: inboxBadge },
  { pattern: /^\/campaigns$/, title: "Campaigns", page: campaignsPage, link: "#/campaigns" },
  { pattern: /^\/campaigns\/([^/]+)$/, title: "Campaign", page: campaignPage },
  { pattern: /^\/providers$/, title: "Providers", page: providersPage, link: "#/providers" },
  { pattern: /^\/stats$/, title: "Stats", page: statsPage, link: "#/stats" },
  { pattern: /^\/new$/, title: "New run", page: newRunPage },
];

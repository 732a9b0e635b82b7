import { h } from "../lib/dom.js";
import { compact, count, duration, lastPart, money } from "../lib/format.js";
import { icon } from "../parts/icons.js";
import { hasResult, lookOf, nameOf } from "../parts/status.js";
import { revealed } from "../parts/text.js";
import { timeAgo } from "../parts/widgets.js";

const MOST_FILES = 12;

/**
 * A run's figures: from its result, or while it has none, from its events so far.
 * @param {Api.Run} run
 * @param {import("./story.js").Story} story
 * @returns {Child[]}
 */
export function summary(run, story) {
  const ended = hasResult(run);
  const tokens = ended ? run.usage.input_tokens + run.usage.output_tokens : story.tokens;
  const checks = ended ? run.checks : [...story.checks.values()];
  const files = ended ? run.files : [...story.files];
  const branch = ended ? run.branch : story.branch;
  return [
    facts([
      ["Repository", h("span", { title: run.repo }, lastPart(run.repo))],
      ["Provider", story.providers.slice(-4).join(" → ") || run.provider],
      ["Model", story.model],
      ["Started", timeAgo(run.started_at)],
      ["Took", ended && duration(run.duration_ms)],
      ["Cost", tokens > 0 && money(ended ? run.cost_usd : story.cost)],
      ["Tokens", tokens > 0 && compact(tokens)],
    ]),
    checks.length > 0 && section("Checks", checks.map(checkItem)),
    files.length > 0 &&
      section("Changed files", [
        ...files.slice(0, MOST_FILES).map((path) => h("li", {}, icon("file"), h("code", {}, revealed(path)))),
        files.length > MOST_FILES && h("li", { class: "faint" }, `and ${count(files.length - MOST_FILES, "other")}`),
      ]),
    facts([
      ["Run", h("code", { title: run.address }, run.id)],
      ["Branch", branch && h("code", { title: run.worktree }, branch)],
      ["Commit", run.commit && h("code", { title: run.commit }, run.commit.slice(0, 10))],
    ]),
  ];
}

/** @param {[name: string, value: Child][]} pairs */
function facts(pairs) {
  return h("dl", {}, ...pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * @param {string} title
 * @param {Child[]} items
 */
const section = (title, items) => h("section", {}, h("h2", {}, title), h("ul", {}, ...items));

/** @param {Api.Check} check */
function checkItem({ command, outcome }) {
  const [tone, shape] = lookOf(outcome);
  return h(
    "li",
    {},
    h("span", { class: tone, role: "img", "aria-label": nameOf(outcome) }, icon(shape)),
    h("code", {}, revealed(command)),
  );
}

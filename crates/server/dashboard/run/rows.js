// How each step of a timeline looks.

import { h } from "../lib/dom.js";
import { capitalised, clock, count, duration, moment } from "../lib/format.js";
import { parsePatch } from "../lib/patch.js";
import { diffLines, fileDiff } from "../parts/diff.js";
import { icon } from "../parts/icons.js";
import { lookOf, nameOf } from "../parts/status.js";
import { output, reasonFor, revealed, sentence, subjectOf } from "../parts/text.js";

/**
 * @import { IconName } from "../parts/icons.js"
 * @typedef {[className: string, icon: IconName | null, ...content: Child[]]} Row
 */

const DIFF_LINES = 40;
const HEADLINE_LETTERS = 300;
const MOST_TESTS_NAMED = 12;
const TEST_LISTS = /** @type {const} */ (["fixed", "newly_failing", "still_failing", "flaky", "no_longer_run"]);

/** @type {Record<string, string>} */
const CHECK_NAMES = {
  test: "Check",
  lint: "Lint",
  setup: "Set-up",
  if: "Condition",
  script: "Script",
  rerun: "Again",
  original: "With the original tests",
  control: "With the changed tests",
};

/** @type {Record<string, string>} */
const TURN_NAMES = {
  plan: "Planning: nothing can be changed yet",
  repair: "The failures go back for repair",
  review: "The agent is asked to undo what the task does not require",
};

const BACKGROUND = {
  waiting: "Waiting for background work",
  finished: "The background work finished",
  terminated: "Background work was ended",
};

/** @param {Entry} entry */
export function entryRow(entry) {
  const { at, type } = entry.event;
  return row(describe(entry), type !== "diff" && h("time", { datetime: at, title: moment(at) }, clock(at)));
}

/** @param {string} text */
export const speechRow = (text) => row(["speech", "speech", prose(text)]);

/** @param {import("./story.js").Draft} draft */
export function draftRow({ path, lines, count: written }) {
  const head = h(
    "div",
    { class: "diff-head" },
    h("code", {}, revealed(path)),
    h("span", { class: "busy" }, `Writing, ${count(written, "line")}`),
  );
  const shown = diffLines(
    lines.map((text) => ({ kind: text[0] === "+" ? "added" : text[0] === "-" ? "removed" : "same", text })),
  );
  return row(["busy", "pencil", h("div", { class: "diff draft" }, head, shown)]);
}

/**
 * @param {Row} description
 * @param {Child} [time]
 */
function row([className, shape, ...content], time) {
  const mark = h("span", { class: "mark" }, shape && icon(shape));
  return h(
    "li",
    { class: `step ${className}`, tabindex: -1 },
    mark,
    h("div", { class: "what" }, ...spaced(content)),
    time,
  );
}

/**
 * @param {Entry} entry
 * @returns {Row}
 */
function describe(entry) {
  const { event } = entry;
  switch (event.type) {
    case "run_started":
      return ["request", "person", prose(event.task)];
    case "user_message":
      return ["request", "person", prose(event.text)];
    case "message":
      return ["speech", "speech", prose(event.text)];
    case "provider_skipped":
      return ["wary", "warning", strong(`Passed over ${event.provider}`), faint(event.reason)];
    case "provider_selected": {
      const name = entry.from ? `Hand-off from ${entry.from} to ${event.provider}` : event.provider;
      return [
        entry.from ? "busy hand-off" : "",
        entry.from ? "handOff" : "play",
        strong(name),
        faint([event.model, event.reason].filter(Boolean).join(" · ")),
      ];
    }
    case "context":
      return [
        "",
        "file",
        folded(entry, [faint(`${count(event.files.length, "file")} in the first prompt`)], () => [
          output(event.files.join("\n")),
        ]),
      ];
    case "turn_started": {
      const answered = entry.approved !== undefined;
      const name = answered ? (entry.approved ? "Approved" : "Denied") : (TURN_NAMES[event.kind] ?? event.kind);
      const details = folded(entry, [strong(name)], () => [output(event.prompt)]);
      return answered ? ["", "person", details] : ["wary", "again", details];
    }
    case "tool_call":
      return toolCall(entry, event);
    case "diff":
      return ["", null, ...parsePatch(event.patch).map((file) => fileDiff({ ...file, path: event.path }, DIFF_LINES))];
    case "decision":
      return [
        "bad",
        "failed",
        strong("Refused"),
        headline(subjectOf(event.action)),
        h("p", { class: "remark" }, reasonFor(event)),
      ];
    case "parked":
      return ["wary", "paused", strong("Asked for approval"), headline(subjectOf(event.action))];
    case "background":
      return ["", "clock", folded(entry, [faint(BACKGROUND[event.state])], () => [output(event.processes.join("\n"))])];
    case "baseline": {
      const outcome = `${nameOf(event.outcome).toLowerCase()}${event.failing.length ? `: ${count(event.failing.length, "test")}` : ""}`;
      return ["", "clock", faint("Before the run"), headline(event.command), faint(outcome)];
    }
    case "check_started":
      return check(entry, event);
    case "answered":
    case "result":
      return verdict(event);
    default:
      return ["", "note", faint("text" in event ? capitalised(event.text) : event.type)];
  }
}

/**
 * @param {Entry} entry
 * @param {Api.EventOf<"tool_call">} call
 * @returns {Row}
 */
function toolCall(entry, call) {
  const { result, held } = entry;
  const given = Object(call.arguments);
  const subject = ["command", "query", "pattern", "name", "path", "glob"]
    .map((name) => given[name])
    .find((value) => typeof value === "string");
  const parked = held?.type === "parked";
  const trouble = parked ? "asked for approval" : held ? "refused" : result?.ok === false && "failed";
  const tone = parked ? "wary" : trouble ? "bad" : "";
  const line = [
    h("span", { class: "tool" }, call.name),
    subject && headline(subject),
    trouble && h("span", { class: tone }, trouble),
  ];
  const details = folded(entry, line, () => [
    Object.keys(given).length > 0 &&
      output(call.name === "run_command" && subject ? subject : JSON.stringify(call.arguments, null, 2)),
    result && output(result.output),
  ]);
  if (!result && !entry.abandoned) return ["busy", "spinner", details];
  const refusal = held && !parked && h("p", { class: "remark" }, reasonFor(held));
  return [tone, parked ? "paused" : toolIcon(call.name), details, refusal];
}

/**
 * @param {string} name
 * @returns {IconName}
 */
function toolIcon(name) {
  if (/^(edit_file|write_file|apply_patch)$/.test(name)) return "pencil";
  if (/^(read_|outline$)/.test(name)) return "file";
  return /^(search|grep|list_files|find_\w+|repo_map)$/.test(name) ? "search" : "terminal";
}

/**
 * @param {Entry} entry
 * @param {Api.EventOf<"check_started">} started
 * @returns {Row}
 */
function check(entry, started) {
  const line = [strong(CHECK_NAMES[started.name] ?? started.name), headline(started.command)];
  const report = entry.check;
  if (!report) return entry.abandoned ? ["", "stopped", ...line] : ["busy", "spinner", ...line];
  const [tone, shape] = lookOf(report.outcome);
  const outcome =
    report.outcome === "failed" ? `failed with exit code ${report.exit_code}` : nameOf(report.outcome).toLowerCase();
  line.push(h("span", { class: tone }, outcome), faint(duration(report.duration_ms)));
  const tests = TEST_LISTS.filter((list) => report[list]?.length).map((list) => {
    const rest = report[list].length - MOST_TESTS_NAMED;
    const names = report[list].slice(0, MOST_TESTS_NAMED).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
    return h(
      "p",
      { class: "remark" },
      h("span", { class: list === "fixed" ? "good" : "wary" }, nameOf(list)),
      " ",
      names,
    );
  });
  return [`check ${tone}`, shape, folded(entry, line, () => [output(report.output)]), ...tests];
}

/**
 * @param {Api.EventOf<"answered" | "result">} event
 * @returns {Row}
 */
function verdict(event) {
  const [tone, shape] = lookOf(event.status);
  const doubts = "doubts" in event ? event.doubts.filter((doubt) => !event.reason.includes(doubt)) : [];
  const notes = [...doubts, event.hint].map((note) => note && h("p", {}, sentence(capitalised(note))));
  return [
    tone,
    shape,
    h("div", { class: "verdict" }, h("p", {}, strong(nameOf(event.status)), " ", sentence(event.reason)), ...notes),
  ];
}

/**
 * A line that unfolds. What is inside is only built then.
 * @param {Entry} entry
 * @param {Child[]} line
 * @param {() => Child[]} inside
 */
function folded(entry, line, inside) {
  const details = h("details", { open: entry.open }, h("summary", {}, ...spaced(line)));
  const build = () =>
    details.open && details.childElementCount === 1 && details.append(h("div", { class: "inside" }, ...inside()));
  details.addEventListener("toggle", () => {
    entry.open = details.open;
    build();
  });
  build();
  return details;
}

/** @param {Child[]} parts */
const spaced = (parts) => parts.flatMap((part) => (part ? [part, " "] : []));

/** @param {string} text */
function headline(text) {
  const start = text.slice(0, HEADLINE_LETTERS).split("\n", 1)[0];
  return h("code", { class: "headline" }, revealed(start), start.length < text.trimEnd().length && " …");
}

/** @param {string} text */
const prose = (text) => h("div", { class: "prose", dir: "auto" }, text.trim());

/** @param {string} text */
const strong = (text) => h("strong", {}, text);

/** @param {string} text */
const faint = (text) => h("span", { class: "faint" }, sentence(text));

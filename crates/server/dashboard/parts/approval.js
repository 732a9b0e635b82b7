import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, lastPart } from "../lib/format.js";
import { parsePatch } from "../lib/patch.js";
import { diffLines } from "./diff.js";
import { icon } from "./icons.js";
import { refreshInbox } from "./inbox-watch.js";
import { reasonFor, revealed, sentence, subjectOf } from "./text.js";
import { action, problemBox, timeAgo } from "./widgets.js";

const QUESTIONS = {
  command: "Run this command?",
  read: "Read this file?",
  edit: "Make this edit?",
  mcp: "Call this tool?",
};

/**
 * A question, with the whole of what it is about.
 * @param {Api.Approval} approval
 * @param {{signal: AbortSignal, namesRun?: boolean, onDecided?: () => void}} options
 */
export function approvalCard(approval, { signal, namesRun, onDecided }) {
  const problem = problemBox();
  const message = h("input", {
    type: "text",
    placeholder: "If you deny it, what should the agent do?",
    "aria-label": "Message with a denial",
  });
  const approve = h("button", { type: "button", class: "button primary" }, "Approve");
  const deny = h("button", { type: "button", class: "button" }, "Deny");
  const everywhere = h("input", { type: "checkbox" });
  const reach = approval.campaign && h("label", { class: "reach" }, everywhere, `For all of ${approval.campaign}`);
  const answer = h("div", { class: "answer" }, message, reach, deny, approve);
  const subject = subjectOf(approval.action);
  const lineCount = subject.split("\n").length;
  const element = h(
    "article",
    { class: "approval", tabindex: -1, "data-stop": true },
    h(
      "div",
      { class: "question" },
      h("h2", {}, icon("paused"), QUESTIONS[approval.action.kind] ?? "Allow this?"),
      lineCount > 1 && h("span", { class: "faint" }, count(lineCount, "line")),
      namesRun && h("a", { href: `#/runs/${approval.run}` }, approval.task || approval.run),
      namesRun &&
        h("span", { class: "faint", title: approval.repo }, lastPart(approval.repo), " · ", timeAgo(approval.asked_at)),
    ),
    h("pre", { class: "subject" }, revealed(subject)),
    approval.diff && h("div", { class: "diff" }, diffLines(parsePatch(approval.diff).flatMap((file) => file.lines))),
    h("p", { class: "faint" }, reasonFor(approval)),
    problem.element,
    answer,
  );

  /** @param {string} outcome */
  function settle(outcome) {
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    answer.style.minHeight = `${answer.offsetHeight}px`;
    element.classList.add("settled");
    fill(answer, h("strong", { role: "status" }, outcome));
  }

  /** @param {"approve" | "deny"} decision */
  const decide = (decision) =>
    action(answer, problem, async (/** @type {MouseEvent} */ click) => {
      // The second click of a double click may land on a question that has not been read.
      if (click.detail > 1) return;
      const words = decision === "deny" ? message.value.trim() : "";
      await post(`approvals/${approval.id}`, { decision, message: words, campaign: everywhere.checked });
      settle(decision === "approve" ? "Approved." : "Denied.");
      onDecided?.();
      refreshInbox();
      if (approval.campaign) return answer.append(sentence("If `fleet run` has ended, run it again to go on."));
      /** @type {Api.Run | null} */
      const run = await get(`runs/${approval.run}`, signal).catch(() => null);
      if (run && !run.served)
        answer.append(sentence(`It was started at a terminal: go on with \`shiftboss continue ${run.id}\`.`));
    });
  approve.addEventListener("click", decide("approve"));
  deny.addEventListener("click", decide("deny"));

  return {
    element,
    /** It has left the inbox. */
    withdraw() {
      if (!element.classList.contains("settled")) settle("No longer waiting.");
    },
  };
}

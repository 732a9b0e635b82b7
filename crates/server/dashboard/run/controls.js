// What a person can do to a run: answer its question, abort its turns, and send another.

import { Submission, post } from "../lib/api.js";
import { h, keyedList, refill } from "../lib/dom.js";
import { approvalCard } from "../parts/approval.js";
import { listenToInbox, refreshInbox } from "../parts/inbox-watch.js";
import { isUnderWay, statusBadge } from "../parts/status.js";
import { sentence } from "../parts/text.js";
import { action, problemBox } from "../parts/widgets.js";

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {{onActed: () => void, onGrown: () => void}} listener
 */
export function controlsView(id, signal, { onActed, onGrown }) {
  const problem = problemBox();
  const questions = h("div", { class: "stack" });
  const queue = h("ul", { class: "turns", "aria-label": "Turns under way" });
  const watchOnly = h("p", { class: "faint", hidden: true });
  const form = followUpForm(id, problem, onActed);
  const element = h("div", { class: "controls", tabindex: -1 }, questions, queue, problem.element, form, watchOnly);

  /** What was pressed is about to go, so focus moves to what is around it. */
  function onSettled() {
    element.focus({ preventScroll: true });
    onActed();
  }

  const showQuestions = keyedList(questions, (/** @type {Api.Approval} */ approval) =>
    approvalCard(approval, { signal, onDecided: onSettled }),
  );
  listenToInbox(signal, {
    onApprovals(approvals) {
      const before = questions.firstChild;
      showQuestions(approvals.filter(({ run }) => run === id));
      if (questions.firstChild !== before) onGrown();
    },
  });

  const showTurns = keyedList(queue, (/** @type {Api.Turn} */ turn) => {
    const state = h("span");
    const abort = h("button", { type: "button", class: "button" }, "Abort");
    const onclick = action(abort, problem, async (/** @type {MouseEvent} */ click) => {
      // The next turn's button takes this one's place.
      if (click.detail > 1) return;
      await post(`runs/${id}/turns/${turn.id}/abort`);
      onSettled();
      refreshInbox();
    });
    abort.addEventListener("click", onclick);
    return {
      element: h("li", {}, state, h("span", { class: "prompt" }, turn.prompt.slice(0, 300)), abort),
      update: ({ status }) => refill(state, statusBadge(status)),
    };
  });

  return {
    element,
    /**
     * @param {Api.Run} run
     * @param {Api.Turn[]} turns
     */
    show(run, turns) {
      showTurns(turns.filter(({ status }) => isUnderWay(status)));
      form.hidden = !run.served;
      watchOnly.hidden = run.served;
      refill(
        watchOnly,
        sentence(`This run was started at a terminal, and goes on from there: \`shiftboss continue ${run.id}\`.`),
      );
    },
  };
}

/**
 * @param {string} id
 * @param {ReturnType<typeof problemBox>} problem
 * @param {() => void} onSent
 */
function followUpForm(id, problem, onSent) {
  const prompt = h("textarea", {
    rows: 2,
    required: true,
    placeholder: "Send a follow-up",
    "aria-label": "Follow-up",
    "aria-keyshortcuts": "/",
  });
  const send = h("button", { class: "button" }, "Send");
  let submission = new Submission();
  const onsubmit = action(send, problem, async () => {
    const written = prompt.value;
    await submission.create(`runs/${id}/turns`, { prompt: written.trim() });
    submission = new Submission();
    if (prompt.value === written) prompt.value = "";
    onSent();
  });
  return h("form", { class: "follow-up", onsubmit }, prompt, send);
}

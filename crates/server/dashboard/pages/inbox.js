import { h, refill } from "../lib/dom.js";
import { approvalCard } from "../parts/approval.js";
import { listenToInbox } from "../parts/inbox-watch.js";
import { empty, pageHead, problemBox } from "../parts/widgets.js";

/** @param {Visit} visit */
export function inboxPage({ signal }) {
  const problem = problemBox();
  const list = h("div", { class: "stack" });
  const nothing = h("div");
  /** @type {Map<string, ReturnType<typeof approvalCard>>} */
  const cards = new Map();

  // Cards are only added, and at the end, so another question's button never slides under the pointer.
  /** @param {Api.Approval[]} approvals */
  function onApprovals(approvals) {
    const waiting = new Set(approvals.map(({ id }) => id));
    for (const [id, card] of cards) if (!waiting.has(id)) card.withdraw();
    for (const approval of approvals.filter(({ id }) => !cards.has(id))) {
      const card = approvalCard(approval, { signal, namesRun: true });
      cards.set(approval.id, card);
      list.append(card.element);
    }
    refill(
      nothing,
      cards.size === 0 && empty("Nothing is waiting", "Commands and edits that the policy asks about come here."),
    );
  }

  listenToInbox(signal, { onApprovals, onProblem: problem.showUnlessOutage });
  return h("div", { class: "narrow" }, pageHead("Inbox"), problem.element, list, nothing);
}

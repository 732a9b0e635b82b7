import { ApiError, get } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { followEvents } from "../lib/event-stream.js";
import { rememberQuery, setTitle } from "../lib/place.js";
import { poll } from "../lib/poll.js";
import { refreshInbox } from "../parts/inbox-watch.js";
import { isUnderWay, statusBadge } from "../parts/status.js";
import { choice, problemBox } from "../parts/widgets.js";
import { changesView } from "../run/changes.js";
import { controlsView } from "../run/controls.js";
import { endFollower } from "../run/follow.js";
import { Story } from "../run/story.js";
import { summary } from "../run/summary.js";
import { timelineView } from "../run/timeline.js";

/** @param {Visit} visit */
export function runPage({ params: [id], query, signal }) {
  const story = new Story();
  const problem = problemBox();
  const title = h("h1", {}, `Run ${id}`);
  const state = h("div", { role: "status" });
  const aside = h("aside", { class: "summary card", "aria-label": "Summary", tabindex: 0 });
  const follower = endFollower(signal);
  const timeline = timelineView(story);
  const changes = changesView(id, signal);
  const controls = controlsView(id, signal, { onActed, onGrown: follower.keepUp });
  const activity = h("div", {}, timeline.element, controls.element);
  const tabs = choice(
    "View",
    [
      ["", "Timeline"],
      ["changes", "Changes"],
    ],
    query.get("view") === "changes" ? "changes" : "",
    showView,
  );
  const content = h(
    "div",
    { class: "run", hidden: true },
    aside,
    h("div", { class: "run-body" }, activity, changes.element),
  );
  /** @type {Api.Run | undefined} */
  let run;
  let frame = 0;
  let paintedMilestones = 0;

  /** @param {string} view */
  function showView(view) {
    activity.hidden = view === "changes";
    changes.element.hidden = !activity.hidden;
    follower.pause(activity.hidden);
    rememberQuery({ view });
    scrollTo(0, 0);
    if (activity.hidden) changes.load();
  }

  function onActed() {
    follower.resume();
    refresh();
  }

  /** Events can come by the thousand, so they are drawn once a frame. */
  function paintSoon() {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      if (!run || signal.aborted) return;
      timeline.paint(follower.isAtEnd());
      refill(aside, ...summary(run, story));
      follower.keepUp();
      if (story.milestones === paintedMilestones) return;
      paintedMilestones = story.milestones;
      refresh();
      refreshInbox();
    });
  }

  /** @param {unknown} error */
  function onProblem(error) {
    problem.showUnlessOutage(error);
    if (error instanceof ApiError && error.status === 404) content.hidden = tabs.hidden = true;
  }

  const refresh = poll({ every: 2000, signal, onProblem }, async (attempt) => {
    /** @type {Api.Run} */
    const latest = await get(`runs/${id}`, attempt);
    /** @type {Api.Turn[]} */
    const turns = latest.served ? await get(`runs/${id}/turns`, attempt) : [];
    if (!run) followEvents(`runs/${id}/events?deltas=true`, signal, { onEvents, onBreak });
    if (run && run.status !== latest.status && activity.hidden) changes.load();
    run = latest;
    if (isUnderWay(run.status)) follower.start();
    content.hidden = tabs.hidden = false;
    content.classList.toggle("at-rest", run.status !== "running");
    setTitle(run.task || "Run");
    refill(title, run.task || "No task yet");
    refill(state, statusBadge(run.status));
    controls.show(run, turns);
    paintSoon();
  });

  /** @param {Api.Event[]} events */
  function onEvents(events) {
    for (const event of events) story.add(event);
    paintSoon();
  }

  function onBreak() {
    story.dropDrafts();
    paintSoon();
  }

  tabs.hidden = true;
  showView(query.get("view") ?? "");
  return h("div", {}, h("div", { class: "page-head run-head" }, state, title, tabs), problem.element, content);
}

import { Submission, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { action, field, pageHead, problemBox } from "../parts/widgets.js";

const LAST_REPO = "shiftboss-repo";

/** @param {Visit} visit */
export function newRunPage({ signal }) {
  const literal = { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const task = h("textarea", { id: "task", rows: 6, required: true, "data-first-focus": true });
  const repo = h("input", {
    ...literal,
    id: "repo",
    list: "repos",
    required: true,
    value: sessionStorage.getItem(LAST_REPO),
  });
  const provider = h("input", { ...literal, id: "provider", list: "providers", placeholder: "By the routes" });
  const model = h("input", { ...literal, id: "model", placeholder: "The provider's own" });
  const labels = h("input", { ...literal, id: "labels", placeholder: "Separated by commas" });
  const readOnly = h("input", { type: "checkbox" });
  const commit = h("input", { type: "checkbox" });
  const repos = h("datalist", { id: "repos" });
  const providers = h("datalist", { id: "providers" });
  const start = h("button", { class: "button primary" }, "Start run");
  const problem = problemBox();
  const submission = new Submission();

  readOnly.addEventListener("change", () => (commit.disabled = readOnly.checked));

  // These only suggest, so the form works without them.
  get("repos", signal).then(
    (/** @type {string[]} */ paths) => {
      fill(repos, ...paths.map((value) => h("option", { value })));
      if (!repo.value && document.activeElement !== repo) repo.value = paths[0] ?? "";
    },
    () => {},
  );
  get("providers", signal).then(
    (/** @type {Api.Provider[]} */ all) =>
      fill(providers, ...all.filter(({ ready }) => ready).map(({ name }) => h("option", { value: name }))),
    () => {},
  );

  const onsubmit = action(start, problem, async () => {
    const prompt = task.value.trim();
    if (!prompt) throw new Error("The task is empty.");
    const { id } = await submission.create("runs", {
      repo: repo.value.trim(),
      provider: provider.value.trim() || undefined,
      model: model.value.trim() || undefined,
      labels: labels.value.split(",").flatMap((label) => label.trim() || []),
      read_only: readOnly.checked,
      commit: commit.checked && !readOnly.checked,
    });
    await submission.create(`runs/${id}/turns`, { prompt });
    sessionStorage.setItem(LAST_REPO, repo.value.trim());
    if (!signal.aborted) location.hash = `#/runs/${id}`;
  });

  return h(
    "div",
    { class: "narrow" },
    pageHead("New run"),
    h(
      "form",
      { class: "card form", onsubmit },
      field("Task", task, "Say what should be true afterwards. The project's checks decide whether it is."),
      field("Repository", repo, "A git checkout on the server. The run gets a worktree of its own."),
      h("div", { class: "fields" }, field("Provider", provider), field("Model", model), field("Labels", labels)),
      h(
        "label",
        { class: "tick" },
        readOnly,
        "Read-only",
        h("small", {}, "A question: nothing is written, and no checks run."),
      ),
      h(
        "label",
        { class: "tick" },
        commit,
        "Commit",
        h("small", {}, "Commit each turn that ends well, on the run's branch."),
      ),
      problem.element,
      h(
        "div",
        { class: "submit" },
        start,
        h("small", { class: "keys" }, h("kbd", {}, "Ctrl"), " ", h("kbd", {}, "Enter")),
      ),
      repos,
      providers,
    ),
  );
}

import { request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { parsePatch } from "../lib/patch.js";
import { fileDiff, lineCounts } from "../parts/diff.js";
import { empty, problemBox } from "../parts/widgets.js";

const LINES_OF_FILE = 400;
/** Files beyond so many lines in all start folded. */
const LINES_IN_ALL = 4000;

/**
 * The whole diff of a run.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function changesView(id, signal) {
  const problem = problemBox();
  const content = h("div", { class: "stack" });
  /** @type {string | undefined} */
  let shown;
  let download = "";
  signal.addEventListener("abort", () => URL.revokeObjectURL(download));

  async function fetchAndShow() {
    // The download is of the bytes: decoding would spoil a patch of a file that is not UTF-8.
    const bytes = await (await request(`runs/${id}/diff`, { signal })).blob();
    const patch = await bytes.text();
    if (patch === shown) return;
    shown = patch;
    const files = parsePatch(patch);
    if (files.length === 0) return fill(content, empty("No changes", "The run has changed no file."));

    URL.revokeObjectURL(download);
    download = URL.createObjectURL(new Blob([bytes], { type: "text/x-diff" }));
    const total = { added: 0, removed: 0 };
    const list = h("div", { class: "stack" });
    for (const file of files) {
      list.append(fileDiff(file, total.added + total.removed < LINES_IN_ALL ? LINES_OF_FILE : 0));
      total.added += file.added;
      total.removed += file.removed;
    }
    const link = h("a", { class: "button", href: download, download: `${id}.patch` }, "Download patch");
    fill(
      content,
      h(
        "div",
        { class: "changes-head" },
        h("strong", {}, `${count(files.length, "file")} changed`),
        lineCounts(total),
        link,
      ),
      list,
    );
  }

  return {
    element: h("div", {}, problem.element, content),
    load: () => fetchAndShow().then(() => problem.show(null), problem.show),
  };
}

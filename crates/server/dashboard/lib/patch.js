// Reads unified diffs. Every line is kept, whatever it looks like.

/**
 * @typedef {{kind: "header" | "hunk" | "note" | "added" | "removed" | "same", text: string, before?: number, after?: number}} Line
 * @typedef {{path: string, lines: Line[], added: number, removed: number}} FilePatch
 */

/**
 * @param {string} patch
 * @returns {FilePatch[]}
 */
export function parsePatch(patch) {
  /** @type {FilePatch[]} */
  const files = [];
  let [before, after, beforeLeft, afterLeft] = [0, 0, 0, 0];
  let hasNames = false;

  for (const text of patch ? patch.replace(/\n$/, "").split("\n") : []) {
    // Only the hunk's counts tell a removed `-- comment` from the next file's header.
    const inHunk = (beforeLeft > 0 || afterLeft > 0) && /^[-+ ]/.test(text);
    if (!files.length || text.startsWith("diff --git ") || (!inHunk && hasNames && text.startsWith("--- "))) {
      files.push({ path: "", lines: [], added: 0, removed: 0 });
      [beforeLeft, afterLeft, hasNames] = [0, 0, false];
    }
    const file = files[files.length - 1];
    const hunk = inHunk ? null : /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (hunk) {
      [before, beforeLeft, after, afterLeft] = hunk.slice(1).map((number) => Number(number ?? 1));
      file.lines.push({ kind: "hunk", text });
    } else if (!inHunk) {
      const name = /^(?:diff --git .* |--- |\+\+\+ )"?[ab]\/(.*?)"?\t?$/.exec(text)?.[1];
      file.path = name ?? file.path;
      hasNames ||= text.startsWith("+++ ");
      file.lines.push({ kind: /^(diff --git|index|---|\+\+\+) /.test(text) ? "header" : "note", text });
    } else if (text[0] === "+") {
      file.lines.push({ kind: "added", text, after: after++ });
      file.added++;
      afterLeft--;
    } else if (text[0] === "-") {
      file.lines.push({ kind: "removed", text, before: before++ });
      file.removed++;
      beforeLeft--;
    } else {
      file.lines.push({ kind: "same", text, before: before++, after: after++ });
      beforeLeft--;
      afterLeft--;
    }
  }
  return files;
}

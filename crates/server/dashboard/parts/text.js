import { h } from "../lib/dom.js";
import { capitalised } from "../lib/format.js";

/** What has no shape, looks like a plain space, or reorders its neighbours. */
const UNSEEN = /(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const TERMINAL_COLOURS = /\x1b\[[0-9;]*[mK]/g;

/**
 * Text in which each character that could hide or disguise something is shown by its number.
 * @param {string} text
 */
export function revealed(text) {
  const parts = document.createDocumentFragment();
  let from = 0;
  for (const { 0: character, index } of text.matchAll(UNSEEN)) {
    const number = (character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
    parts.append(text.slice(from, index), h("span", { class: "unseen" }, `U+${number}`));
    from = index + character.length;
  }
  parts.append(text.slice(from));
  return parts;
}

/**
 * A program's output.
 * @param {string} text
 */
export function output(text) {
  const plain = text.replace(TERMINAL_COLOURS, "").replaceAll("\r\n", "\n").trimEnd();
  return h("pre", { class: "output", tabindex: 0 }, revealed(plain || "No output."));
}

/**
 * One of shiftboss's own sentences, which quote commands in backticks. Not for what an agent says.
 * @param {string} text
 */
export function sentence(text) {
  const parts = text
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? h("code", {}, revealed(part)) : revealed(part)));
  return h("span", {}, ...parts);
}

/** @param {Api.Action} action */
export function subjectOf(action) {
  if (action.kind === "command") return action.command;
  return action.kind === "mcp" ? `${action.server}/${action.tool} ${action.arguments}` : action.path;
}

/**
 * The policy's reason, for a place where the action is shown already.
 * @param {{action: Api.Action, reason: string}} ruling
 */
export const reasonFor = ({ action, reason }) =>
  sentence(capitalised(reason.replace(`\`${subjectOf(action)}\``, "it")));

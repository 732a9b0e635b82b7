// Elements are only ever built here, and a string only ever becomes a text node.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes A function under `onclick` listens for `click`.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  furnish(parent, {}, children);
}

/**
 * Like `fill`, but keeps each child that looks the same, and with it the reader's focus and selection.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function refill(parent, ...children) {
  const wanted = [...h("div", {}, ...children).childNodes];
  wanted.forEach((node, index) => {
    const shown = parent.childNodes[index];
    if (!shown) parent.append(node);
    else if (!shown.isEqualNode(node)) shown.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * Keeps one element for each item of a list that changes. Elements that stay are not moved, as that would drop focus.
 * @template {{id: string}} Item
 * @param {Element} parent
 * @param {(item: Item) => {element: Element, update?: (item: Item) => void}} make
 * @returns {(items: Item[]) => void}
 */
export function keyedList(parent, make) {
  /** @type {Map<string, ReturnType<typeof make>>} */
  const views = new Map();
  return (items) => {
    const wanted = new Set(items.map((item) => item.id));
    for (const [id, view] of views) {
      if (wanted.has(id)) continue;
      view.element.remove();
      views.delete(id);
    }
    let next = parent.firstElementChild;
    for (const item of items) {
      const view = views.get(item.id) ?? make(item);
      views.set(item.id, view);
      view.update?.(item);
      if (view.element === next) next = next.nextElementSibling;
      else parent.insertBefore(view.element, next);
    }
  };
}

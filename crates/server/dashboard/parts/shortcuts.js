export function listenForShortcuts() {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const withCommand = event.ctrlKey || event.metaKey;
    if (key === "Enter" && withCommand && target instanceof HTMLTextAreaElement) target.form?.requestSubmit();
    else if (withCommand || event.altKey || (target instanceof Element && target.matches("input, textarea, select")))
      return;
    else if (key === "n") location.hash = "#/new";
    else if (key === "/") find("[aria-keyshortcuts='/']")[0]?.focus();
    else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
    else return;
    event.preventDefault();
  });
}

/** @param {number} by */
function step(by) {
  const stops = find("[data-stop]");
  const here = stops.findIndex((stop) => stop.contains(document.activeElement));
  stops[here < 0 ? 0 : here + by]?.focus();
}

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

import { h } from "../lib/dom.js";
import { signIn, tokenWasRefused } from "../lib/token.js";
import { sentence } from "../parts/text.js";
import { field, problemBox } from "../parts/widgets.js";

export function signInPage() {
  const problem = problemBox();
  if (tokenWasRefused()) problem.show("The server did not accept that token.");
  const input = h("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "off",
    "data-first-focus": true,
  });

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    signIn(input.value.trim());
  }

  return h(
    "form",
    { class: "card form sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    problem.element,
    field(
      "Token",
      input,
      sentence("The server's `$SHIFTBOSS_TOKEN`, or else what is in `~/.local/state/shiftboss/token`."),
    ),
    h("button", { class: "button primary" }, "Sign in"),
  );
}

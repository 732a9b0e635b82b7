import { connection } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { currentPlace, setTitle } from "./lib/place.js";
import { takeTokenFromAddress, token, tokenChanges } from "./lib/token.js";
import { signInPage } from "./pages/sign-in.js";
import { watchInbox } from "./parts/inbox-watch.js";
import { listenForShortcuts } from "./parts/shortcuts.js";
import { empty } from "./parts/widgets.js";
import { routes } from "./routes.js";

const links = routes.flatMap(({ link, title, badge }) => (link ? [h("a", { href: link }, title, badge)] : []));
const navigation = h("nav", { "aria-label": "Pages" }, ...links);
const newRun = h("a", { class: "button primary", href: "#/new", "aria-keyshortcuts": "n" }, "New run");
const outage = h("div", { class: "outage", role: "status" });
const main = h("main", { tabindex: -1 });

let visit = new AbortController();

function show() {
  visit.abort();
  visit = new AbortController();
  takeTokenFromAddress();
  const { path, query } = currentPlace();
  navigation.hidden = newRun.hidden = !token();
  for (const link of links) link.ariaCurrent = `#${path}/`.startsWith(`${link.hash}/`) ? "page" : null;

  if (token()) {
    const route = routes.find(({ pattern }) => pattern.test(path));
    const params = route?.pattern.exec(path)?.slice(1) ?? [];
    setTitle(route?.title ?? "Not found");
    watchInbox(visit.signal);
    fill(main, route ? route.page({ params, query, signal: visit.signal }) : notFoundPage());
  } else {
    setTitle("Sign in");
    fill(main, signInPage());
  }
  scrollTo(0, 0);
  /** @type {HTMLElement} */ (main.querySelector("[data-first-focus]") ?? main).focus({ preventScroll: true });
}

function notFoundPage() {
  return h(
    "div",
    {},
    h("h1", {}, "Not found"),
    empty("There is no such page.", h("a", { href: "#/runs" }, "See the runs")),
  );
}

document.body.append(
  h(
    "header",
    { class: "top" },
    h(
      "div",
      { class: "bar" },
      h(
        "a",
        { class: "brand", href: "#/runs" },
        h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }),
        "shiftboss",
      ),
      navigation,
      newRun,
    ),
    outage,
  ),
  main,
);
connection.addEventListener("lost", () =>
  fill(outage, "The server cannot be reached, so this may be out of date. Trying again…"),
);
connection.addEventListener("back", () => fill(outage));
tokenChanges.addEventListener("change", show);
addEventListener("hashchange", show);
listenForShortcuts();
show();

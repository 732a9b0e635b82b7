const STORED_AS = "shiftboss-token";

export const tokenChanges = new EventTarget();
let refused = false;

export const token = () => sessionStorage.getItem(STORED_AS);

/** Whether the last token was turned down. */
export const tokenWasRefused = () => refused;

/** @param {string} value */
export function signIn(value) {
  store(value);
  tokenChanges.dispatchEvent(new Event("change"));
}

/** @param {string | null} value The token that the server did not accept. */
export function refuseToken(value) {
  if (value !== token()) return;
  refused = true;
  sessionStorage.removeItem(STORED_AS);
  tokenChanges.dispatchEvent(new Event("change"));
}

export function takeTokenFromAddress() {
  const given = /^#token=(.*)$/.exec(location.hash)?.[1];
  if (given === undefined) return;
  history.replaceState(null, "", "#/runs");
  store(given.replace(/%([0-9a-f]{2})/gi, (_, code) => String.fromCharCode(parseInt(code, 16))));
}

/** @param {string} value */
function store(value) {
  // `fetch` rejects other characters in a header in the same way as it reports an outage.
  refused = !/^[ -~]+$/.test(value);
  if (refused) sessionStorage.removeItem(STORED_AS);
  else sessionStorage.setItem(STORED_AS, value);
}

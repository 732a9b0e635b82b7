import { refuseToken, token } from "./token.js";

const PATIENCE_MS = 60_000;

/** Dispatches `lost` and `back`. */
export const connection = new EventTarget();
let reachable = true;

export class ApiError extends Error {
  /**
   * @param {number} status 0 when no answer came.
   * @param {string} message
   * @param {string | null} hint
   */
  constructor(status, message, hint) {
    super(message);
    this.status = status;
    this.hint = hint;
  }
}

/**
 * @param {string} path Below `/v1/`.
 * @param {RequestInit & {headers?: Record<string, string>}} options
 */
export async function request(path, options) {
  const sent = token();
  const headers = { ...options.headers, Authorization: `Bearer ${sent}` };
  const response = await fetch(`v1/${path}`, { ...options, headers, cache: "no-store" }).catch((error) => {
    if (error.name === "AbortError") throw error;
    return null;
  });
  const problem = response && !response.ok ? await response.json().catch(() => null) : null;
  // A proxy answers for a server that is down, but not in the server's words.
  if (!response || (response.status >= 502 && !problem?.error)) {
    setReachable(false);
    throw new ApiError(0, "the server cannot be reached", "it is safe to try again");
  }
  setReachable(true);
  if (response.ok) return response;
  if (response.status === 401) refuseToken(sent);
  throw new ApiError(
    response.status,
    problem?.error ?? `the server answered ${response.status}`,
    problem?.hint ?? null,
  );
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function get(path, signal) {
  return (await request(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) })).json();
}

/**
 * @param {string} path
 * @param {object} body
 * @param {Record<string, string>} headers
 * @returns {Promise<any>}
 */
export async function post(path, body = {}, headers = {}) {
  const options = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  return (await request(path, { ...options, headers: { ...headers, "Content-Type": "application/json" } })).json();
}

/** The requests of one filled-in form. Sending the same again makes nothing twice. */
export class Submission {
  /** @type {Map<string, string>} */
  #keys = new Map();

  /**
   * @param {string} path
   * @param {object} body
   */
  create(path, body) {
    const content = JSON.stringify([path, body]);
    // `crypto.randomUUID` is missing on insecure origins.
    const key = this.#keys.get(content) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#keys.set(content, key);
    return post(path, body, { "Idempotency-Key": key });
  }
}

/** @param {boolean} now */
function setReachable(now) {
  if (now === reachable) return;
  reachable = now;
  connection.dispatchEvent(new Event(now ? "back" : "lost"));
}

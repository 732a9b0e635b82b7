// The address's fragment says which page is shown: `#/path?query`.

export function currentPlace() {
  const [, path, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path: path && path !== "/" ? path : "/runs", query: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {Record<string, string>} query Empty values are left out.
 */
export function withQuery(path, query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

/**
 * Notes a page's state in the address, without opening the page anew.
 * @param {Record<string, string>} query
 */
export function rememberQuery(query) {
  history.replaceState(null, "", withQuery(`#${currentPlace().path}`, query));
}

/** @param {string} title */
export function setTitle(title) {
  document.title = `${title} · shiftboss`;
}

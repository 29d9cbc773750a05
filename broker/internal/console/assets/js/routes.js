// Addresses within the console, of the form #/SECTION/NAME?QUERY.

/** @typedef {{section: string, name: string, query: Record<string, string | undefined>}} Route */

/**
 * Makes the content of a page, which follows the broker until signal aborts.
 * @typedef {(route: Route, signal: AbortSignal) => import('./ui/dom.js').Child} Page
 */

/**
 * @param {string} section
 * @param {string} [name]
 * @param {Route['query']} query Empty values are left out.
 */
export function href(section, name, query = {}) {
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) {
    if (value) search.set(key, value);
  }
  return `#/${section}${name ? `/${encodeURIComponent(name)}` : ''}${search.size > 0 ? `?${search}` : ''}`;
}

/** @returns {Route} */
export function currentRoute() {
  const [, section, name, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { section: section || 'queues', name: decode(name), query: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare %
  }
}

/** The address of the page that is shown. The browser's runs ahead of it until hashchange fires. */
let shown = location.hash;
addEventListener('hashchange', () => (shown = location.hash));

/**
 * Records the state of the present page in its address, so that it can be reloaded or shared.
 * @param {string} address
 */
export function amend(address) {
  if (location.hash === shown) replace(address);
}

/** @type {(key: string) => string} A part of the present page's state, from its address. */
export const recall = (key) => currentRoute().query[key] ?? '';

/**
 * Records a part of the present page's state in its address, and keeps the rest.
 * @param {Route['query']} state
 */
export function remember(state) {
  const { section, name, query } = currentRoute();
  amend(href(section, name, { ...query, ...state }));
}

/**
 * Changes the address without opening its page.
 * @param {string} address
 */
export function replace(address) {
  history.replaceState(null, '', address);
  shown = location.hash;
}

/**
 * Opens a page afresh, even if it is the present one.
 * @param {string} address
 */
export function go(address) {
  if (location.hash !== address) history.pushState(null, '', address);
  dispatchEvent(new Event('hashchange'));
}

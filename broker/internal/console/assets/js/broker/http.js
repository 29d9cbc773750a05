// Requests to the broker, and the credentials that go with them.

/** @import { Position } from './schema.js' */

/** A failed request. Its code is one of the API's, or "unreachable". */
export class Failure extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {Position[]} positions
   */
  constructor(code, message, positions = []) {
    super(message);
    this.code = code;
    this.positions = positions;
  }
}

/** Fires "refused" when the broker asks for a login. */
export const login = new EventTarget();

// Only this variable holds the password: no storage, cookie or login cache of the browser does.
let authorization = '';
/** Counts the changes of credentials. */
let logins = 0;
/** Tells this page from other clients at its address, so that their failed logins do not slow it. */
const client = crypto.getRandomValues(new BigUint64Array(2)).join('-');

/**
 * @param {string} user
 * @param {string} password Or a token, which needs no user.
 */
export function useCredentials(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  authorization = `Basic ${btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''))}`;
  logins++;
}

export function forgetCredentials() {
  authorization = '';
  logins++;
}

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | undefined>} [query] Empty and false values are left out.
 * @property {string} [body]
 * @property {string} [type] The body's content type, if it is not JSON.
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 */

/** @type {(...args: Parameters<typeof answerTo>) => Promise<string>} */
export const request = async (...args) => (await answerTo(...args)).text;

/**
 * Returns a successful response. If the credentials change meanwhile it never settles,
 * since whatever waits for it would show one user's answer to the next.
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<{text: string, headers: Headers}>}
 */
export function answerTo(method, path, options = {}) {
  const sentAs = logins;
  return new Promise((resolve, reject) => {
    exchange(method, path, options).then((answer) => {
      if (logins === sentAs) resolve(answer);
    }, (error) => {
      if (logins !== sentAs) return;
      if (error instanceof Failure && error.code === 'unauthenticated') login.dispatchEvent(new Event('refused'));
      reject(error);
    });
  });
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
async function exchange(method, path, { query = {}, body, type = 'application/json', headers: extra, signal }) {
  const url = new URL(`api/v1/${path}`, document.baseURI);
  url.username = url.password = '';
  for (const [name, value] of Object.entries(query)) {
    if (value) url.searchParams.set(name, String(value));
  }
  const headers = new Headers({ 'JPMQ-Client': client, ...extra });
  if (authorization) headers.set('Authorization', authorization);
  if (body !== undefined) headers.set('Content-Type', type);

  let response, text;
  try {
    // Without its own credentials in play, a browser does not answer a 401 with a prompt.
    response = await fetch(url, { method, headers, body, signal, credentials: 'omit', cache: 'no-store' });
    text = await response.text();
  } catch (error) {
    if (signal?.aborted && signal.reason.name !== 'TimeoutError') throw error;
    const doubt = method === 'GET' || query.dry_run ? '' : ' The request may or may not have been carried out.';
    throw new Failure('unreachable', `No answer came from ${url.host}.${doubt}`);
  }
  if (response.ok) return { text, headers: response.headers };
  throw failureOf(response, text);
}

/**
 * @param {Response} response
 * @param {string} text
 */
function failureOf(response, text) {
  try {
    const { code, message, positions } = JSON.parse(text).error;
    if (code) return new Failure(code, message, positions);
  } catch {
    // A proxy answered, and not the API.
  }
  const status = `The answer was HTTP ${response.status} ${response.statusText}`.trim();
  if (response.status === 401) return new Failure('unauthenticated', `${status}.`);
  return new Failure(response.status >= 502 ? 'unreachable' : 'internal', `${status}.`);
}

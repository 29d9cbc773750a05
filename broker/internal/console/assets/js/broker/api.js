// One function for each operation of the API.

import { answerTo, Failure, request } from './http.js';
import { parseExact } from './json.js';

/** @import { Members, Value } from './json.js' */
/** @import * as S from './schema.js' */

/** @typedef {{name: string, subscription?: string, label?: string}} Source A queue, a view, or a subscription of a topic with what people call it. */

/** @type {(...args: Parameters<typeof request>) => Promise<any>} */
const json = async (...args) => JSON.parse(await request(...args));

/** @param {string} name */
function segment(name) {
  // A browser resolves these as folders however they are escaped, which would name something else.
  if (name === '.' || name === '..') {
    throw new Failure('invalid', `A browser cannot put the name "${name}" in a URL. Use the jpmq command.`);
  }
  return encodeURIComponent(name);
}

/** @type {(signal?: AbortSignal) => Promise<S.Overview>} */
export const overview = (signal) => json('GET', 'overview', { signal });

/** @type {(signal?: AbortSignal) => Promise<S.Cluster>} */
export const cluster = (signal) => json('GET', 'cluster', { signal });

/** @type {(signal: AbortSignal) => Promise<S.Queue[]>} */
export const queues = (signal) => json('GET', 'queues', { signal });

/** @type {(name: string, signal: AbortSignal) => Promise<S.Queue>} */
export const queue = async (name, signal) => json('GET', `queues/${segment(name)}`, { signal });

/** @type {(signal?: AbortSignal) => Promise<S.Type[]>} */
export const types = (signal) => json('GET', 'types', { signal });

/** @type {(signal: AbortSignal) => Promise<S.Connection[]>} */
export const connections = (signal) => json('GET', 'connections', { signal });

/** @type {(connection: number, reason: string) => Promise<string>} */
export const disconnect = (connection, reason) => request('DELETE', `connections/${connection}`, { query: { reason } });

/** @type {(signal: AbortSignal) => Promise<S.Transaction[]>} */
export const transactions = (signal) => json('GET', 'transactions', { signal });

/** @type {(signal: AbortSignal, queue?: string) => Promise<S.Consumer[]>} */
export const consumers = (signal, queue) => json('GET', 'consumers', { query: { queue }, signal });

/** @type {(signal: AbortSignal) => Promise<S.Definition[]>} */
export const definitions = (signal) => json('GET', 'definitions', { signal });

export const exportDefinitions = () => request('GET', 'definitions/export');

const plainText = 'text/plain; charset=utf-8';

/** @type {(text: string, signal?: AbortSignal) => Promise<S.Report>} */
export const rehearse = (text, signal) => json('POST', 'definitions', { query: { dry_run: true }, body: text, type: plainText, signal });

/**
 * Fails with the code "changed" if the text would replace any version but those of etags.
 * @type {(text: string, etags: string[]) => Promise<S.Report>}
 */
export const define = (text, etags) =>
  json('POST', 'definitions', { body: text, type: plainText, headers: etags.length > 0 ? { 'If-Match': etags.join(', ') } : { 'If-None-Match': '*' } });

/** @type {(target: Source & {kind: string}, query: {dry_run?: boolean, discard?: boolean, detach?: boolean, plan?: string}) => Promise<S.Dropped>} */
export const drop = async ({ kind, name, subscription }, query) =>
  json('DELETE', `${{ type: 'types', defaults: 'defaults' }[kind] ?? 'queues'}/${segment(name)}`, { query: { ...query, subscription } });

/** @type {(source: Source, selection: S.Selection, signal?: AbortSignal) => Promise<S.Tally>} */
export const purge = async ({ name, subscription }, { params, ...selection }, signal) =>
  json('POST', `queues/${segment(name)}/purge`, { query: { ...params, subscription }, body: JSON.stringify(selection), signal });

/**
 * Without a target, dead letters go back to where they died.
 * @type {(source: Source, selection: S.Selection, to?: string, signal?: AbortSignal) => Promise<S.Tally>}
 */
export const move = async ({ name, subscription }, { params, ...selection }, to, signal) =>
  json('POST', `queues/${segment(name)}/move`, { query: { ...params, subscription, to }, body: JSON.stringify(selection), signal });

/** @type {(name: string, query: {dry_run?: boolean}, signal?: AbortSignal) => Promise<S.Reranked>} */
export const rerank = async (name, query, signal) => json('POST', `queues/${segment(name)}/rerank`, { query, signal });

/** @type {(plan: string) => Promise<S.Progress>} */
export const progress = (plan) => json('GET', `plans/${plan}`);

/** @type {(plan: string) => Promise<string>} */
export const cancel = (plan) => request('DELETE', `plans/${plan}`);

/**
 * @param {string} name
 * @param {Record<string, string>} fields JSON texts, which are passed on as they are so that no number is rounded.
 * @returns {Promise<string | null>} Why the message was accepted and not stored, if so.
 */
export async function send(name, fields) {
  const members = Object.entries(fields).map(([key, text]) => `${JSON.stringify(key)}:${text}`);
  const { headers } = await answerTo('POST', `queues/${segment(name)}/messages`, { body: `{${members.join(',')}}` });
  return headers.get('JPMQ-Unstored');
}

/**
 * @param {Source} source
 * @param {{limit: number} & Record<string, string | number | undefined>} query
 * @param {AbortSignal} signal
 */
export async function browse({ name, subscription }, query, signal) {
  const text = await request('GET', `queues/${segment(name)}/messages`, { query: { ...query, subscription }, signal });
  /** @type {S.Page} */
  const page = JSON.parse(text);
  keepExact(page.messages, /** @type {Members} */ (parseExact(text)).get('messages'));
  return page;
}

/**
 * @param {AbortSignal} signal
 * @param {string} [queue]
 */
export async function rejections(signal, queue) {
  const text = await request('GET', 'rejections', { query: { queue }, signal });
  /** @type {S.Rejection[]} */
  const list = JSON.parse(text);
  keepExact(list, parseExact(text));
  return list;
}

/**
 * @param {S.Content[]} list
 * @param {Value | undefined} exact The same list from parseExact.
 */
function keepExact(list, exact) {
  list.forEach((item, i) => (item.exact = /** @type {Members[]} */ (exact)[i]));
}

/** @type {(signal?: AbortSignal) => Promise<S.User[]>} */
export const users = (signal) => json('GET', 'users', { signal });

/** @type {(name: string, change: S.UserChange, confirm: boolean) => Promise<string>} */
export const addUser = (name, change, confirm) => request('POST', 'users', { query: { confirm }, body: JSON.stringify({ name, ...change }) });

/**
 * Fails with the code "changed" if the user is no longer as given.
 * @type {(user: S.User, change: S.UserChange, confirm: boolean) => Promise<string>}
 */
export const replaceUser = async ({ name, etag }, change, confirm) =>
  request('PUT', `users/${segment(name)}`, { query: { confirm }, body: JSON.stringify(change), headers: { 'If-Match': etag } });

/** @type {(name: string, confirm: boolean) => Promise<string>} */
export const removeUser = async (name, confirm) => request('DELETE', `users/${segment(name)}`, { query: { confirm } });

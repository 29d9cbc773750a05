// Tells the user how something ended.

import { Failure } from '../broker/http.js';
import { h, patch } from './dom.js';
import { visible } from './text.js';

/** @type {Record<string, string>} */
const headlines = {
  unreachable: 'The broker is unreachable',
  unauthenticated: 'Not signed in',
  forbidden: 'You lack a right for this',
  not_found: 'Not found',
  stale_plan: 'The dry run no longer holds',
  changed: 'Someone else has changed this',
  too_many_requests: 'Too many requests',
  internal: 'The broker failed',
  unavailable: 'The broker is unavailable',
  exhausted: 'There is no room',
};

/** @param {unknown} error */
function messageOf(error) {
  // A position that no field has marked is in a text that the user is not looking at.
  if (error instanceof Failure && error.positions.length > 0) return [...new Set(error.positions.map(({ message }) => message))].join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function problem(error) {
  const headline = error instanceof Failure ? (headlines[error.code] ?? 'Refused') : 'That did not work';
  const message = messageOf(error);
  // A message of several lines may have a caret, which must stay under its character.
  const text = h(message.includes('\n') ? 'pre' : 'p', {}, visible(message, { lines: true }));
  return h('div', { class: 'notice bad' }, h('strong', {}, headline), text);
}

/** A place for the outcome of something that may fail. Reporting nothing clears it. */
export function problemSlot() {
  const element = h('div', { class: 'slot', role: 'alert' });
  /** @param {unknown} [error] */
  const report = (error) => patch(element, error !== undefined && problem(error));
  return { element, report };
}

export const toasts = h('div', { class: 'toasts', role: 'status' });

/**
 * Says briefly that something worked. What went wrong stays on the page instead.
 * @param {string} text
 */
export function toast(text) {
  const element = h('p', {}, text);
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), 6000);
}

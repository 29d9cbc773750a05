// What the user may do and see, so that the console offers nothing else and claims no more than it knows.

import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { card } from '../ui/controls.js';
import { h } from '../ui/dom.js';
import { problem } from '../ui/feedback.js';

/** @typedef {'send' | 'receive' | 'define'} Right */

/** @type {(right: Right) => boolean} */
export const maySome = (right) => monitor.latest?.overview.rights[right] !== 'none';

/** @type {(right: Right) => boolean} */
export const mayAll = (right) => monitor.latest?.overview.rights[right] === 'all';

/** @type {(right: Right, name: string) => boolean} */
export const may = (right, name) => monitor.latest?.queues.find((queue) => queue.name === name)?.rights[right] ?? false;

export const hasEveryRight = () => mayAll('send') && mayAll('receive') && mayAll('define');

/** Any right on every name shows every queue. */
export const seesEveryQueue = () => mayAll('send') || mayAll('receive') || mayAll('define');

/**
 * The text of an empty list.
 * @param {boolean} complete Whether the user would see anything that there is.
 * @param {string} none What to say then.
 * @param {string} things In the plural.
 */
export const noneOrHidden = (complete, none, things) => (complete ? none : `You can see no ${things}. There may be some that you have no right to.`);

/** @type {(things: string, name: string) => HTMLElement} */
export const forbidden = (things, name) =>
  card(h('div', { class: 'slot' }, problem(new Failure('forbidden', `Seeing the ${things} of ${name} takes the right to receive from it.`))));

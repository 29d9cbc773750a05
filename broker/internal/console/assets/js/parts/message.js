// One message in a queue's list.

import { abridge } from '../broker/json.js';
import { href } from '../routes.js';
import { link, tag, time } from '../ui/controls.js';
import { h, patch } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';
import { bytes, count } from '../ui/format.js';
import { disclosure, facts } from './content.js';

/** @import { Message } from '../broker/schema.js' */
/** @import { Child } from '../ui/dom.js' */

/** @type {Record<string, string>} */
export const stateTones = { waiting: '', blocked: 'warn', unsettled: 'accent', scheduled: 'warn', damaged: 'bad' };

/**
 * Hides the noise of binary fractions. The facts of an open row have every digit.
 * @param {number | null} priority
 */
function brief(priority) {
  if (priority === null) return 'NULL';
  return String(Number.isSafeInteger(priority) ? priority : Number(priority.toPrecision(12)));
}

/**
 * @param {Message} message
 * @param {{beside: Child, within: Child}} actions Buttons for the closed row, and for the open one.
 */
export function messageRow(message, actions) {
  const { details, summary, factList } = disclosure(message);
  const { element: slot, report } = problemSlot();
  const element = h('li', { class: 'message' }, details, actions.beside, slot);
  const preview = message.omitted ? 'Content left out' : abridge(message.exact.get('body') ?? '', 160);

  /**
   * Shows what may have changed since the row was made, and leaves its trees as they are.
   * @param {Message} now
   * @param {number} place Its place in the order, from 1.
   */
  function update({ id, state, priority, type, enqueued, size, delivery_count, expires, due, dead, holder }, place) {
    patch(summary,
      h('span', { class: 'place' }, count(place)),
      h('span', { class: 'priority' }, h('span', { class: 'for-readers' }, 'Priority '), h('data', { value: priority ?? '' }, brief(priority))),
      h('span', { class: 'state' }, tag(state, stateTones[state])),
      h('span', { class: 'gist' }, dead && h('bdi', { class: 'reason' }, dead.reason), h('span', { class: 'preview' }, preview),
        dead?.time && h('span', { class: 'about' }, 'Died in ', h('bdi', {}, dead.from), ' at ', time(dead.time)),
        holder && h('span', { class: 'about' }, 'Held by ', h('bdi', {}, holder.container), holder.transaction && ' in a transaction', ' since ', time(holder.since))),
      time(enqueued));
    patch(factList, facts([
      ['Type', type && link(href('types', type), type)],
      ['Priority', String(priority ?? 'NULL')],
      ['Enqueued', enqueued],
      ['Due', due],
      ['Expires', expires],
      ['Failed deliveries', delivery_count > 0 && count(delivery_count)],
      ['Held by', holder && [h('bdi', {}, holder.user), ` at ${holder.remote}, on connection ${holder.connection}`]],
      ['Held since', holder?.since],
      ['Died in', dead && link(href('queues', dead.from), dead.from)],
      ['Subscription', dead?.subscription],
      ['Died', dead?.time],
      ['Reason', dead?.reason],
      ['Size', bytes(size)],
      ['Id', id],
    ]));
  }

  details.addEventListener('toggle', () => factList.after(h('div', { class: 'tools' }, actions.within)), { once: true });
  return { element, details, update, report };
}

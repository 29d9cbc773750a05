// The latest refused sends, each of which opens to show the message.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { href } from '../routes.js';
import { card, cardHead, empty, filter, link, time } from '../ui/controls.js';
import { arrange, fill, h, patch } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';
import { bytes } from '../ui/format.js';
import { disclosure, facts } from './content.js';
import { mayAll, noneOrHidden } from './rights.js';

/** @import { Rejection } from '../broker/schema.js' */

/** @param {Rejection} rejection */
function rejectionRow(rejection) {
  const { queue, reason, remote, container, user, size } = rejection;
  const { details, summary, factList } = disclosure(rejection);
  fill(summary, time(rejection.time), h('bdi', { class: 'queue' }, queue || 'No address'), h('bdi', { class: 'reason' }, reason));
  fill(factList, facts([
    ['Sent to', queue && link(href('queues', queue), queue)],
    ['Time', rejection.time],
    ['Client', container || 'HTTP'],
    ['Address', remote],
    ['User', user],
    ['Size', size > 0 && bytes(size)],
  ]));
  return { rejection, details, element: h('li', { class: 'rejection' }, details) };
}

/**
 * @param {AbortSignal} signal
 * @param {string} [queue]
 */
export function rejectionList(signal, queue) {
  const slot = problemSlot();
  const narrowing = filter('Filter rejections', show, 'rejections.');
  const list = h('ol', { class: 'messages' });
  const foot = h('div');
  /** @type {Map<string, ReturnType<typeof rejectionRow>>} */
  let rows = new Map();

  function show() {
    const shown = [...rows.values()].filter(({ rejection: r }) => narrowing.admits(r.queue, r.reason, r.container, r.remote, r.user));
    arrange(list, shown.map((row) => row.element));
    const none = noneOrHidden(Boolean(queue) || mayAll('receive'), 'No send has been refused since the broker started.', 'refused sends');
    patch(foot, shown.length === 0 && empty(rows.size > 0 ? 'No rejection matches the filter.' : none));
  }

  monitor.follow(signal, async () => {
    const rejections = await api.rejections(signal, queue);
    const before = rows;
    rows = new Map();
    for (const rejection of rejections) {
      let key = `${rejection.time} ${rejection.remote} ${rejection.queue} ${rejection.reason}`;
      while (rows.has(key)) key += '+';
      rows.set(key, before.get(key) ?? rejectionRow(rejection));
    }
    // One that is being read stays, even when newer ones have pushed it out of the broker's list.
    for (const [key, row] of before) {
      if (row.details.open || row.element.contains(document.activeElement)) rows.set(key, row);
    }
    show();
  }, slot.report);
  return card(cardHead('Newest first', narrowing.element), slot.element, list, foot);
}

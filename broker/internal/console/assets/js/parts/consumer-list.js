// Who consumes what, by which SP and OF.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { href } from '../routes.js';
import { card, cardHead, filter, link, tag } from '../ui/controls.js';
import { h } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';
import { code } from '../ui/syntax.js';
import { figures, table } from '../ui/table.js';
import { facts } from './content.js';
import { subscriptionLabel } from './counts.js';
import { clientCell, disconnectButton, heldMessages } from './holds.js';
import { assignments } from './parameters.js';
import { mayAll, noneOrHidden } from './rights.js';

/** @import { Consumer } from '../broker/schema.js' */

/** @param {Consumer} consumer */
function queueCell({ queue, view, subscription, browsing, stands_by: standsBy }) {
  const subscribed = subscription && monitor.latest?.queues.find(({ name }) => name === queue)?.subscriptions?.find(({ id }) => id === subscription);
  return [
    h('div', { class: 'named' },
      link(href('queues', view ?? queue, { subscription }), view ?? queue), view && tag('view', 'accent'), browsing && tag('browsing'),
      standsBy && tag('standby')),
    subscribed && h('div', { class: 'about' }, h('bdi', {}, subscriptionLabel(subscribed))),
  ];
}

/** @param {Consumer} consumer */
function selectionCell({ queue, view, subscription, type, sp, of, params, selector }) {
  if (!sp && !of && !selector && !type && !view) return h('span', { class: 'quiet' }, 'Every message, by priority');
  return [
    h('dl', { class: 'facts' }, facts([
      ['From', view && [h('bdi', {}, queue), ', as the view selects and orders it']],
      ['Type', type],
      ['SP', sp && code(sp)],
      ['OF', of && code(of)],
      ['With', assignments(params)],
      ['Selector', selector && code(selector)],
    ])),
    // Browsing takes no selector, so it would show messages that this consumer does not get.
    !selector && h('a', { class: 'about', href: href('queues', view ?? queue, { subscription, type, sp, of, ...params }) }, 'Browse this selection'),
  ];
}

/**
 * @param {AbortSignal} signal
 * @param {Partial<api.Source>} source With no name, the whole broker.
 */
export function consumerList(signal, { name, subscription } = {}) {
  /** @type {Consumer[]} */
  let consumers = [];
  const slot = problemSlot();
  const narrowing = filter('Filter consumers', show, 'consumers.');
  const list = table({
    label: 'Consumers',
    key: (/** @type {Consumer} */ c) => c.id,
    prefix: 'consumers.',
    columns: [
      { title: 'Queue', cell: queueCell, sortBy: (c) => c.view ?? c.queue },
      { title: 'Selection', style: 'wide', cell: selectionCell },
      { title: 'Client', cell: clientCell, sortBy: (c) => c.container },
      figures('Credit', (c) => c.credit),
      { title: 'Holds', cell: (c) => heldMessages(c, { consumer: c.id }), sortBy: (c) => Date.parse(c.held.at(0)?.since ?? '9999') },
      { title: 'Action', cell: (c) => c.may_close && disconnectButton(c.connection, c) },
    ],
  });

  function show() {
    const shown = consumers.filter((c) => narrowing.admits(c.queue, c.view, c.container, c.remote, c.user, c.sp, c.of, c.selector));
    list.show(shown, consumers.length > 0 ? 'No consumer matches the filter.' : noneOrHidden(Boolean(name) || mayAll('receive'), 'No consumer is attached.', 'consumers'));
  }

  monitor.follow(signal, async () => {
    consumers = (await api.consumers(signal, name)).filter((c) => !subscription || c.subscription === subscription);
    show();
  }, slot.report);
  return card(cardHead('Consumers', narrowing.element), slot.element, list.element);
}

// Every consumer, open transaction and connection.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { consumerList } from '../parts/consumer-list.js';
import { clientCell, disconnectButton, heldMessages } from '../parts/holds.js';
import { mayAll, noneOrHidden } from '../parts/rights.js';
import { card, cardHead, filter, pageHead, time } from '../ui/controls.js';
import { h } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';
import { plural } from '../ui/format.js';
import { figures, table } from '../ui/table.js';

/** @import { Connection, Transaction } from '../broker/schema.js' */

/** @type {import('../routes.js').Page} */
export const consumersPage = (_route, signal) => [
  pageHead('Consumers', 'Who is attached, and what each has asked for. A consumer with no credit is sent nothing.'),
  consumerList(signal),
  transactionList(signal),
  connectionList(signal),
];

/** @param {Transaction} transaction */
const workCell = ({ id, queues }) => queues.map((share) =>
  h('div', {}, h('bdi', {}, share.view ?? share.queue), ': ',
    share.sends > 0 && `sends ${plural(share.sends, 'message')} `, share.holding > 0 && ['holds ', heldMessages(share, { transaction: id })]));

/** @param {AbortSignal} signal */
function transactionList(signal) {
  const slot = problemSlot();
  const list = table({
    label: 'Transactions',
    key: (/** @type {Transaction} */ t) => t.id,
    prefix: 'transactions.',
    columns: [
      { title: 'Client', cell: clientCell, sortBy: (t) => t.container },
      { title: 'Name', cell: (t) => h('bdi', {}, t.name) },
      { title: 'Since', cell: (t) => time(t.since), sortBy: (t) => Date.parse(t.since) },
      { title: 'Work', style: 'wide', cell: workCell },
      { title: 'Action', cell: (t) => t.may_close && disconnectButton(t.connection, t) },
    ],
  });
  monitor.follow(signal, async () => {
    list.show(await api.transactions(signal), noneOrHidden(mayAll('receive'), 'No open transaction has sent or holds anything.', 'open transactions'));
  }, slot.report);
  return card(cardHead('Open transactions'), slot.element, list.element);
}

/** @param {AbortSignal} signal */
function connectionList(signal) {
  /** @type {Connection[]} */
  let connections = [];
  const slot = problemSlot();
  const narrowing = filter('Filter connections', show, 'connections.');
  const list = table({
    label: 'Connections',
    key: (/** @type {Connection} */ c) => String(c.id),
    prefix: 'connections.',
    columns: [
      { title: 'Client', style: 'wide', cell: (c) => h('bdi', {}, c.container), sortBy: (c) => c.container },
      { title: 'Id', cell: (c) => String(c.id) },
      { title: 'User', cell: (c) => h('bdi', {}, c.user), sortBy: (c) => c.user },
      { title: 'Address', cell: (c) => c.remote, sortBy: (c) => c.remote },
      { title: 'Opened', cell: (c) => time(c.opened), sortBy: (c) => Date.parse(c.opened) },
      figures('Consumers', (c) => c.consumers),
      figures('Producers', (c) => c.producers),
      { title: 'Action', cell: (c) => c.may_close && disconnectButton(c.id, c) },
    ],
  });

  function show() {
    const shown = connections.filter((c) => narrowing.admits(c.container, c.user, c.remote));
    list.show(shown, connections.length > 0 ? 'No connection matches the filter.' : noneOrHidden(mayAll('receive'), 'No client is connected.', 'connections'));
  }

  monitor.follow(signal, async () => {
    connections = await api.connections(signal);
    show();
  }, slot.report);
  return card(cardHead('Connections', narrowing.element), slot.element, list.element);
}

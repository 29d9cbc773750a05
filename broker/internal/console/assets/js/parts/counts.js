// A table of queues, topics, views and subscriptions with their figures.

import * as monitor from '../broker/monitor.js';
import { href } from '../routes.js';
import { sparkline } from '../ui/chart.js';
import { link, tag } from '../ui/controls.js';
import { h } from '../ui/dom.js';
import { bytes, duration, rate } from '../ui/format.js';
import { code } from '../ui/syntax.js';
import { figures, table } from '../ui/table.js';

/** @import { Counts, Queue, Subscription } from '../broker/schema.js' */
/** @typedef {{queue: Queue, subscription?: Subscription}} Row */

/** A topic's page has them all. */
const subscriptionsListed = 5;

/** @param {Subscription} subscription */
export const subscriptionName = ({ name, id }) => name || `subscriber ${id}`;

/** @type {(queue: Queue) => Row[]} */
export const subscriptionRows = (queue) => (queue.subscriptions ?? []).map((subscription) => ({ queue, subscription }));

/**
 * What sets a node apart from a plain durable queue.
 * @param {Row} row
 */
export function traits({ queue, subscription }) {
  const damaged = (subscription ?? queue).damaged > 0 && tag('damaged messages', 'bad');
  if (subscription) return [tag(subscription.durable ? 'durable subscription' : 'subscription'), subscription.shared && tag('shared'), damaged];
  return [
    queue.kind !== 'queue' && tag(queue.kind, 'accent'),
    Boolean(queue.dead_letter_of?.length) && tag('dead letters', 'warn'),
    queue.temporary ? tag('temporary') : !queue.durable && tag('in memory'),
    damaged,
  ];
}

/** @param {Queue} view */
const aboutView = ({ from, counts_hidden }) => (counts_hidden ? 'No figures: they take a right to its queue' : `The figures of ${from}`);

/** @param {Row} row */
function nameCell(row) {
  const { queue, subscription } = row;
  const address = href('queues', queue.name, { subscription: subscription?.id });
  const unlisted = (queue.subscriptions?.length ?? 0) > subscriptionsListed && ` · ${queue.subscriptions?.length} subscriptions`;
  const about = subscription
    ? [subscription.sp && ['SP ', code(subscription.sp), ' '], subscription.selector && ['Selector ', code(subscription.selector)]]
    : [queue.from ? aboutView(queue) : queue.types.join(', ') || 'Untyped', unlisted];
  return [
    h('div', { class: 'named' }, link(address, subscription ? subscriptionName(subscription) : queue.name), traits(row)),
    h('div', { class: 'about' }, about),
  ];
}

/** @param {string} label */
export function countsTable(label) {
  /** @type {(title: string, figure: (counts: Counts) => number, format?: (n: number) => string) => import('../ui/table.js').Column<Row>} */
  const column = (title, figure, format) => {
    const shown = figures(title, (/** @type {Row} */ row) => figure(row.subscription ?? row.queue), format);
    return { ...shown, cell: (row) => (row.queue.counts_hidden ? h('span', { class: 'quiet' }, '–') : shown.cell(row)) };
  };
  return table({
    label,
    key: (/** @type {Row} */ { queue, subscription }) => `${queue.name}?${subscription?.id}`,
    children: (row) => (row.subscription ? [] : subscriptionRows(row.queue).slice(0, subscriptionsListed)),
    columns: [
      { title: 'Name', style: 'wide', cell: nameCell, sortBy: (row) => (row.subscription ?? row.queue).name },
      { title: 'Depth', style: 'trend', cell: (row) => sparkline(monitor.history(row.queue.name, row.subscription?.id)) },
      column('Messages', (c) => c.messages),
      column('Unsettled', (c) => c.unsettled),
      column('In', (c) => c.rates.enqueued, rate),
      column('Acked', (c) => c.rates.acknowledged, rate),
      column('Oldest', (c) => c.oldest_age_seconds, (seconds) => (seconds > 0 ? duration(seconds) : '–')),
      column('Size', (c) => c.bytes, bytes),
      column('Consumers', (c) => c.consumers),
    ],
  });
}

// A table of queues, topics, views and subscriptions with their figures.

import * as monitor from '../broker/monitor.js';
import { href } from '../routes.js';
import { sparkline } from '../ui/chart.js';
import { commas, link, tag } from '../ui/controls.js';
import { h } from '../ui/dom.js';
import { bytes, count, duration, plural, rate } from '../ui/format.js';
import { code } from '../ui/syntax.js';
import { figures, table } from '../ui/table.js';

/** @import { Counts, Queue, Subscription } from '../broker/schema.js' */
/** @typedef {{queue: Queue, subscription?: Subscription, listed?: Subscription[]}} Row Under a topic, listed are the subscriptions to choose from. */

/** Those with the most messages. A topic's page has them all. */
const subscriptionsListed = 5;

/** @param {Subscription} subscription */
export const subscriptionName = ({ name, id }) => name || `subscriber ${id}`;

/**
 * The name with its client's, since each client has names of its own.
 * @param {Subscription} subscription
 */
export const subscriptionLabel = (subscription) => subscriptionName(subscription) + (subscription.container ? ` of ${subscription.container}` : '');

/** @type {(queue: Queue, admits: (...texts: (string | undefined)[]) => boolean) => Subscription[]} */
export const matchingSubscriptions = ({ subscriptions = [] }, admits) => subscriptions.filter((s) => admits(subscriptionName(s), s.container, s.sp, s.selector));

/** @type {(queue: Queue, subscriptions?: Subscription[]) => Row[]} The furthest behind first. */
export const subscriptionRows = (queue, subscriptions = []) =>
  subscriptions.toSorted((a, b) => b.messages - a.messages).map((subscription) => ({ queue, subscription }));

/** @param {Row} row */
function aboutUnlisted({ listed = [] }) {
  const unlisted = listed.length - subscriptionsListed;
  const behind = listed.filter(({ messages }) => messages > 0).length - subscriptionsListed;
  return unlisted > 0 && ` · ${plural(unlisted, 'more subscription')} on its page${behind > 0 ? `, ${count(behind)} of them with messages` : ''}`;
}

/** @param {Queue} queue */
export const keepsDeadLetters = ({ kind, dead_letters, dead_letter_of = [] }) => kind === 'queue' && (dead_letters > 0 || dead_letter_of.length > 0);

/**
 * What sets a node apart from a plain durable queue.
 * @param {Row} row
 */
export function traits({ queue, subscription }) {
  const damaged = (subscription ?? queue).damaged > 0 && tag('damaged messages', 'bad');
  if (subscription) return [tag(subscription.durable ? 'durable subscription' : 'subscription'), subscription.shared && tag('shared'), damaged];
  return [
    queue.kind !== 'queue' && tag(queue.kind, 'accent'),
    keepsDeadLetters(queue) && tag('dead letters', 'warn'),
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
  const about = subscription
    ? commas([
      subscription.container && ['Of ', h('bdi', {}, subscription.container)],
      subscription.sp && ['SP ', code(subscription.sp)],
      subscription.selector && ['selector ', code(subscription.selector)],
    ].filter(Boolean))
    : [queue.from ? aboutView(queue) : queue.types.join(', ') || 'Untyped', aboutUnlisted(row)];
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
    children: (row) => subscriptionRows(row.queue, row.listed).slice(0, subscriptionsListed),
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

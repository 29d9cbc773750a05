// One queue, topic, view or subscription.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { browser } from '../parts/browser.js';
import { consumerList } from '../parts/consumer-list.js';
import { countsTable, matchingSubscriptions, subscriptionLabel, subscriptionName, subscriptionRows, traits } from '../parts/counts.js';
import { dropDialog } from '../parts/drop.js';
import { rejectionList } from '../parts/rejection-list.js';
import { rerankDialog } from '../parts/rerank.js';
import { forbidden, may } from '../parts/rights.js';
import { sendDialog } from '../parts/send.js';
import { aboutFeeds, feedsAndOptions } from '../parts/topology.js';
import { viewStats } from '../parts/view-stats.js';
import { go, href } from '../routes.js';
import { charts } from '../ui/chart.js';
import { button, card, cardHead, commas, empty, filter, link, pageHead, stat } from '../ui/controls.js';
import { fill, h, patch } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';
import { bytes, count, duration, plural } from '../ui/format.js';
import { code, listing } from '../ui/syntax.js';
import { tabs } from '../ui/tabs.js';

/** @import { Counts, Queue, Subscription } from '../broker/schema.js' */

/** @type {import('../routes.js').Page} */
export function queuePage(route, signal) {
  const { name } = route;
  const source = { name, subscription: route.query.subscription };
  const head = h('div', {}, pageHead(name, ''));
  const slot = problemSlot();
  const summary = h('div', { class: 'stack slot' });
  const panes = h('div');
  const definitionPane = h('div', { class: 'stack' });
  /** @type {() => void} */
  let afterSend = monitor.refresh;

  /** @param {Queue} queue */
  function show(queue) {
    const subscription = queue.subscriptions?.find(({ id }) => id === source.subscription);
    if (source.subscription && !subscription) throw new Failure('not_found', `${name} has no subscription ${source.subscription}.`);
    const send = button('Send a message…', () => sendDialog(queue, afterSend), { class: 'primary' });
    const rerank = queue.types.length > 0 && button('Rerank…', () => rerankDialog(name, afterSend));
    patch(head, pageHead(
      [h('bdi', {}, subscription ? subscriptionName(subscription) : name), traits({ queue, subscription })],
      subscription ? aboutSubscription(queue, subscription) : [aboutFeeds(queue), aboutQueue(queue)],
      queue.kind !== 'view' && !subscription && [queue.rights.define && queue.rights.receive && rerank, queue.rights.send && send]));
    if (queue.kind !== 'view') patch(summary, stats(subscription ?? queue), charts(monitor.history(name, source.subscription)));
    patch(definitionPane, definition(queue, subscription), feedsAndOptions(queue));
    if (panes.firstChild) return;
    if (queue.kind === 'view') fill(summary, viewStats(queue, signal));
    const { from } = queue;
    const seesRejections = from ? may('receive', from) : queue.rights.receive;
    fill(panes, tabs([
      queue.kind === 'topic' && !subscription ? ['Subscriptions', subscriptions] : ['Messages', () => messages(queue)],
      ['Consumers', () => (queue.rights.receive ? consumerList(signal, source) : forbidden('consumers', name))],
      ['Rejections', () => (seesRejections ? rejectionList(signal, from ?? name) : forbidden('rejections', from ?? name))],
      ['Definition', () => definitionPane],
    ]));
  }

  /** @param {Queue} queue */
  function messages(queue) {
    if (!queue.rights.receive) return forbidden('messages', name);
    const { element, refresh } = browser(queue, route, signal);
    afterSend = refresh;
    return element;
  }

  function subscriptions() {
    const list = countsTable('Subscriptions');
    const narrowing = filter('Filter subscriptions', showSubscriptions);
    function showSubscriptions() {
      const topic = monitor.latest?.queues.find((q) => q.name === name);
      const none = topic?.subscriptions?.length ? 'No subscription matches the filter.' : 'Nobody subscribes, so what no queue takes from here is not kept.';
      list.show(topic ? subscriptionRows(topic, matchingSubscriptions(topic, narrowing.admits)) : [], none);
    }
    monitor.watch(signal, showSubscriptions);
    return card(cardHead('Subscriptions', narrowing.element), list.element);
  }

  // The list leaves out what is missing and what is forbidden alike. Asking by name tells which it is.
  monitor.follow(signal, async () => show(monitor.latest?.queues.find((q) => q.name === name) ?? (await api.queue(name, signal))), slot.report);
  return [head, slot.element, summary, panes];
}

/** @param {Queue} queue */
function aboutQueue({ types, default_type, from, sp, of, counts_hidden, dead_letter, dead_letter_of = [] }) {
  /** @param {string} name */
  const queueLink = (name) => link(href('queues', name), name);
  const exists = monitor.latest?.queues.some(({ name }) => name === dead_letter);
  return [
    from && ['A view of ', counts_hidden ? 'a queue that you have no right to' : queueLink(from), sp && [', where ', code(sp)], of && [', ordered by ', code(of)], '. '],
    types.length > 0 ? ['Holds ', commas(types.map((type) => link(href('types', type), type))), '. '] : 'Holds messages of any shape. ',
    types.length > 1 && default_type && ['The default type is ', h('bdi', {}, default_type), '. '],
    dead_letter && ['Dead letters go to ', exists ? queueLink(dead_letter) : h('bdi', {}, dead_letter), '. '],
    dead_letter_of.length > 0 && ['Keeps the dead letters of ', commas(dead_letter_of.map(queueLink)), '.'],
  ];
}

/** @type {(topic: Queue, subscription: Subscription) => import('../ui/dom.js').Child} */
const aboutSubscription = ({ name }, { container, sp, selector }) => [
  'Subscribes to ', link(href('queues', name), name),
  container && [' for ', h('bdi', {}, container)],
  sp && [', with the SP ', code(sp)],
  selector && [', with the selector ', code(selector)],
  '.',
];

/** @param {Counts} counts */
function stats({ waiting, unsettled, scheduled, oldest_age_seconds, consumers, producers, totals, bytes: size }) {
  return h('dl', { class: 'card stats' },
    stat('Waiting', count(waiting), `${count(scheduled)} more scheduled`),
    stat('Unsettled', count(unsettled), 'held by consumers'),
    stat('Oldest', oldest_age_seconds > 0 ? duration(oldest_age_seconds) : '–', `${bytes(size)} in all`),
    stat('Consumers', count(consumers), plural(producers, 'producer')),
    stat('Rejected', count(totals.rejected), `${count(totals.dead_lettered)} died here`, totals.rejected > 0 ? 'bad' : ''));
}

/**
 * @param {Queue} queue
 * @param {Subscription} [subscription]
 */
function definition({ kind, name, definition: text, rights }, subscription) {
  const dropped = () => go(href('queues', subscription && name));
  const drop = button(`Drop the ${subscription ? 'subscription' : kind}…`,
    () => dropDialog({ kind, name, subscription: subscription?.id, label: subscription && subscriptionLabel(subscription) }, dropped), { class: 'risky' });
  const edit = text && h('a', { class: 'button', href: href('definitions', name, { kind }) }, 'Edit');
  return card(
    cardHead('Definition', rights.define && h('div', { class: 'tools' }, edit, drop)),
    text ? listing(text) : empty('The broker made this by itself, so it has no definition.'));
}

// The first page: the broker as a whole, and every queue.

import * as monitor from '../broker/monitor.js';
import { countsTable, matchingSubscriptions } from '../parts/counts.js';
import { maySome, noneOrHidden, seesEveryQueue } from '../parts/rights.js';
import { href } from '../routes.js';
import { charts } from '../ui/chart.js';
import { card, cardHead, filter, pageHead, stat } from '../ui/controls.js';
import { h, patch } from '../ui/dom.js';
import { bytes, count, duration, moment, plural, rate } from '../ui/format.js';

/** @type {import('../routes.js').Page} */
export function queuesPage(_route, signal) {
  const about = h('span');
  const summary = h('div', { class: 'stack' });
  const heading = h('span');
  const narrowing = filter('Filter by name, type or subscription', () => monitor.latest && show(monitor.latest));
  const list = countsTable('Queues');

  /** @param {monitor.Snapshot} snapshot */
  function show({ overview, queues }) {
    /** @param {Parameters<typeof monitor.total>[1]} figure */
    const sum = (figure) => monitor.total(queues, figure);
    const oldest = queues.reduce((most, q) => Math.max(most, q.oldest_age_seconds), 0);
    const rejected = sum((q) => q.totals.rejected);
    patch(about, ['JPMQ', overview.version].join(' ').trim(), `, running since ${moment(overview.started)}`);
    patch(summary,
      h('dl', { class: 'card stats' },
        stat('Messages', count(sum((q) => q.messages)), oldest > 0 ? `oldest ${duration(oldest)}` : seesEveryQueue() ? 'nothing waits' : 'in the queues that you see'),
        stat('Consumers', count(sum((q) => q.consumers)), plural(overview.connections, 'connection')),
        stat('Rejected', count(rejected), `${rate(sum((q) => q.rates.rejected))} now`, rejected > 0 ? 'bad' : ''),
        stat('Live views', count(overview.views), `${bytes(overview.view_bytes)} in all`),
        stat('Store', bytes(overview.store_bytes), 'on disk')),
      charts(monitor.history()));

    const shown = queues.flatMap((queue) => {
      if (narrowing.admits(queue.name, ...queue.types)) return { queue, listed: queue.subscriptions };
      const listed = matchingSubscriptions(queue, narrowing.admits);
      return listed.length > 0 ? { queue, listed } : [];
    });
    patch(heading, 'Queues, topics and views ', h('span', { class: 'quiet' }, count(shown.length)));
    const none = [
      noneOrHidden(seesEveryQueue(), 'There are no queues yet.', 'queues'),
      maySome('define') && [' ', h('a', { href: href('definitions') }, 'Define one'), '.'],
    ];
    list.show(shown, queues.length > 0 ? 'Nothing matches the filter.' : none);
  }

  monitor.watch(signal, show);
  return [pageHead('Queues', about), summary, card(cardHead(heading, narrowing.element), list.element)];
}

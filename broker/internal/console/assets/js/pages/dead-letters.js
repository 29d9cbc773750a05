// The queues that keep dead letters, and the letters of one of them.

import * as monitor from '../broker/monitor.js';
import { browser } from '../parts/browser.js';
import { keepsDeadLetters } from '../parts/counts.js';
import { picker } from '../parts/picker.js';
import { forbidden, noneOrHidden, seesEveryQueue } from '../parts/rights.js';
import { href } from '../routes.js';
import { card, commas, empty, link, pageHead } from '../ui/controls.js';
import { fill, h, patch } from '../ui/dom.js';
import { count } from '../ui/format.js';

/** @type {import('../routes.js').Page} */
export function deadLettersPage(route, signal) {
  const list = picker('dead-letter queues');
  const detail = h('div', { class: 'stack' });
  /** @type {import('../broker/schema.js').Queue | undefined} */
  let chosen;

  monitor.watch(signal, ({ queues }) => {
    const keepers = queues.filter(keepsDeadLetters);
    if (!chosen) {
      chosen = route.name ? keepers.find(({ name }) => name === route.name) : (keepers.find(({ messages }) => messages > 0) ?? keepers[0]);
      if (chosen) {
        const sources = (chosen.dead_letter_of ?? []).map((name) => link(href('queues', name), name));
        fill(detail,
          h('div', { class: 'subhead' }, h('h2', {}, link(href('queues', chosen.name), chosen.name)),
            h('p', {}, sources.length > 0 ? ['From ', commas(sources)] : 'No queue that you see sends its dead letters here any more')),
          chosen.rights.receive ? browser(chosen, route, signal).element : forbidden('dead letters', chosen.name));
      } else {
        const none = noneOrHidden(seesEveryQueue(), 'There are no dead letters.', 'dead letters');
        patch(detail, card(empty(route.name ? `You can see no dead-letter queue named ${route.name}.` : none)));
      }
    }
    list.show(keepers.map(({ name, messages }) =>
      ({ name, href: href('dead-letters', name), note: count(messages), current: name === chosen?.name })));
  });

  return [
    pageHead('Dead letters', 'Messages that a consumer rejected, that failed too often or that expired. A replay sends them back.'),
    h('div', { class: 'split' }, list.element, detail),
  ];
}

// The figures of a view's page. The broker's list has only those of the view's queue.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { stat } from '../ui/controls.js';
import { h, patch } from '../ui/dom.js';
import { count } from '../ui/format.js';
import { parameterNames } from '../ui/syntax.js';

/** Counting walks through the view, so it gets no more than a tenth of the time. */
const restPerWork = 10;

/**
 * @param {import('../broker/schema.js').Queue} view
 * @param {AbortSignal} signal
 */
export function viewStats({ name, rights, sp, of }, signal) {
  const hasParameters = parameterNames(sp, of).length > 0;
  const element = h('dl', { class: 'card stats' });
  /** @type {number | undefined} */
  let selected;
  let nextCount = 0;

  function show() {
    const view = monitor.latest?.queues.find((queue) => queue.name === name);
    patch(element, view && [
      stat('Selected', selected === undefined ? '–' : count(selected), hasParameters ? 'depends on the parameters' : 'messages in this view'),
      stat('Consumers', count(view.consumers), 'of this view'),
      !view.counts_hidden && stat('In its queue', count(view.messages), 'selected or not'),
    ]);
  }

  async function recount() {
    const began = performance.now();
    if (!rights.receive || hasParameters || began < nextCount) return;
    selected = (await api.browse({ name }, { limit: 1 }, signal)).matched;
    nextCount = began + restPerWork * (performance.now() - began);
  }

  show();
  monitor.follow(signal, recount, (error) => {
    if (error) selected = undefined; // the list of messages says why
    show();
  });
  return element;
}

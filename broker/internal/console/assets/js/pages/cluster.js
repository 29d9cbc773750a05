// The leader, the members and their lag, as the node that serves the page finds them.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { card, cardHead, pageHead, stat, tag } from '../ui/controls.js';
import { h, patch } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';
import { count } from '../ui/format.js';
import { table } from '../ui/table.js';

/** @import { Cluster, Member } from '../broker/schema.js' */

const patience = 20_000;

/** Only a node of a cluster serves the console while it cannot serve the API. */
export const isCluster = () => monitor.latest?.overview.clustered ?? monitor.isUnavailable();

/** @param {Cluster} cluster */
function summarize({ leader, nodes, term, problem }) {
  const voters = nodes.filter((node) => node.role !== 'learner');
  const answering = voters.filter((node) => node.reachable).length;
  const spare = answering - (Math.floor(voters.length / 2) + 1);
  const lags = nodes.flatMap((node) => node.lag ?? []);
  return [
    problem && h('p', { class: 'notice bad', role: 'alert' }, problem),
    h('dl', { class: 'card stats' },
      stat('Leader', leader ?? 'None', leader ? 'runs the broker' : 'nothing is acknowledged', leader ? '' : 'bad'),
      stat('Voters', `${answering} of ${voters.length}`, 'answer this node', answering < voters.length ? 'bad' : ''),
      stat('Can lose', count(Math.max(spare, 0)), spare < 0 ? 'there is no majority' : 'more, and keep a majority', spare > 0 ? '' : 'bad'),
      stat('Most lag', lags.length > 0 ? count(Math.max(...lags)) : '–', 'entries of the log'),
      stat('Term', count(term), 'rises with each election')),
  ];
}

/** @type {import('../routes.js').Page} */
export function clusterPage(_route, signal) {
  const slot = problemSlot();
  const summary = h('div', { class: 'stack' });
  const list = table({
    label: 'Members',
    key: (/** @type {Member} */ node) => node.name,
    columns: [
      { title: 'Node', cell: (node) => node.name },
      { title: 'Role', cell: (node) => tag(node.role, { leader: 'accent', standby: '', learner: 'warn' }[node.role]) },
      { title: 'Peer address', style: 'wide', cell: (node) => h('bdi', {}, node.address) },
      { title: 'Reachable', cell: (node) => (node.reachable ? 'yes' : tag('no', 'bad')) },
      { title: 'Lag', style: 'number', cell: (node) => (node.lag === null ? '–' : count(node.lag)) },
    ],
  });

  let busy = false;
  async function load() {
    if (busy) return;
    busy = true;
    try {
      const cluster = await api.cluster(AbortSignal.any([signal, AbortSignal.timeout(patience)]));
      patch(summary, summarize(cluster));
      list.show(cluster.nodes, 'This node knows of no members.');
      slot.report();
    } catch (error) {
      if (!signal.aborted) slot.report(error);
    }
    busy = false;
  }

  // A node answers for itself, so a poll that fails for want of a leader is no reason to wait.
  monitor.onPoll(signal, load);
  if (monitor.latest || monitor.failure) load();
  return [
    pageHead('Cluster', 'As the node that serves this page finds it. A learner does not vote until it has caught up.'),
    slot.element, summary, card(cardHead('Members'), list.element),
  ];
}

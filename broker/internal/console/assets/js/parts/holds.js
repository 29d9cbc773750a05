// What a client holds, and the way to take it back.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { href } from '../routes.js';
import { button, field, input, time } from '../ui/controls.js';
import { openDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { toast } from '../ui/feedback.js';
import { plural } from '../ui/format.js';

/** @import { Client, Holdings, Place } from '../broker/schema.js' */

/** @param {Client} client */
export const clientCell = ({ container, remote, user }) => [
  h('bdi', {}, container),
  h('div', { class: 'about' }, user && [h('bdi', {}, user), ' at '], remote),
];

/**
 * A link to the very messages, and the age of the oldest hold.
 * @param {Place & Holdings} holder
 * @param {{consumer: string} | {transaction: string}} whose
 */
export function heldMessages({ queue, view, subscription, holding, held }, whose) {
  return holding > 0 && [
    h('a', { href: href('queues', view ?? queue, { subscription, ...whose }) }, plural(holding, 'message')),
    h('div', { class: 'about' }, 'since ', time(held[0].since)),
  ];
}

/** @type {(connection: number, client: Client) => HTMLElement} */
export const disconnectButton = (connection, client) => button('Disconnect…', () => disconnectDialog(connection, client), { class: 'small risky' });

/** @type {(connection: number, client: Client) => void} */
function disconnectDialog(connection, client) {
  const reason = input({ name: 'reason' });
  const dialog = openDialog(`Close connection ${connection}`, [
    h('div', {}, clientCell(client)),
    h('p', {}, 'All its links end and its open transactions roll back. Its messages return with no failure counted. The client may connect again.'),
    field('Reason, for the client and the log', reason),
  ]);
  dialog.offer({
    label: 'Disconnect',
    danger: true,
    async run() {
      await api.disconnect(connection, reason.value.trim());
      dialog.close();
      toast(`Closed connection ${connection}.`);
      monitor.refresh();
    },
  });
}

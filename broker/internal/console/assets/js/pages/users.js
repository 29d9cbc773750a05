// The stored users, and the dialogs that change them.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { userDialog } from '../parts/user-form.js';
import { button, card, cardHead, commas, filter, pageHead } from '../ui/controls.js';
import { openDialog } from '../ui/dialog.js';
import { h, patch } from '../ui/dom.js';
import { problemSlot, toast } from '../ui/feedback.js';
import { plural } from '../ui/format.js';
import { table } from '../ui/table.js';

/** @import { User } from '../broker/schema.js' */

/** @param {string} text */
const quiet = (text) => h('span', { class: 'quiet' }, text);

/** @param {string[]} patterns */
const patternsCell = (patterns = []) => (patterns.length > 0 ? commas(patterns.map((pattern) => h('code', {}, pattern))) : quiet('nothing'));

/** @param {User} user */
const limitsCell = ({ limits: { connections, links, views } }) =>
  [connections && plural(connections, 'connection'), links && plural(links, 'link'), views && plural(views, 'view')].filter(Boolean).join(', ') || quiet('default');

/** @type {import('../routes.js').Page} */
export function usersPage(_route, signal) {
  /** @type {User[]} */
  let users = [];
  const slot = problemSlot();
  const tools = h('div', {});
  const narrowing = filter('Filter users', show);
  const list = table({
    label: 'Users',
    key: (/** @type {User} */ u) => u.name,
    columns: [
      { title: 'Name', cell: (u) => h('bdi', {}, u.name), sortBy: (u) => u.name },
      { title: 'Login', cell: (u) => (u.has_password ? 'password' : 'certificate') },
      { title: 'Send', cell: (u) => patternsCell(u.rights.send) },
      { title: 'Receive', cell: (u) => patternsCell(u.rights.receive) },
      { title: 'Define', cell: (u) => patternsCell(u.rights.define) },
      { title: 'Limits', cell: limitsCell },
      {
        title: 'Action',
        cell: (u) => h('div', { class: 'tools' },
          button('Edit…', () => userDialog(u, false), { class: 'small' }),
          button('Remove…', () => removeDialog(u.name), { class: 'small risky' })),
      },
    ],
  });

  /** With no users, only a broker that asks for a token has anyone signed in. */
  const isOpen = () => users.length === 0 && !monitor.latest?.overview.user;

  function show() {
    const none = isOpen() ? 'There are no users, so nobody has to log in.' : 'There are no stored users. Those who log in by token are not listed.';
    list.show(users.filter((u) => narrowing.admits(u.name)), users.length > 0 ? 'No user matches the filter.' : none);
    patch(tools, button('Add a user…', () => userDialog(undefined, isOpen()), { class: 'primary' }));
  }

  monitor.follow(signal, async () => {
    users = await api.users(signal);
    show();
  }, slot.report);
  return [
    pageHead('Users', 'Who may log in with a password or a certificate, and what they may do.', tools),
    card(cardHead('Users', narrowing.element), slot.element, list.element),
  ];
}

/** @param {string} name */
function removeDialog(name) {
  const warning = h('div', { class: 'slot' });
  const dialog = openDialog('Remove this user?', [
    h('p', {}, 'The connections of ', h('bdi', {}, name), ' close, and their messages return with no failure counted.'),
    warning,
  ]);

  /** @param {boolean} confirm */
  async function remove(confirm) {
    try {
      await api.removeUser(name, confirm);
    } catch (error) {
      if (!(error instanceof Failure && error.code === 'unconfirmed')) throw error;
      patch(warning, h('p', { class: 'notice', role: 'alert' }, `${error.message}.`));
      dialog.offer({ label: 'Remove anyway', danger: true, run: () => remove(true) });
      return;
    }
    dialog.close();
    toast(`Removed the user ${name}.`);
    monitor.refresh();
  }

  dialog.offer({ label: 'Remove', danger: true, run: () => remove(false) });
}

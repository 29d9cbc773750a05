// The dialog that adds a user or changes one.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { field, input, select } from '../ui/controls.js';
import { ask, openDialog } from '../ui/dialog.js';
import { h } from '../ui/dom.js';
import { toast } from '../ui/feedback.js';
import { facts } from './content.js';

/** @import { User, UserChange } from '../broker/schema.js' */

/**
 * @param {string} name
 * @param {string[]} patterns
 */
function patternBox(name, patterns = []) {
  const box = h('textarea', { name, rows: 3, autocapitalize: 'off', spellcheck: 'false' });
  box.value = patterns.join('\n');
  return box;
}

/** @type {(name: string, limit?: number) => HTMLInputElement} */
const limitBox = (name, limit) => input({ name, type: 'number', min: 1, value: limit, placeholder: 'Default' });

/** @param {HTMLTextAreaElement} box */
const lines = (box) => box.value.split('\n').filter((line) => line.trim());

/** @param {User} current */
function askToOverwrite({ has_password, rights, limits }) {
  /** @param {string[]} patterns */
  const listed = (patterns = []) => h('bdi', {}, patterns.join(', ') || 'nothing');
  return ask('Overwrite the other change?', h('div', { class: 'stack' },
    h('p', { class: 'notice' }, 'Someone has changed this user since you opened the form. Saving replaces what the user has now:'),
    h('dl', { class: 'facts' }, facts([
      ['Logs in with', has_password ? 'password' : 'certificate'],
      ['May send to', listed(rights.send)],
      ['May receive from', listed(rights.receive)],
      ['May define', listed(rights.define)],
      ['Limits', Object.entries(limits).map(([what, most]) => `${what}: ${most}`).join(', ') || 'default'],
    ]))), 'Overwrite');
}

/**
 * @param {User | undefined} user The one to change, if it is not a new one.
 * @param {boolean} first Whether the broker has needed no login so far.
 */
export function userDialog(user, first) {
  const all = first ? ['*'] : [];
  const rights = user?.rights ?? { send: all, receive: all, define: all };
  const name = input({ name: 'name', required: true, value: user?.name, readonly: Boolean(user) });
  const login = select({ name: 'login' }, [['password', 'Password'], ['certificate', 'Client certificate only']], user?.has_password === false ? 'certificate' : 'password');
  const password = input({ name: 'password', type: 'password', autocomplete: 'new-password', placeholder: user?.has_password && 'Unchanged' });
  const send = patternBox('send', rights.send);
  const receive = patternBox('receive', rights.receive);
  const define = patternBox('define', rights.define);
  const connections = limitBox('connections', user?.limits.connections);
  const links = limitBox('links', user?.limits.links);
  const views = limitBox('views', user?.limits.views);
  login.onchange = () => (password.disabled = login.value !== 'password');
  password.disabled = login.value !== 'password';

  /** @returns {UserChange} */
  const read = () => ({
    ...(password.disabled ? { no_password: true } : { password: password.value || undefined }),
    rights: { send: lines(send), receive: lines(receive), define: lines(define) },
    limits: { connections: Number(connections.value), links: Number(links.value), views: Number(views.value) },
  });
  const state = () => JSON.stringify([name.value, read()]);
  const untouched = state();

  const dialog = openDialog(user ? 'Change a user' : 'Add a user', [
    first && h('p', { class: 'notice' }, 'Once there is a user, everyone must log in, you too. Only a user with * in all three lists can manage users.'),
    h('div', { class: 'trio' }, field('Name', name), field('Logs in with', login), field('Password', password)),
    h('p', { class: 'quiet' }, 'Give one queue, topic or type on each line. A * stands for any run of characters.'),
    h('div', { class: 'trio' }, field('May send to', send), field('May receive from', receive), field('May define', define)),
    h('div', { class: 'trio' }, field('Limit on connections', connections), field('Limit on links', links), field('Limit on views', views)),
  ], async () => state() === untouched || ask('Discard your changes?', h('p', {}, 'They are not saved.'), 'Discard'));

  /**
   * Asks whatever the broker wants asked, and returns whether the user is saved.
   * @param {User | undefined} old
   * @param {boolean} confirm
   * @returns {Promise<boolean>}
   */
  async function save(old, confirm) {
    try {
      await (old ? api.replaceUser(old, read(), confirm) : api.addUser(name.value, read(), confirm));
      return true;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.code === 'unconfirmed') {
        return (await ask('Save anyway?', h('p', { class: 'notice' }, `${error.message}.`), 'Save anyway')) && save(old, true);
      }
      const current = error.code === 'changed' && (await api.users()).find((u) => u.name === old?.name);
      if (!current) throw error;
      return (await askToOverwrite(current)) && save(current, false);
    }
  }

  dialog.offer({
    label: user ? 'Save' : 'Add',
    async run() {
      if (!password.disabled && !password.value && !user?.has_password) throw new Failure('invalid', 'Give the user a password.');
      if (!(await save(user, false))) return;
      dialog.close();
      toast(`Saved the user ${name.value}.`);
      monitor.refresh();
    },
  });
}

// Asks for a user name and a password, and tries them.

import * as api from '../broker/api.js';
import { Failure, forgetCredentials, useCredentials } from '../broker/http.js';
import { logo } from '../parts/shell.js';
import { button, enable, field, input, isEnabled } from '../ui/controls.js';
import { h } from '../ui/dom.js';
import { problemSlot, toast } from '../ui/feedback.js';

/**
 * @param {object} options
 * @param {string} [options.user] Who was signed in until the broker refused them.
 * @param {boolean} options.optional Whether one may go on without a login.
 * @param {(user: string) => void} options.done Is told who it is now, with '' for anonymous.
 */
export function signInPage({ user, optional, done }) {
  const name = input({ name: 'user', autocomplete: 'username', value: user });
  const password = input({ name: 'password', type: 'password', autocomplete: 'current-password', required: true });
  const submit = h('button', { type: 'submit', class: 'primary' }, 'Sign in');
  const slot = problemSlot();
  const form = h('form', { class: 'card' },
    h('h1', { class: 'brand' }, logo(), 'Sign in to JPMQ'),
    h('p', { class: 'quiet' }, user ? 'The broker no longer accepts your login.' : 'Users and rights are the same as over AMQP. If you have a token, paste it as the password.'),
    !isSecureContext && h('p', { class: 'notice' }, 'This page is not served over HTTPS, so the password will cross the network in the clear.'),
    field('User', name), field('Password', password), slot.element, submit,
    optional && button('Go on without signing in', () => isEnabled(submit) && done(''), { class: 'plain' }));

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!isEnabled(submit)) return;
    if (name.value.includes(':')) {
      slot.report(new Failure('unauthenticated', 'HTTP cannot carry a user name with a colon, so this user cannot sign in with a password.'));
      return;
    }
    enable(submit, false);
    slot.report();
    useCredentials(name.value, password.value);
    try {
      const known = await signedInAs(name.value);
      done(known);
      // A broker with no users takes any password.
      if (!known) toast('The broker needs no login, and takes you as anonymous.');
    } catch (error) {
      forgetCredentials();
      const wrong = error instanceof Failure && error.code === 'unauthenticated';
      slot.report(wrong ? new Failure(error.code, name.value ? 'The user name or the password is wrong.' : 'Give a user name, or a token that the broker takes.') : error);
      enable(submit, true);
      password.focus();
      password.select();
    }
  };
  return h('main', { class: 'sign-in' }, form);
}

/**
 * Tries the credentials. A node with no leader checks them too, but does not say whose they are.
 * @param {string} typed
 */
async function signedInAs(typed) {
  try {
    return (await api.overview()).user;
  } catch (error) {
    if (!(error instanceof Failure && error.code === 'unavailable')) throw error;
    await api.cluster();
    return typed || 'a token';
  }
}

// The frame around every page: the menu, who is signed in, and whether the broker answers.

import * as monitor from '../broker/monitor.js';
import { currentRoute, href } from '../routes.js';
import { button } from '../ui/controls.js';
import { h, patch } from '../ui/dom.js';
import { problem } from '../ui/feedback.js';
import { compact, moment } from '../ui/format.js';
import { themeSwitch } from './theme.js';

export const logo = () => h('img', { src: 'logo.svg', alt: '', width: 26, height: 26 });

/**
 * @param {{section: string, title: string, offered?: () => boolean}[]} sections
 * @param {{signIn: () => void, signOut: () => void}} actions
 * @param {AbortSignal} signal
 */
export function shell(sections, { signIn, signOut }, signal) {
  const nav = h('nav', { 'aria-label': 'Sections' });
  const account = h('div', { class: 'account' });
  const banner = h('div', { class: 'banner slot', role: 'alert' });
  const main = h('main', { tabindex: -1 });
  const element = h('div', { class: 'shell' },
    button('Skip to content', () => main.focus(), { class: 'skip' }),
    h('header', {}, h('a', { class: 'brand', href: href('queues') }, logo(), 'JPMQ'), nav, h('div', { class: 'corner' }, account, themeSwitch())),
    banner, main);

  function update() {
    const { latest, failure } = monitor;
    const dead = monitor.total(latest?.queues ?? [], (queue) => queue.dead_letters);
    patch(nav, sections.filter(({ offered }) => offered?.() ?? true).map(({ section, title }) =>
      h('a', { href: href(section), 'aria-current': section === currentRoute().section && 'page' },
        title, section === 'dead-letters' && dead > 0 && [' ', h('span', { class: 'badge' }, compact(dead))])));

    const [tone, state] = failure ? ['bad', 'Offline'] : latest ? ['good', 'Live'] : ['', 'Connecting'];
    const user = latest?.overview.user;
    patch(account,
      h('span', { class: `pulse ${tone}` }, state),
      Boolean(user) && h('bdi', { class: 'user' }, user),
      latest && (user ? button('Sign out', signOut, { class: 'quiet' }) : button('Sign in', signIn, { class: 'quiet' })));

    // The cluster's page needs no leader, and says itself why there is none.
    const current = currentRoute().section === 'cluster' && monitor.isUnavailable();
    const notice = failure !== undefined && !current && problem(failure);
    if (notice) notice.append(h('p', {}, latest && `The figures below are from ${moment(latest.time)}. `, 'The console keeps trying.'));
    const full = latest?.overview.store_full && h('p', { class: 'notice' }, h('strong', {}, 'The store is full. '),
      'The broker refuses sends until there is room. Consume or purge a backlog, free the disk, or raise --max-store-size.');
    patch(banner, notice || full);
    main.classList.toggle('stale', Boolean(notice));
  }

  monitor.onPoll(signal, update);
  return { element, main, update };
}

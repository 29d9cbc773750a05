// Starts the console, and shows the page that the address names or else the sign-in form.

import { forgetCredentials, login } from './broker/http.js';
import * as monitor from './broker/monitor.js';
import { clusterPage, isCluster } from './pages/cluster.js';
import { consumersPage } from './pages/consumers.js';
import { deadLettersPage } from './pages/dead-letters.js';
import { definitionsPage } from './pages/definitions.js';
import { queuePage } from './pages/queue.js';
import { queuesPage } from './pages/queues.js';
import { rejectionsPage } from './pages/rejections.js';
import { signInPage } from './pages/sign-in.js';
import { typesPage } from './pages/types.js';
import { usersPage } from './pages/users.js';
import { countDrafts, forgetDrafts } from './parts/drafts.js';
import { hasEveryRight } from './parts/rights.js';
import { shell } from './parts/shell.js';
import { currentRoute, href, replace } from './routes.js';
import { pageHead } from './ui/controls.js';
import { ask, closeDialogs } from './ui/dialog.js';
import { fill, h } from './ui/dom.js';
import { toasts } from './ui/feedback.js';
import { plural } from './ui/format.js';
import { plain } from './ui/text.js';

/** @type {{section: string, title: string, page: import('./routes.js').Page, offered?: () => boolean}[]} */
const sections = [
  { section: 'queues', title: 'Queues', page: (route, signal) => (route.name ? queuePage : queuesPage)(route, signal) },
  { section: 'consumers', title: 'Consumers', page: consumersPage },
  { section: 'dead-letters', title: 'Dead letters', page: deadLettersPage },
  { section: 'rejections', title: 'Rejections', page: rejectionsPage },
  { section: 'types', title: 'Types', page: typesPage },
  { section: 'definitions', title: 'Definitions', page: definitionsPage },
  { section: 'users', title: 'Users', page: usersPage, offered: hasEveryRight },
  { section: 'cluster', title: 'Cluster', page: clusterPage, offered: isCluster },
];

/** Takes the place of a user's last address, which may name a queue and hold an SP. */
const home = href('queues');

/** Lasts while the console, and not the sign-in form, is shown. */
let session = new AbortController();

/** @type {string | undefined} Whose drafts and address the console holds, with '' for anonymous. */
let owner;

function enter() {
  session = new AbortController();
  monitor.watch(session.signal, ({ overview }) => (owner = overview.user));
  const frame = shell(sections, { signIn: () => leave(true), signOut }, session.signal);
  let visit = new AbortController();

  function show() {
    visit.abort();
    visit = new AbortController();
    closeDialogs();
    const route = currentRoute();
    const found = sections.find(({ section }) => section === route.section);
    document.title = plain([route.name, found?.title, 'JPMQ'].filter(Boolean).join(' · '));
    fill(frame.main, found ? found.page(route, visit.signal) : pageHead('No such page', 'Choose one from the menu.'));
    frame.update();
  }

  addEventListener('hashchange', () => {
    show();
    scrollTo(0, 0);
    frame.main.focus({ preventScroll: true });
  }, { signal: session.signal });
  session.signal.addEventListener('abort', () => visit.abort());
  fill(document.body, frame.element, toasts);
  show();
  monitor.start();
}

/** @param {boolean} optional Whether the broker also lets in callers without a login. */
function leave(optional) {
  if (session.signal.aborted) return;
  // Someone who leaves anonymity by choice is still the same person.
  const user = optional ? undefined : owner;
  const address = location.hash || home;
  if (user !== undefined) replace(home);
  session.abort();
  monitor.stop();
  forgetCredentials();
  document.title = 'Sign in · JPMQ';
  fill(toasts);
  fill(document.body, signInPage({ user, optional, done }));
  document.querySelector('input')?.focus();

  /** @param {string} next */
  function done(next) {
    if (next === user) replace(address);
    else if (user !== undefined) forgetDrafts();
    owner = next;
    enter();
  }
}

async function signOut() {
  const drafts = countDrafts();
  if (drafts > 0 && !(await ask('Sign out?', h('p', {}, `That discards ${plural(drafts, 'draft')} that you have not applied or sent.`), 'Sign out'))) return;
  session.abort();
  monitor.stop();
  forgetCredentials();
  forgetDrafts();
  replace(home);
  fill(toasts);
  owner = undefined;
  enter();
}

login.addEventListener('refused', () => leave(false));
enter();

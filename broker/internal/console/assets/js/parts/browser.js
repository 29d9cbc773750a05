// Shows the messages that an SP selects, in the order of an OF, and acts on them.
//
// A look may scan the queue, so it is made only when the user asks, and never by a poll.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { withSubtypes } from '../broker/subtypes.js';
import { amend, currentRoute, href } from '../routes.js';
import { button, card, empty, enable, field, input, options, select, uniqueId } from '../ui/controls.js';
import { arrange, fill, h, patch } from '../ui/dom.js';
import { editor } from '../ui/editor.js';
import { problemSlot } from '../ui/feedback.js';
import { moment, plural } from '../ui/format.js';
import { latestOnly } from '../ui/latest.js';
import { parameterNames } from '../ui/syntax.js';
import { pager } from '../ui/table.js';
import { plain } from '../ui/text.js';
import { keepsDeadLetters, subscriptionLabel } from './counts.js';
import { messageRow, stateTones } from './message.js';
import { parameterFields } from './parameters.js';
import { may, mayAll, maySome } from './rights.js';
import { moveDialog, purgeDialog, replayDialog, replayOne } from './transfer.js';

/** @import { Message, Page, Queue } from '../broker/schema.js' */
/** @import { Route } from '../routes.js' */

const pageSize = 25;

/**
 * @param {Queue} queue
 * @param {Route} route Its query holds the subscription, and keeps the selection and the page.
 * @param {AbortSignal} signal
 */
export function browser(queue, { section, query }, signal) {
  const subscription = queue.subscriptions?.find(({ id }) => id === query.subscription);
  const source = { name: queue.name, subscription: query.subscription, label: subscription && subscriptionLabel(subscription) };
  const search = latestOnly(signal, load);
  const typing = { changed: () => restart(search.soon), submit: () => restart(search.now) };
  const [sp, of] = Object.entries(placeholders(queue)).map(([name, placeholder]) =>
    editor({ name, placeholder, value: query[name], ...typing }));
  const parameters = parameterFields(query, typing);
  /** An SP narrows a view's, but an OF replaces it. */
  const expressions = () => [queue.sp, sp.area.value, of.area.value.trim() || queue.of];
  const type = select({ name: 'type' }, []);
  const typeField = field('Type', type);
  const state = select({ name: 'state' }, [['', 'Any'], ...choices(Object.keys(stateTones))], query.state);
  type.onchange = state.onchange = () => restart(search.now);

  const origins = h('datalist', { id: uniqueId() });
  const reason = input({ name: 'dead_reason', type: 'search', placeholder: 'Any', value: query.dead_reason });
  const origin = input({ name: 'dead_from', type: 'search', placeholder: 'Anywhere', value: query.dead_from, list: origins.id });
  reason.oninput = origin.oninput = () => restart(search.soon);
  const deathFields = h('div', { class: 'query pair' }, field('Reason holds', reason), field('Died in', origin), origins);
  deathFields.hidden = !(keepsDeadLetters(queue) || reason.value || origin.value);
  const knownOrigins = new Set(queue.dead_letter_of);

  /** Set when the page was opened from a consumer's or a transaction's row. */
  let holder = { consumer: query.consumer, transaction: query.transaction };
  const byHolder = () => Boolean(holder.consumer || holder.transaction);
  function showEveryHolder() {
    holder = { consumer: undefined, transaction: undefined };
    restart(search.now);
  }

  const selection = () => ({
    type: type.value || undefined, sp: sp.area.value.trim() || undefined, of: of.area.value.trim() || undefined,
    params: parameters.values(), dead_reason: reason.value || undefined, dead_from: origin.value || undefined,
  });
  const narrowed = () => Boolean(selection().sp || type.value || reason.value || origin.value);
  const mayReplay = () => keepsDeadLetters(queue) && (mayAll('send') || (origin.value ? [origin.value] : [...knownOrigins]).some((name) => may('send', name)));
  const replayAll = button('Replay all…', () => replayDialog(source, selection(), changed), { class: 'primary', hidden: !mayReplay() });
  const bulk = [
    replayAll,
    button('Move…', () => moveDialog(source, selection(), changed), { hidden: !maySome('send') }),
    button('Purge…', () => purgeDialog(source, selection(), changed), { class: 'risky' }),
  ];
  const status = h('p', { class: 'matched', role: 'status', tabindex: -1 });
  const slot = problemSlot();
  const list = h('ol', { class: 'messages' });
  const foot = h('div');
  const results = h('div', { class: 'results' },
    h('div', { class: 'list-head', 'aria-hidden': 'true' }, ['#', 'Priority', 'State', 'Message', 'Enqueued'].map((title) => h('span', {}, title))),
    list, foot);

  /** @type {{after?: string, first: number}[]} The pages that lead to the present one, which is last. */
  let trail = [{ first: 0 }];
  if (query.after) trail.push({ after: query.after, first: Number(query.first) || 0 });
  /** @type {Map<string, ReturnType<typeof messageRow>>} */
  let rows = new Map();

  /**
   * @param {string[]} names
   * @param {string} [chosen]
   */
  function offerTypes(names, chosen) {
    const all = [...new Set(chosen ? [...names, chosen] : names)];
    fill(type, options([['', 'Any'], ...choices(all)], chosen));
    typeField.hidden = all.length === Math.min(queue.types.length, 1);
  }

  /** @param {() => void} look */
  function restart(look) {
    trail = [{ first: 0 }];
    parameters.offer(...expressions());
    outdate();
    look();
  }

  /** What is listed is no longer what is typed, so nothing may be done to "the selection". */
  function outdate() {
    results.classList.add('outdated');
    for (const action of bulk) enable(action, false);
  }

  function changed() {
    monitor.refresh();
    search.now();
  }

  /** @param {AbortSignal} current */
  async function load(current) {
    const [spText, ofText] = [sp, of].map(({ area }) => (area.value.trim() ? area.value : ''));
    const { params } = selection();
    const asked = { type: type.value, sp: spText, of: ofText, ...params, state: state.value, dead_reason: reason.value, dead_from: origin.value, ...holder };
    const { after, first } = trail[trail.length - 1];
    const kept = Object.entries(currentRoute().query).filter(([key]) => !key.startsWith('$'));
    amend(href(section, queue.name, { ...Object.fromEntries(kept), ...asked, after, first: after && String(first) }));
    const lacking = Object.keys(params).filter((name) => !params[name]);
    if (lacking.length > 0) {
      patch(status, `Give a value for ${lacking.join(', ')}`);
      finish(undefined);
      return;
    }
    results.ariaBusy = 'true';
    /** @type {unknown} */
    let failure;
    try {
      const page = await api.browse(source, { ...asked, limit: pageSize, after }, current);
      if (page.messages.length === 0 && trail.length > 1) return restart(search.now);
      show(page);
    } catch (error) {
      if (current.aborted) return;
      failure = error;
      outdate();
      patch(status, rows.size > 0 && 'The list below is out of date');
    }
    finish(failure);
  }

  /** @param {unknown} failure Of the look that is over, if it failed. */
  function finish(failure) {
    results.ariaBusy = 'false';
    parameters.mark(failure instanceof Failure ? failure.message : '');
    const positions = failure instanceof Failure ? failure.positions.filter((p) => p.source === 'sp' || p.source === 'of') : [];
    sp.mark(positions.filter((p) => p.source === 'sp'));
    of.mark(positions.filter((p) => p.source === 'of'));
    slot.report(positions.length > 0 ? undefined : failure);
  }

  /** @param {Page} page */
  function show({ messages, matched, next }) {
    const { first } = trail[trail.length - 1];
    const hadFocus = results.contains(document.activeElement);
    rows = new Map(messages.map((message, i) => {
      const row = rows.get(message.id) ?? newRow(message);
      row.update(message, first + i + 1);
      return [message.id, row];
    }));
    for (const { dead } of messages) if (dead) knownOrigins.add(dead.from);
    patch(origins, options(choices([...knownOrigins])));
    arrange(list, Array.from(rows.values(), (row) => row.element));

    /** @param {typeof trail} to */
    const turnTo = (to) => async () => {
      if (results.classList.contains('outdated')) return;
      trail = to;
      await search.now();
      status.scrollIntoView({ block: 'nearest' });
    };
    patch(foot,
      matched === 0 && empty(narrowed() || state.value || byHolder() ? 'No message matches.' : 'There are no messages here.'),
      pager({ first, shown: messages.length, total: matched },
        trail.length > 1 && turnTo(trail.slice(0, -1)),
        next !== undefined && turnTo([...trail, { after: next, first: first + messages.length }])));
    // A purge or a move takes no state, and so would reach messages that are not listed.
    const note = byHolder()
      ? [` · held by one ${holder.consumer ? 'consumer' : 'transaction'} · `, button('Show all', showEveryHolder, { class: 'plain' })]
      : state.value && ' · to move or purge, set State to Any';
    patch(status, h('strong', {}, plural(matched, 'message')), ` at ${moment(new Date())}`, note);
    replayAll.hidden = !mayReplay();
    patch(replayAll, narrowed() ? 'Replay these…' : 'Replay all…');
    for (const action of bulk) enable(action, matched > 0 && !state.value && !byHolder());
    results.classList.remove('outdated');
    if (hadFocus && !results.contains(document.activeElement)) status.focus({ preventScroll: true });
  }

  /** @param {Message} message */
  function newRow(message) {
    // A view with parameters takes no request without their values.
    const only = () => ({ ...(parameterNames(queue.sp, queue.of).length > 0 && selection()), ids: [message.id] });
    const replay = button('Replay', async () => {
      enable(replay, false);
      row.report();
      await replayOne(source, only(), changed).catch(row.report);
      enable(replay, true);
    }, { class: 'small' });
    // By the second half of a double click, the next letter may have moved under the pointer.
    replay.addEventListener('click', (event) => event.detail > 1 && event.stopImmediatePropagation(), { capture: true });
    const row = messageRow(message, {
      beside: message.dead && may('send', message.dead.from) && replay,
      within: [
        maySome('send') && button('Move this…', () => moveDialog(source, only(), changed), { class: 'small' }),
        button('Delete this…', () => purgeDialog(source, only(), changed), { class: 'small risky' }),
      ],
    });
    return row;
  }

  offerTypes(queue.types, query.type);
  api.types(signal).then((types) => {
    // An untyped queue may hold messages of any type.
    offerTypes(queue.types.length === 0 ? types.map(({ name }) => name) : withSubtypes(queue.types, types), type.value);
  }, (error) => {
    if (!signal.aborted) slot.report(error);
  });
  parameters.offer(...expressions());
  outdate();
  search.now();
  const element = card(
    h('div', { class: 'query' },
      field([h('b', {}, 'SP'), ' which messages'], sp.area, sp.element),
      field([h('b', {}, 'OF'), ' in what order'], of.area, of.element),
      h('div', { class: 'choices' }, typeField, field('State', state))),
    parameters.element, deathFields,
    h('div', { class: 'card-head' }, status, h('div', { class: 'tools' }, button('Refresh', search.now), bulk)),
    slot.element, results);
  return { element, refresh: changed };
}

/**
 * What an empty SP and OF stand for.
 * @param {Queue} queue
 */
const placeholders = ({ sp, of }) => ({
  sp: sp ? 'Every message that the view selects' : 'Every message',
  of: of ? `As the view orders them: ${plain(of)}` : 'By priority, then by arrival',
});

/** @type {(values: string[]) => [string, string][]} */
const choices = (values) => values.map((value) => [value, value]);

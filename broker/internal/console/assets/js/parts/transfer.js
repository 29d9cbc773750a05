// Purges, moves and replays. Each is tried as a dry run, and carried out once the user has seen the result.
// The broker keeps the dry run as a plan, and touches no message that is not in it.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { field, input, uniqueId } from '../ui/controls.js';
import { openDialog } from '../ui/dialog.js';
import { fill, h, patch } from '../ui/dom.js';
import { toast } from '../ui/feedback.js';
import { count, plural } from '../ui/format.js';
import { code } from '../ui/syntax.js';
import { plain } from '../ui/text.js';
import { facts } from './content.js';
import { assignments } from './parameters.js';

/** @import { Source } from '../broker/api.js' */
/** @import { Progress, Selection, Tally } from '../broker/schema.js' */
/** @import { Child } from '../ui/dom.js' */

/** @typedef {{verb: string, past: string, call: (selection: Selection, signal?: AbortSignal) => Promise<Tally>}} Operation */

const progressInterval = 300;

/** @type {(source: Source, selection: Selection, done: () => void) => void} */
export function purgeDialog(source, selection, done) {
  /** @type {Operation} */
  const purge = { verb: 'Delete', past: 'deleted', call: (s, signal) => api.purge(source, s, signal) };
  const { dialog, rehearse } = transferDialog(purge, source, selection, done, h('p', {}, 'Deleted messages cannot be brought back.'));
  dialog.attempt(rehearse);
}

/** @type {(source: Source, selection: Selection, done: () => void) => void} */
export function replayDialog(source, selection, done) {
  /** @type {Operation} */
  const replay = { verb: 'Replay', past: 'replayed', call: (s, signal) => api.move(source, s, undefined, signal) };
  const about = h('p', {}, 'Each goes back to where it died, and is validated and ranked again.');
  const { dialog, rehearse } = transferDialog(replay, source, selection, done, about);
  dialog.attempt(rehearse);
}

/** @type {(source: Source, selection: Selection, done: () => void) => void} */
export function moveDialog(source, selection, done) {
  const targets = (monitor.latest?.queues ?? []).filter(({ kind, name, rights }) => kind !== 'view' && rights.send && name !== source.name);
  const suggestions = h('datalist', { id: uniqueId() }, targets.map(({ name }) => h('option', { value: name, label: plain(name) })));
  const target = input({ name: 'to', required: true, list: suggestions.id });
  /** @type {Operation} */
  const move = { verb: 'Move', past: 'moved', call: (s, signal) => api.move(source, s, target.value, signal) };
  const { dialog, rehearse, outcome } = transferDialog(move, source, selection, done, [field('To the queue or topic', target), suggestions]);

  function startOver() {
    fill(outcome);
    dialog.offer({ label: 'Check', run: rehearse });
  }
  target.oninput = startOver;
  startOver();
}

/**
 * Replays without asking, unless that would replace a message. It fails with the reason if the letter stays.
 * @param {Source} source
 * @param {Selection} letter
 * @param {() => void} done
 */
export async function replayOne(source, letter, done) {
  let tally = await api.move(source, { ...letter, dry_run: true });
  if (tally.replaced > 0) return replayDialog(source, letter, done);
  if (tally.done > 0) tally = await api.move(source, { plan: planOf(tally) });
  if (tally.done === 0) throw new Failure('conflict', tally.refusals[0]?.reason ?? 'A consumer holds this message, or it is gone.');
  toast('1 message replayed.');
  done();
}

/**
 * Without its plan, a confirmation would select every message.
 * @param {Tally} dryRun
 */
function planOf({ plan }) {
  if (!plan) throw new Failure('internal', 'The dry run came back without a plan. Reload the page.');
  return plan;
}

/**
 * @param {Operation} operation
 * @param {Source} source
 * @param {Selection} selection
 * @param {() => void} done
 * @param {Child} extra
 */
function transferDialog({ verb, past, call }, source, selection, done, extra) {
  const outcome = h('div', { class: 'outcome slot', role: 'status' });
  const narrowed = selection.type || selection.dead_reason || selection.dead_from;
  const what = facts([
    ['From', h('bdi', {}, source.name)],
    ['Subscription', source.label && h('bdi', {}, source.label)],
    ['Type', selection.type],
    ['Reason holds', selection.dead_reason && h('bdi', {}, selection.dead_reason)],
    ['Died in', selection.dead_from && h('bdi', {}, selection.dead_from)],
    selection.ids ? ['Message', selection.ids.join(', ')] : ['SP', selection.sp ? code(selection.sp) : `None${narrowed ? '' : ': every message'}`],
    ['With', assignments(selection.params)],
  ]);
  const dialog = openDialog(`${verb} ${selection.ids ? 'a message' : 'messages'}`, [h('dl', { class: 'facts' }, what), extra, outcome]);

  /**
   * Keeps the fields as they are during a request, so that what is shown is what was asked for.
   * @param {() => Promise<Tally>} request
   */
  async function withFieldsLocked(request) {
    const fields = [...(outcome.parentElement?.querySelectorAll('input') ?? [])];
    for (const input of fields) input.readOnly = true;
    try {
      return await request();
    } finally {
      for (const input of fields) input.readOnly = false;
      fill(outcome);
    }
  }

  /** @param {string} [news] */
  async function rehearse(news) {
    fill(outcome, h('p', { class: 'quiet' }, 'Counting…'));
    const tally = await withFieldsLocked(() => call({ ...selection, dry_run: true }, dialog.untilClosed()));
    fill(outcome, news && h('p', { class: 'notice' }, news), describe(tally, 'would be', past));
    const label = `${verb} ${plural(tally.done, 'message')}${tally.replaced > 0 ? ` and replace ${count(tally.replaced)}` : ''}`;
    dialog.offer(tally.done > 0 ? { label, danger: true, run: () => perform(planOf(tally), tally.done) } : undefined);
  }

  /**
   * @param {string} plan
   * @param {number} total
   */
  async function perform(plan, total) {
    let tally;
    try {
      tally = await withFieldsLocked(() => follow(call({ plan }), plan, total));
    } catch (error) {
      if (error instanceof Failure && error.code === 'stale_plan') return rehearse('The earlier count no longer holds, so here is a new one.');
      dialog.offer({ label: 'Count again', run: rehearse });
      throw error;
    } finally {
      // A failure may come part of the way through, so the list is read again either way.
      done();
    }
    if (tally.done === tally.matched) {
      dialog.close();
      toast(`${plural(tally.done, 'message')} ${past}.`);
    } else {
      fill(outcome, describe(tally, '', past));
      dialog.reveal();
      dialog.offer();
    }
  }

  /**
   * Shows the progress of a plan, and lets Cancel stop it, until its request ends.
   * @param {Promise<Tally>} request
   * @param {string} plan
   * @param {number} total
   */
  function follow(request, plan, total) {
    const figures = h('p');
    const bar = h('progress', { max: total, 'aria-label': 'Progress' });
    const stopping = h('p', { class: 'quiet' }, 'Cancel stops it, and leaves the rest in place.');
    fill(outcome, figures, bar, stopping);

    /** @param {Omit<Progress, 'total'>} progress */
    function show(progress) {
      bar.value = progress.done + progress.skipped + progress.refused;
      patch(figures, `${count(progress.done)} of ${plural(total, 'message')} ${past}`);
    }
    async function poll() {
      if (!bar.isConnected) return;
      await api.progress(plan).then(show, () => {}); // the request itself reports any trouble
      setTimeout(poll, progressInterval);
    }
    function cancel() {
      patch(stopping, 'Stopping…');
      api.cancel(plan).catch((error) => patch(stopping, `It could not be stopped: ${error.message}`));
    }

    show({ done: 0, skipped: 0, refused: 0 });
    setTimeout(poll, progressInterval);
    return dialog.cancellable(request, cancel);
  }

  return { dialog, rehearse, outcome };
}

/**
 * @param {Tally} tally
 * @param {'would be' | ''} mood
 * @param {string} past
 */
function describe({ done, skipped, refused, refusals, replaced, cancelled = 0 }, mood, past) {
  const reasons = Map.groupBy(refusals, ({ reason }) => reason);
  return [
    h('p', {}, h('strong', {}, `${plural(done, 'message')} ${mood} ${past}.`)),
    replaced > 0 && h('div', { class: 'notice' },
      h('strong', {}, `${plural(replaced, 'message')} ${mood} replaced, and lost`),
      h('p', {}, 'The target keeps one message for each last_value_by key, and the last to arrive wins even if it is older.')),
    cancelled > 0 && h('p', {}, `Cancelled, with ${count(cancelled)} left in place.`),
    skipped > 0 && h('p', {}, `${count(skipped)} skipped: held by a consumer, or gone.`),
    refused > 0 && h('div', { class: 'notice bad' },
      h('strong', {}, `${count(refused)} refused by the target, and left in place`),
      h('ul', {}, Array.from(reasons, ([reason, all]) => h('li', {}, h('bdi', {}, reason), all.length > 1 && ` (${all.length} times)`))),
      refused > refusals.length && h('p', {}, `These are the reasons of the first ${refusals.length}.`)),
  ];
}

// Polls the broker while the page is in view, and tells the parts of the page that follow it.

import * as api from './api.js';
import { record } from './history.js';
import { Failure } from './http.js';

/** @import { Sample } from './history.js' */
/** @import { Counts, Overview, Queue } from './schema.js' */

/**
 * @typedef {object} Snapshot
 * @property {Overview} overview
 * @property {Queue[]} queues
 * @property {Date} time
 */

const interval = 2000;
const patience = 20_000;

/** @type {Snapshot | undefined} The last poll that succeeded. */
export let latest;
/** @type {unknown} Why the last poll failed, if it did. */
export let failure;

/** Whether the last poll was answered with a refusal to serve, as by a node with no leader. */
export const isUnavailable = () => failure instanceof Failure && failure.code === 'unavailable';

const polls = new EventTarget();
/** @type {Map<string, Sample[]>} */
let histories = new Map();
let interrupted = false;
let running = false;
let current = new AbortController();
let timer = 0;

/** @type {(name?: string, subscription?: string) => string} */
const keyOf = (name = '', subscription = '') => `${name}?${subscription}`; // no name holds a "?"

/**
 * The history of a queue or subscription or, with no name, of the whole broker.
 * @type {(name?: string, subscription?: string) => Sample[]}
 */
export const history = (name, subscription) => histories.get(keyOf(name, subscription)) ?? [];

/**
 * Sums a figure over the broker. A view's figures are those of its queue, so it is left out.
 * @type {(queues: Queue[], figure: (queue: Queue) => number) => number}
 */
export const total = (queues, figure) => queues.reduce((sum, q) => sum + (q.kind === 'view' ? 0 : figure(q)), 0);

/** @param {Snapshot} snapshot */
function remember({ queues, time }) {
  const previous = histories;
  histories = new Map();
  /** @type {(key: string, read: (figure: (counts: Counts) => number) => number) => void} */
  const add = (key, read) => {
    const samples = previous.get(key) ?? [];
    histories.set(key, samples);
    record(samples, {
      time: time.getTime(),
      depth: read((c) => c.messages),
      incoming: read((c) => c.rates.enqueued),
      outgoing: read((c) => c.rates.acknowledged),
      resumed: interrupted,
    });
  };
  add(keyOf(), (figure) => total(queues, figure));
  for (const queue of queues) {
    add(keyOf(queue.name), (figure) => figure(queue));
    for (const sub of queue.subscriptions ?? []) add(keyOf(queue.name, sub.id), (figure) => figure(sub));
  }
  interrupted = false;
}

/** Polls now, as after a change, and then goes on at the usual pace. */
export async function refresh() {
  clearTimeout(timer);
  current.abort();
  if (!running || (document.hidden && latest)) {
    interrupted = true;
    return;
  }
  const mine = (current = new AbortController());
  const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(patience)]);
  const began = performance.now();
  try {
    // One after the other, so that a password that has gone stale counts as one failed login.
    const overview = await api.overview(signal);
    latest = { overview, queues: await api.queues(signal), time: new Date() };
    failure = undefined;
    remember(latest);
  } catch (error) {
    if (mine.signal.aborted) return;
    failure = error;
    interrupted = true;
  }
  // A broker that is slow to answer, as with many thousands of queues, is asked less often.
  timer = setTimeout(refresh, failure ? interval : Math.max(interval, 5 * (performance.now() - began)));
  polls.dispatchEvent(new Event('poll'));
}

export function start() {
  running = true;
  refresh();
}

/** Stops, and forgets what was seen: the next user may have other rights. */
export function stop() {
  running = false;
  refresh();
  latest = failure = undefined;
  histories.clear();
}

document.addEventListener('visibilitychange', refresh);

/**
 * Calls listener after every poll, good or bad, until signal aborts.
 * @type {(signal: AbortSignal, listener: () => void) => void}
 */
export const onPoll = (signal, listener) => polls.addEventListener('poll', listener, { signal });

/**
 * Calls show with the latest snapshot, and with each new one until signal aborts.
 * @param {AbortSignal} signal
 * @param {(snapshot: Snapshot) => void} show
 */
export function watch(signal, show) {
  if (latest) show(latest);
  onPoll(signal, () => {
    if (latest && !failure) show(latest);
  });
}

/**
 * Runs load now and with each poll, one run at a time.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} load
 * @param {(error?: unknown) => void} report Is told how each run ended.
 */
export function follow(signal, load, report) {
  let busy = false;
  watch(signal, async () => {
    if (busy) return;
    busy = true;
    try {
      await load();
      report();
    } catch (error) {
      if (!signal.aborted) report(error);
    }
    busy = false;
  });
}

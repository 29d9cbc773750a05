// Drops a type, queue, topic, view or subscription, after showing what would go with it.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { openDialog } from '../ui/dialog.js';
import { fill, h } from '../ui/dom.js';
import { toast } from '../ui/feedback.js';
import { plural } from '../ui/format.js';

/**
 * @param {api.Source & {kind: string}} target
 * @param {() => void} done
 */
export function dropDialog(target, done) {
  const { kind, name, subscription, label } = target;
  const what = subscription ? `subscription ${label} to ${name}` : `${kind} ${name}`;
  const outcome = h('div', { class: 'outcome slot', role: 'status' });
  const dialog = openDialog(`Drop the ${what}`, outcome);

  async function rehearse() {
    if (kind === 'type' || kind === 'defaults') return api.drop(target, { dry_run: true });
    try {
      return await api.drop(target, { dry_run: true, detach: true, discard: true });
    } catch (error) {
      // Discarding takes a right that dropping an empty queue does not.
      if (error instanceof Failure && error.code === 'forbidden') return api.drop(target, { dry_run: true, detach: true });
      throw error;
    }
  }

  /** @param {boolean} again Whether more has arrived since the user last agreed. */
  async function ask(again) {
    dialog.offer();
    fill(outcome);
    const { messages, links, plan } = await rehearse();
    // On a busy queue every count is soon out of date, so there must be a way to agree to the rest.
    const regardless = h('input', { type: 'checkbox', name: 'regardless' });
    fill(outcome,
      again && h('p', { class: 'notice' }, 'Nothing was dropped, because the earlier count no longer holds. This is the new one.'),
      messages > 0 && h('p', {}, h('strong', {}, `${plural(messages, 'message')} would be deleted with it.`)),
      links > 0 && h('p', {}, h('strong', {}, `${plural(links, 'link')} would be detached.`)),
      again && h('label', { class: 'choice' }, regardless, 'Also delete and detach whatever arrives before I confirm'),
      h('p', {}, 'This cannot be undone.'));
    dialog.offer({
      label: 'Drop',
      danger: true,
      run: () => drop(regardless.checked ? { discard: true, detach: true } : { discard: messages > 0, detach: links > 0, plan }),
    });
  }

  /** @param {Parameters<typeof api.drop>[1]} terms */
  async function drop(terms) {
    try {
      await api.drop(target, terms);
    } catch (error) {
      if (error instanceof Failure && error.code === 'stale_plan') return ask(true);
      dialog.offer({ label: 'Count again', run: () => ask(false) });
      throw error;
    }
    dialog.close();
    toast(`Dropped the ${what}.`);
    await monitor.refresh();
    done();
  }

  dialog.attempt(() => ask(false));
}

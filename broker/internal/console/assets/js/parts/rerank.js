// Applies a queue's present PCF to its waiting messages, after showing how many that would move.

import * as api from '../broker/api.js';
import { openDialog } from '../ui/dialog.js';
import { fill, h } from '../ui/dom.js';
import { toast } from '../ui/feedback.js';
import { plural } from '../ui/format.js';

/**
 * @param {string} name
 * @param {() => void} done
 */
export function rerankDialog(name, done) {
  const outcome = h('div', { class: 'outcome slot', role: 'status' }, h('p', {}, 'Counting…'));
  const dialog = openDialog(`Rerank ${name}`, outcome);

  async function ask() {
    dialog.offer();
    const { changed, skipped } = await api.rerank(name, { dry_run: true }, dialog.untilClosed());
    fill(outcome,
      h('p', {}, changed > 0
        ? [h('strong', {}, `${plural(changed, 'message')} would get a new priority.`), ' Those that senders gave stay, and so do age, ttl and counts.']
        : 'Every waiting message has the priority that the present PCF gives it.'),
      skipped > 0 && h('p', {}, `${plural(skipped, 'message')} would be skipped: held by a consumer, dead letters, or unreadable.`));
    if (changed > 0) dialog.offer({ label: 'Rerank', run: rerank });
  }

  async function rerank() {
    const { changed } = await api.rerank(name, {});
    dialog.close();
    toast(`Reranked ${plural(changed, 'message')}.`);
    done();
  }

  dialog.attempt(ask);
}

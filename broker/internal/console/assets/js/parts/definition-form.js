// The editor of one definition, or of new ones. It replaces only versions that the user has seen.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { go, href } from '../routes.js';
import { button, card, cardHead, enable, isEnabled, tag } from '../ui/controls.js';
import { ask } from '../ui/dialog.js';
import { h, patch } from '../ui/dom.js';
import { editor } from '../ui/editor.js';
import { problemSlot, toast } from '../ui/feedback.js';
import { latestOnly } from '../ui/latest.js';
import { definitionDrafts } from './drafts.js';
import { dropDialog } from './drop.js';
import { differences, dryRunReport, enumerate, warningsOf } from './report.js';

/** @import { Definition, Position, Report } from '../broker/schema.js' */

const example = `DEFINE MESSAGETYPE Job;
  NODE job; name: STRING; cost: REAL; END;
  ROOT job;
END;

DEFINE QUEUE jobs;
  ACCEPT Job PRIORITY -cost;
END;`;

/** @param {{name: string, kind?: string}} [definition] */
export const addressOf = (definition) => href('definitions', definition?.name, { kind: definition?.kind });

/** @type {Report | undefined} Of a text that led to another definition's page, where its warnings belong. */
let carriedOver;

/**
 * @param {Definition | undefined} definition
 * @param {() => Promise<void>} reload Reads the definitions again, and calls update.
 * @param {AbortSignal} signal
 */
export function definitionForm(definition, reload, signal) {
  const address = addressOf(definition);
  const draft = definitionDrafts.get(address);
  const editable = definition?.may_define ?? true;
  /** The version that the text started from. */
  let base = draft?.base ?? definition;
  /** The version that the broker has. */
  let current = definition;

  const check = latestOnly(signal, dryRun);
  const text = editor({ name: 'definitions', multiline: true, placeholder: example, value: draft?.text ?? base?.text, changed, submit: apply });
  text.area.ariaLabel = 'Definition text';
  text.area.readOnly = !editable;
  const news = h('div', { class: 'slot', role: 'status' });
  const verdict = h('div', { class: 'verdict', role: 'status' });
  const slot = problemSlot();
  const applyButton = button('Apply', apply, { class: 'primary', title: 'Ctrl+Enter' });
  const revertButton = button('Revert', revert);

  const edited = () => text.area.value !== (base?.text ?? '').replaceAll('\r\n', '\n');

  function changed() {
    if (edited()) definitionDrafts.set(address, { text: text.area.value, base });
    else definitionDrafts.delete(address);
    enable(revertButton, edited());
    enable(applyButton, editable && edited() && text.area.value.trim() !== '');
    patch(verdict);
    slot.report();
    if (isEnabled(applyButton)) check.soon();
    else check.cancel();
  }

  /** @param {Definition | undefined} now */
  function update(now) {
    current = now;
    if (now && now.etag !== base?.etag && !edited()) startFrom(now);
    const outdated = now?.etag !== base?.etag;
    patch(news, outdated && h('p', { class: 'notice' }, now
      ? 'Someone else has changed this definition since you began. Apply asks before it replaces their version, and Revert takes it.'
      : 'Someone else has dropped this definition.'));
  }

  /** @param {Definition | undefined} version */
  function startFrom(version) {
    base = version;
    text.set(version?.text ?? '');
    changed();
  }

  async function revert() {
    if (!(await ask('Discard your changes?', h('p', {}, 'They have not been applied.'), 'Discard'))) return;
    startFrom(current ?? base);
    update(current);
  }

  /** @param {unknown} error */
  function refuse(error) {
    const mistakes = mistakesOf(error instanceof Failure ? error.positions : []);
    patch(verdict);
    text.mark(mistakes);
    slot.report(mistakes.length > 0 ? undefined : error);
  }

  /** @param {AbortSignal} latest */
  async function dryRun(latest) {
    try {
      patch(verdict, dryRunReport(await api.rehearse(text.area.value, latest)));
    } catch (error) {
      if (!latest.aborted) refuse(error);
    }
  }

  async function apply() {
    if (!isEnabled(applyButton)) return;
    check.cancel();
    enable(applyButton, false);
    text.area.readOnly = true;
    try {
      const report = await defineOrAsk(text.area.value, base);
      if (report) await applied(report);
      else changed();
    } catch (error) {
      if (!signal.aborted) refuse(error);
      enable(applyButton, edited());
    }
    text.area.readOnly = false;
  }

  /** @param {Report} report */
  async function applied(report) {
    const names = enumerate(report.defined) || 'nothing';
    const renamed = definition && !report.defined.includes(definition.name);
    toast(renamed ? `Applied ${names}. The ${definition.kind} ${definition.name} is still there.` : `Applied ${names}.`);
    // Until the broker's own version comes, the text counts as applied.
    startFrom(base && { ...base, text: text.area.value, etag: '' });
    monitor.refresh();
    if (signal.aborted) return;
    if (renamed && report.defined.length > 0) {
      carriedOver = report;
      go(addressOf(report.changes.at(-1) ?? { name: report.defined[0] }));
      return;
    }
    await reload();
    patch(verdict, warningsOf(report));
  }

  function dropped() {
    definitionDrafts.delete(address);
    go(addressOf());
  }

  changed();
  if (carriedOver) patch(verdict, warningsOf(carriedOver));
  carriedOver = undefined;
  const drop = definition && button('Drop…', () => dropDialog(definition, dropped), { class: 'risky' });
  const element = card(
    cardHead(definition ? h('bdi', {}, definition.name) : 'New definitions',
      h('div', { class: 'tools' }, editable ? [drop, revertButton, applyButton] : tag('You may read this, but not change it'))),
    news, text.element, verdict, slot.element);
  element.classList.add('workbench');
  return { element, update };
}

/**
 * Applies a text. If it would replace anything but base, the user must agree first.
 * @param {string} text
 * @param {Definition | undefined} base
 * @returns {Promise<Report | undefined>} Undefined if the user did not.
 */
async function defineOrAsk(text, base) {
  let seen = base?.etag ? [base.etag] : [];
  for (;;) {
    try {
      return await api.define(text, seen);
    } catch (error) {
      if (!(error instanceof Failure && error.code === 'changed')) throw error;
    }
    const report = await api.rehearse(text);
    const unseen = report.changes.filter(({ etag }) => etag && !seen.includes(etag)).map(({ name }) => name);
    const why = unseen.length > 0
      ? `Your text replaces a version of ${enumerate(unseen)} that you did not start from.`
      : 'The definition that you started from has since been changed or dropped.';
    if (!(await ask('Apply all the same?', [h('p', {}, why), differences(report)], unseen.length > 0 ? 'Replace' : 'Apply'))) return undefined;
    seen = report.changes.flatMap(({ etag }) => etag ?? []);
  }
}

/**
 * Returns each mistake in the text once. What it breaks in an earlier definition is said with it,
 * since a place in that text means nothing here.
 * @param {Position[]} positions
 */
function mistakesOf(positions) {
  /** @type {Position[]} */
  const mistakes = [];
  for (const position of positions) {
    const last = mistakes.at(-1);
    if (position.source === 'definitions') mistakes.push({ ...position });
    else if (last) last.message += `: ${position.message}`;
  }
  return [...new Map(mistakes.map((m) => [`${m.line} ${m.column} ${m.message}`, m])).values()];
}

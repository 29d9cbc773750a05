// Edits, applies, exports and drops definitions.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import * as monitor from '../broker/monitor.js';
import { dropDialog } from '../parts/drop.js';
import { picker } from '../parts/picker.js';
import { dryRunReport, enumerate, warningsOf } from '../parts/report.js';
import { go, href } from '../routes.js';
import { button, card, cardHead, empty, enable, isEnabled, pageHead } from '../ui/controls.js';
import { fill, h, patch } from '../ui/dom.js';
import { editor } from '../ui/editor.js';
import { problemSlot, toast } from '../ui/feedback.js';
import { latestOnly } from '../ui/latest.js';

/** @import { Definition } from '../broker/schema.js' */

const example = `DEFINE MESSAGETYPE Job;
  NODE job; name: STRING; cost: REAL; END;
  ROOT job;
END;

DEFINE QUEUE jobs;
  ACCEPT Job PRIORITY -cost;
END;`;

/** @type {Map<string, string>} Texts that are edited and not applied, by address. They outlive a visit to another page. */
const drafts = new Map();

export const forgetDrafts = () => drafts.clear();

addEventListener('beforeunload', (event) => {
  if (drafts.size > 0) event.preventDefault();
});

/** @param {Definition} [definition] */
const addressOf = (definition) => href('definitions', definition?.name, { kind: definition?.kind });

/** @type {import('../routes.js').Page} */
export function definitionsPage({ name, query }, signal) {
  const slot = problemSlot();
  const list = picker('definitions');
  const detail = h('div');
  let loaded = false;

  async function load() {
    const all = await api.definitions(signal);
    const chosen = all.find((d) => d.name === name && d.kind === (query.kind ?? d.kind));
    list.show(all.map((d) => ({ name: d.name, href: addressOf(d), note: drafts.has(addressOf(d)) ? 'edited' : d.kind, current: d === chosen })));
    if (loaded) return;
    loaded = true;
    fill(detail, name && !chosen ? card(empty(`You can see no definition named ${name}.`)) : form(chosen, signal));
  }

  monitor.follow(signal, load, slot.report);
  return [
    pageHead('Definitions', 'A text applies completely or not at all, and replaces only the objects that it names.',
      button('Export all', () => download().catch(slot.report)), h('a', { class: 'button', href: addressOf() }, 'New')),
    slot.element,
    h('div', { class: 'split' }, list.element, detail),
  ];
}

async function download() {
  const url = URL.createObjectURL(new Blob([await api.exportDefinitions()], { type: 'text/plain' }));
  h('a', { href: url, download: 'definitions.jpmq' }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/**
 * @param {Definition | undefined} definition
 * @param {AbortSignal} signal
 */
function form(definition, signal) {
  const address = addressOf(definition);
  let applied = definition?.text ?? '';
  const check = latestOnly(signal, dryRun);
  const text = editor({ name: 'definitions', multiline: true, placeholder: example, value: drafts.get(address) ?? applied, changed, submit: apply });
  text.area.ariaLabel = 'Definition text';
  const verdict = h('div', { class: 'verdict', role: 'status' });
  const slot = problemSlot();
  const applyButton = button('Apply', apply, { class: 'primary', title: 'Ctrl+Enter' });
  const revert = button('Revert', () => {
    text.set(applied);
    changed();
  });

  function changed() {
    const { value } = text.area;
    const edited = value !== applied.replaceAll('\r\n', '\n');
    if (edited) drafts.set(address, value);
    else drafts.delete(address);
    enable(revert, edited);
    enable(applyButton, edited && value.trim() !== '');
    patch(verdict);
    slot.report();
    if (isEnabled(applyButton)) check.soon();
    else check.cancel();
  }

  /** @param {unknown} error */
  function refuse(error) {
    const positions = error instanceof Failure ? error.positions : [];
    const here = positions.filter(({ source }) => source === 'definitions');
    patch(verdict);
    text.mark(here);
    slot.report(here.length > 0 && here.length === positions.length ? undefined : error);
  }

  /** @param {AbortSignal} current */
  async function dryRun(current) {
    try {
      const report = await api.define(text.area.value, { dry_run: true }, current);
      patch(verdict, dryRunReport(report));
    } catch (error) {
      if (!current.aborted) refuse(error);
    }
  }

  async function apply() {
    if (!isEnabled(applyButton)) return;
    check.cancel();
    enable(applyButton, false);
    text.area.readOnly = true;
    try {
      const report = await api.define(text.area.value, {});
      toast(`Applied ${enumerate(report.defined) || 'nothing'}.`);
      if (definition) applied = text.area.value;
      else text.set('');
      changed();
      patch(verdict, warningsOf(report));
      monitor.refresh();
    } catch (error) {
      refuse(error);
      enable(applyButton, true);
    }
    text.area.readOnly = false;
  }

  function dropped() {
    drafts.delete(address);
    go(addressOf());
  }

  changed();
  const element = card(
    cardHead(definition ? h('bdi', {}, definition.name) : 'New definitions',
      h('div', { class: 'tools' }, definition && button('Drop…', () => dropDialog(definition, dropped), { class: 'risky' }), revert, applyButton)),
    text.element, verdict, slot.element);
  element.classList.add('workbench');
  return element;
}

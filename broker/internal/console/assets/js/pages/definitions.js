// Edits, applies, exports and drops definitions.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { addressOf, definitionForm } from '../parts/definition-form.js';
import { definitionDrafts } from '../parts/drafts.js';
import { picker } from '../parts/picker.js';
import { maySome } from '../parts/rights.js';
import { button, card, empty, pageHead } from '../ui/controls.js';
import { fill, h } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';

/** @type {import('../routes.js').Page} */
export function definitionsPage({ name, query }, signal) {
  const slot = problemSlot();
  const list = picker('definitions');
  const detail = h('div');
  const create = h('a', { class: 'button', href: addressOf(), hidden: true }, 'New');
  /** @type {ReturnType<typeof definitionForm> | undefined} */
  let form;
  let loads = 0;

  async function load() {
    const mine = ++loads;
    const all = await api.definitions(signal);
    if (mine !== loads) return; // it may be from before an Apply
    const chosen = all.find((d) => d.name === name && d.kind === (query.kind ?? d.kind));
    list.show(all.map((d) => ({ name: d.name, href: addressOf(d), note: definitionDrafts.has(addressOf(d)) ? 'edited' : d.kind, current: d === chosen })));
    create.hidden = !maySome('define');
    if (form) return form.update(chosen);
    const edited = chosen ?? definitionDrafts.get(addressOf({ name, kind: query.kind }))?.base; // a draft outlives a drop
    if (name && !edited) return fill(detail, card(empty(`You can see no definition named ${name}.`)));
    if (!name && create.hidden) return fill(detail, card(empty('Choose a definition to read it. You have no right to define anything.')));
    form = definitionForm(edited, load, signal);
    form.update(chosen);
    fill(detail, form.element);
  }

  monitor.follow(signal, load, slot.report);
  return [
    pageHead('Definitions', 'A text applies completely or not at all, and replaces only the objects that it names.',
      button('Export all', () => download().catch(slot.report)), create),
    slot.element,
    h('div', { class: 'split' }, list.element, detail),
  ];
}

async function download() {
  const url = URL.createObjectURL(new Blob([await api.exportDefinitions()], { type: 'text/plain' }));
  h('a', { href: url, download: 'definitions.jpmq' }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

// A field for each $name that some SPs and OFs use.

import { field, input } from '../ui/controls.js';
import { arrange, h } from '../ui/dom.js';
import { code, parameterNames } from '../ui/syntax.js';

/** @import { Params } from '../broker/schema.js' */
/** @import { Route } from '../routes.js' */

/**
 * Shows values, if there are any.
 * @param {Params} params
 */
export function assignments(params = {}) {
  const all = Object.entries(params).map(([name, value]) => `${name} = ${value}`);
  return all.length > 0 && code(all.join(', '));
}

/**
 * @param {Route['query']} given The first values, by $name.
 * @param {object} events
 * @param {() => void} events.changed
 * @param {() => void} events.submit
 */
export function parameterFields(given, { changed, submit }) {
  const list = h('div', { class: 'values' });
  const element = h('div', { class: 'parameters', hidden: true }, list,
    h('p', { class: 'quiet' }, 'A value is a number, \'a text\' in single quotes, TRUE, FALSE, NULL or DATE \'2026-01-31\'.'));
  /**
   * A field outlives its name's use, so that a slip in the SP does not lose the value.
   * @type {Map<string, {box: HTMLInputElement, element: HTMLElement}>}
   */
  const fields = new Map();
  /** @type {string[]} Those in use. The broker refuses a value for any other. */
  let names = [];

  /** @param {string} name */
  function fieldOf(name) {
    let found = fields.get(name);
    if (!found) {
      const box = input({ name, value: given[name] });
      box.oninput = changed;
      box.onkeydown = (event) => {
        if (event.key === 'Enter' && !event.isComposing) submit();
      };
      found = { box, element: field(h('code', {}, name), box) };
      fields.set(name, found);
    }
    return found;
  }

  /** @param {(string | undefined)[]} texts */
  function offer(...texts) {
    names = parameterNames(...texts);
    arrange(list, names.map((name) => fieldOf(name).element));
    element.hidden = names.length === 0;
  }

  /** @type {() => Params} */
  const values = () => Object.fromEntries(names.map((name) => [name, fieldOf(name).box.value.trim()]));

  /** @param {string} complaint The broker's, which names a parameter in quotes if that is at fault. */
  function mark(complaint) {
    for (const [name, { box }] of fields) box.ariaInvalid = String(complaint.includes(`"${name}"`));
  }

  return { element, offer, values, mark };
}

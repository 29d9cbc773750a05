// The message types, one at a time, as a diagram and as text.

import * as api from '../broker/api.js';
import * as monitor from '../broker/monitor.js';
import { indexTypes, lineage } from '../broker/subtypes.js';
import { checkList } from '../parts/checks.js';
import { picker } from '../parts/picker.js';
import { mayAll, maySome, noneOrHidden, seesEveryQueue } from '../parts/rights.js';
import { href } from '../routes.js';
import { card, cardHead, commas, empty, link, pageHead } from '../ui/controls.js';
import { diagram } from '../ui/diagram.js';
import { h, patch } from '../ui/dom.js';
import { problemSlot } from '../ui/feedback.js';
import { count } from '../ui/format.js';
import { listing } from '../ui/syntax.js';

/** @import { Type } from '../broker/schema.js' */

const mostNamed = 12;

/** @type {import('../routes.js').Page} */
export function typesPage(route, signal) {
  const slot = problemSlot();
  const list = picker('types');
  const users = h('p');
  const title = h('h2');
  const detail = h('div', { class: 'stack' });
  /** @type {string | undefined} */
  let drawn;

  monitor.follow(signal, async () => {
    const types = await api.types(signal);
    const type = route.name ? types.find(({ name }) => name === route.name) : types.at(0);
    list.show(types.map(({ name }) => ({ name, href: href('types', name), current: name === type?.name })));
    patch(title, type?.name);
    patch(users, type && [relativesOf(type, types), usersOf(lineage(indexTypes(types), type.name))]);
    // A subtype changes with its parent, though its text does not.
    const described = JSON.stringify(type);
    if (type && described === drawn) return;
    drawn = described;
    patch(detail, type ? [
      card(diagram(type)),
      type.checks.length > 0 && card(cardHead('Checks'), checkList(type)),
      card(cardHead('Definition', type.may_define && h('a', { class: 'button', href: href('definitions', type.name, { kind: 'type' }) }, 'Edit')), listing(type.text)),
    ] : card(empty(
      route.name ? `You can see no type named ${route.name}.` : noneOrHidden(mayAll('define'), 'There are no message types yet.', 'message types'),
      maySome('define') && [' ', h('a', { href: href('definitions') }, 'Define one'), '.'])));
  }, slot.report);

  return [
    pageHead('Types', 'A message is a tree of nodes. An arrow is a reference, with how many nodes it may hold. An open node lets other fields through.'),
    slot.element,
    h('div', { class: 'split' }, list.element, h('div', { class: 'stack' }, h('div', { class: 'subhead' }, title, users), detail)),
  ];
}

/**
 * @param {Type} type
 * @param {Type[]} types
 */
function relativesOf(type, types) {
  const subtypes = types.filter((other) => other.extends === type.name).map(({ name }) => name);
  return [
    type.extends !== undefined && ['Extends ', links('types', [type.extends]), ', whose fields are in italics. '],
    subtypes.length > 0 && ['Extended by ', links('types', subtypes), '. '],
  ];
}

/** @param {string[]} names A type and its ancestors. */
function usersOf(names) {
  const users = (monitor.latest?.queues ?? []).filter(({ types }) => types.some((name) => names.includes(name)));
  const none = seesEveryQueue() ? 'No queue holds it' : 'No queue that you see holds it';
  return users.length === 0 ? none : ['Held by ', links('queues', users.map(({ name }) => name))];
}

/**
 * @param {string} section
 * @param {string[]} names
 */
function links(section, names) {
  const named = names.slice(0, mostNamed).map((name) => link(href(section, name), name));
  return [commas(named), names.length > named.length && ` and ${count(names.length - named.length)} more`];
}

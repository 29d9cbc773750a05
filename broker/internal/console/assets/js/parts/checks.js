// The CHECKs of a message type.

import { h } from '../ui/dom.js';
import { listing } from '../ui/syntax.js';

/** @param {import('../broker/schema.js').Type} type */
export const checkList = (type) =>
  h('div', { class: 'checks' }, listing(type.checks.map(({ text, inherited }) => `CHECK ${text};${inherited ? ' -- inherited' : ''}`).join('\n')));

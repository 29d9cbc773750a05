// Says what a text of definitions would change.

import { h } from '../ui/dom.js';
import { count } from '../ui/format.js';
import { visible } from '../ui/text.js';

/** @import { Change, Report } from '../broker/schema.js' */

const mostShown = 8;

/** @param {string[]} names */
export const enumerate = (names) => names.slice(0, mostShown).join(', ') + (names.length > mostShown ? ` and ${count(names.length - mostShown)} more` : '');

/** @param {Report} report */
export const warningsOf = ({ warnings = [] }) =>
  warnings.map((warning) => h('div', { class: 'notice' }, h('strong', {}, 'Warning'), h('p', {}, visible(warning))));

/** @param {Report} report */
export function dryRunReport(report) {
  return [h('p', {}, summary(report, replacedBy(report))), warningsOf(report), differences(report)];
}

/** @param {Report} report */
const replacedBy = ({ changes }) => changes.filter(({ diff }) => diff !== undefined);

/** @param {Report} report */
export const differences = (report) => replacedBy(report).slice(0, mostShown).map(difference);

/** @type {(report: Report, replaced: Change[]) => string} */
function summary({ defined, changes }, replaced) {
  if (defined.length === 0) return 'This defines nothing.';
  const lead = `No mistakes. This defines ${enumerate(defined)}`;
  if (changes.length === 0) return `${lead}, and changes nothing.`;
  return replaced.length === 0 ? `${lead}.` : `${lead}, and replaces ${enumerate(replaced.map(({ name }) => name))}.`;
}

/** @type {Record<string, string>} */
const tones = { '+': 'added', '-': 'removed', '@': 'position' };

/** @param {Change} change */
function difference({ kind, name, diff = '' }) {
  const lines = diff.trimEnd().split(/\r?\n/).slice(2); // the first two only name it
  return h('figure', {},
    h('figcaption', {}, `What changes in the ${kind} `, h('bdi', {}, name)),
    h('pre', { class: 'difference' }, lines.map((line) => h('span', { class: tones[line[0]] ?? 'kept' }, visible(line, { lines: true })))));
}

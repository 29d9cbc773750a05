// A table that sorts and pages, and takes new rows without disturbing the reader.

import { recall, remember } from '../routes.js';
import { button, empty, enable } from './controls.js';
import { h, patch } from './dom.js';
import { count } from './format.js';

/** @import { Child } from './dom.js' */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string} [sortBy]
 * @property {'number' | 'wide' | 'trend'} [style] A number sorts highest first. A wide column takes the spare room.
 */

const pageSize = 50;
const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * @param {{first: number, shown: number, total: number}} range first counts from 0.
 * @param {(() => void) | false} previous
 * @param {(() => void) | false} next
 */
export function pager({ first, shown, total }, previous, next) {
  /** @type {(label: string, turn: (() => void) | false) => HTMLElement} */
  const turner = (label, turn) => enable(button(label, () => turn && turn()), Boolean(turn));
  const range = shown > 0 && `${count(first + 1)}–${count(first + shown)} of ${count(total)}`;
  return Boolean(previous || next) &&
    h('div', { class: 'pager', 'data-key': 'pager' }, h('span', {}, range), turner('Previous', previous), turner('Next', next));
}

/**
 * @template Row
 * @param {object} options
 * @param {string} options.label
 * @param {Column<Row>[]} options.columns
 * @param {(row: Row) => string} options.key Tells a row from the others between polls.
 * @param {(row: Row) => Row[]} [options.children] Rows that stay under this one.
 * @param {string} [options.prefix] Of the keys that keep its order and page in the address, on a page with several lists.
 */
export function table({ label, columns, key, children = () => [], prefix = '' }) {
  const element = h('div', { class: 'table' });
  /** @type {Row[]} */
  let rows = [];
  /** @type {Child} */
  let whenEmpty;
  const order = recall(`${prefix}sort`);
  let sorted = columns.find(({ title }) => title === order.replace(/^-/, ''));
  let descending = order.startsWith('-');
  let page = Math.max(0, (Number.parseInt(recall(`${prefix}page`), 10) || 1) - 1);

  /** @param {number} to */
  function turnByHand(to) {
    turn(to);
    remember({ [`${prefix}sort`]: sorted && `${descending ? '-' : ''}${sorted.title}`, [`${prefix}page`]: page > 0 ? String(page + 1) : '' });
  }

  /** @param {Column<Row>} column */
  function heading(column) {
    function sort() {
      descending = sorted === column ? !descending : column.style === 'number';
      sorted = column;
      turnByHand(0);
    }
    const direction = sorted === column && (descending ? 'descending' : 'ascending');
    return h('th', { scope: 'col', class: column.style, 'aria-sort': direction }, column.sortBy ? button(column.title, sort) : column.title);
  }

  /** @type {(row: Row, child: boolean) => HTMLElement} */
  const line = (row, child) =>
    h('tr', { 'data-key': key(row), class: child && 'child' },
      columns.map((column) => h('td', { class: column.style, 'data-title': column.title }, column.cell(row))));

  function ordered() {
    const by = sorted?.sortBy;
    if (!by) return rows;
    return rows.toSorted((a, b) => {
      const [x, y] = descending ? [by(b), by(a)] : [by(a), by(b)];
      return typeof x === 'number' ? x - Number(y) : collator.compare(x, String(y));
    });
  }

  /** @param {number} to */
  function turn(to) {
    const last = Math.max(0, Math.ceil(rows.length / pageSize) - 1);
    page = Math.min(to, last);
    const first = page * pageSize;
    const shown = ordered().slice(first, first + pageSize);
    if (shown.length === 0) return patch(element, empty(whenEmpty));
    patch(element,
      h('div', { class: 'scroller' },
        h('table', { 'aria-label': label },
          h('thead', {}, h('tr', {}, columns.map(heading))),
          h('tbody', {}, shown.map((row) => [line(row, false), children(row).map((child) => line(child, true))])))),
      pager({ first, shown: shown.length, total: rows.length }, page > 0 && (() => turnByHand(page - 1)), page < last && (() => turnByHand(page + 1))));
  }

  /**
   * @param {Row[]} newRows
   * @param {Child} otherwise What to say if there are none.
   */
  function show(newRows, otherwise) {
    rows = newRows;
    whenEmpty = otherwise;
    turn(page);
  }

  return { element, show };
}

/**
 * A column of figures, in which a zero recedes.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} figure
 * @param {(n: number) => string} format
 * @returns {Column<Row>}
 */
export function figures(title, figure, format = count) {
  return { title, style: 'number', sortBy: figure, cell: (row) => h('span', { class: figure(row) === 0 && 'quiet' }, format(figure(row))) };
}

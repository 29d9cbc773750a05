// A list of links at the side of a page, from which one thing is chosen.

import { card, empty, filter, tag } from '../ui/controls.js';
import { h, patch } from '../ui/dom.js';
import { count } from '../ui/format.js';

/** @typedef {{name: string, href: string, note?: string, current: boolean}} Choice */

const mostShown = 200;

/** @param {string} noun In the plural. */
export function picker(noun) {
  /** @type {Choice[]} */
  let choices = [];
  const narrowing = filter(`Filter ${noun}`, () => show(choices));
  const list = h('nav', { 'aria-label': noun });

  /** @param {Choice[]} all */
  function show(all) {
    const first = !list.firstChild;
    choices = all;
    const admitted = all.filter(({ name }) => narrowing.admits(name));
    const shown = admitted.filter(({ current }, i) => i < mostShown || current);
    patch(list,
      shown.map(({ name, href, note, current }) =>
        h('a', { href, 'data-key': href, 'aria-current': current && 'true' }, h('bdi', {}, name), note && tag(note))),
      admitted.length > shown.length && empty(`Filter to see ${count(admitted.length - shown.length)} more.`),
      admitted.length === 0 && empty(all.length > 0 ? 'Nothing matches the filter.' : `No ${noun} to show.`));
    const chosen = list.querySelector('[aria-current]');
    if (first && chosen instanceof HTMLElement) list.scrollTop = chosen.offsetTop - list.offsetTop - list.clientHeight / 2;
  }

  const element = card(narrowing.element, list);
  element.classList.add('picker');
  return { element, show };
}

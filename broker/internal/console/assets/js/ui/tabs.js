// Tabs, as the ARIA pattern has them: one stop for Tab, and arrows between them.

import { recall, remember } from '../routes.js';
import { button, uniqueId } from './controls.js';
import { h } from './dom.js';

/** @import { Child } from './dom.js' */

/** @param {[label: string, make: () => Child][]} panes A pane is made when it is first chosen, and then kept. */
export function tabs(panes) {
  const buttons = panes.map(([label], i) => button(label, () => chooseByHand(i), { role: 'tab', id: uniqueId() }));
  const panels = buttons.map((tab) => h('div', { role: 'tabpanel', 'aria-labelledby': tab.id }));
  const list = h('div', { role: 'tablist' }, buttons);
  let chosen = 0;

  /** @param {number} index */
  function choose(index) {
    chosen = index;
    buttons.forEach((tab, i) => {
      tab.ariaSelected = String(i === chosen);
      tab.tabIndex = i === chosen ? 0 : -1;
      panels[i].hidden = i !== chosen;
    });
    if (!panels[chosen].firstChild) panels[chosen].append(h('div', {}, panes[chosen][1]()));
  }

  /** @param {number} index */
  function chooseByHand(index) {
    remember({ tab: index > 0 ? panes[index][0] : '' });
    choose(index);
  }

  list.onkeydown = (event) => {
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    chooseByHand((to + panes.length) % panes.length);
    buttons[chosen].focus();
  };
  choose(Math.max(0, panes.findIndex(([label]) => label === recall('tab'))));
  return [list, panels];
}

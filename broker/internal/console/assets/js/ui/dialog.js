// Modal dialogs. The browser's own element keeps the focus inside, closes on Escape and gives the focus back.

import { button, enable, isEnabled, uniqueId } from './controls.js';
import { h } from './dom.js';
import { problemSlot } from './feedback.js';

/** @import { Child } from './dom.js' */

/** @typedef {{label: string, danger?: boolean, run: () => Promise<void>}} Step What the main button does next. */

/**
 * @param {string} title
 * @param {Child} content
 * @param {() => Promise<boolean>} [mayLeave] Is asked before Cancel or Escape closes it.
 */
export function openDialog(title, content, mayLeave) {
  const titleId = uniqueId();
  const slot = problemSlot();
  const cancel = button('Cancel', () => (stop ? stop() : leave()));
  const main = h('button', { type: 'submit', hidden: true });
  const body = h('div', { class: 'dialog-body' }, content, slot.element);
  const form = h('form', {}, h('h2', { id: titleId }, title), body, h('div', { class: 'tools' }, cancel, main));
  const element = h('dialog', { 'aria-labelledby': titleId }, form);
  /** @type {Step | undefined} */
  let step;
  /** @type {(() => void) | undefined} What Cancel does in place of closing. */
  let stop;
  let closed = new AbortController();

  /**
   * Runs a request, and shows its failure.
   * @param {() => Promise<void>} task
   */
  async function attempt(task) {
    slot.report();
    enable(main, false);
    try {
      await task();
    } catch (error) {
      // A request that ended because the dialog was closed is no news.
      if (error !== closed.signal.reason) {
        slot.report(error);
        reveal();
        slot.element.scrollIntoView({ block: 'nearest' });
      }
    }
    enable(main, true);
  }

  /**
   * Waits for a long task. Meanwhile Cancel and Escape call onCancel, and leave the dialog open for the result.
   * @template T
   * @param {Promise<T>} task
   * @param {() => void} onCancel
   */
  async function cancellable(task, onCancel) {
    stop = onCancel;
    try {
      return await task;
    } finally {
      stop = undefined;
    }
  }

  async function leave() {
    if (!mayLeave || (await mayLeave())) element.close();
  }

  /** Comes back if it was closed during a request, whose bad news would otherwise be lost. */
  function reveal() {
    if (element.open || document.querySelector('.sign-in')) return;
    closed = new AbortController();
    document.body.append(element);
    element.showModal();
  }

  /** @param {Step} [next] Without it, all that is left is to close. */
  function offer(next) {
    step = next;
    // A dangerous step is never one more press of the same key.
    if (document.activeElement === main && (!next || next.danger)) cancel.focus();
    cancel.textContent = next ? 'Cancel' : 'Close';
    main.hidden = !next;
    main.textContent = next?.label ?? '';
    main.className = next?.danger ? 'danger' : 'primary';
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    // Enter in a field submits too, which must not confirm anything.
    if (step?.danger && document.activeElement instanceof HTMLInputElement) return;
    if (step && isEnabled(main)) attempt(step.run);
  };
  // Nor may the second half of a double click, which lands on the next step.
  main.onclick = (event) => event.detail < 2;
  element.oncancel = (event) => {
    if (!event.cancelable) return; // a browser lets Escape be refused only so often
    if (stop || mayLeave) event.preventDefault();
    if (stop) stop();
    else if (mayLeave) leave();
  };
  element.onclose = () => {
    if (element.open) return;
    stop?.();
    closed.abort();
    element.remove();
  };
  reveal();
  return { attempt, cancellable, offer, reveal, untilClosed: () => closed.signal, close: () => element.close() };
}

/**
 * Asks before a step that loses something.
 * @param {string} question
 * @param {Child} content
 * @param {string} label Of the button that agrees.
 * @returns {Promise<boolean>}
 */
export function ask(question, content, label) {
  return new Promise((resolve) => {
    const dialog = openDialog(question, content);
    dialog.untilClosed().addEventListener('abort', () => resolve(false));
    dialog.offer({
      label,
      danger: true,
      async run() {
        dialog.close();
        resolve(true);
      },
    });
  });
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

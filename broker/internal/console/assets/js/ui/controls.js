// Buttons, fields and the other small parts that every page is made of.

import { recall, remember } from '../routes.js';
import { h } from './dom.js';
import { moment } from './format.js';
import { plain } from './text.js';

/** @import { Attributes, Child, Children } from './dom.js' */

let ids = 0;

export const uniqueId = () => `id${++ids}`;

/**
 * @param {Child} label
 * @param {() => unknown} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = h('button', { type: 'button', ...attributes }, label);
  element.onclick = (event) => {
    if (isEnabled(/** @type {Element} */ (event.currentTarget))) action();
  };
  return element;
}

/**
 * Unlike the disabled attribute, this leaves the focus where it is.
 * @template {Element} E
 * @param {E} element
 * @param {boolean} enabled
 */
export function enable(element, enabled) {
  element.setAttribute('aria-disabled', String(!enabled));
  return element;
}

/** @param {Element} element */
export const isEnabled = (element) => element.getAttribute('aria-disabled') !== 'true';

/**
 * Puts a label above a control.
 * @param {Child} label
 * @param {HTMLElement} control
 * @param {HTMLElement} wrapper What to show, if the control is part of something larger.
 */
export function field(label, control, wrapper = control) {
  control.id ||= uniqueId();
  return h('div', { class: 'field' }, h('label', { for: control.id }, label), wrapper);
}

/** @param {Attributes} attributes */
export const input = (attributes) => h('input', { autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

/** @typedef {[value: string, label: string][]} Choices */

/** @type {(choices: Choices, chosen?: string) => Children} */
export const options = (choices, chosen) => choices.map(([value, label]) => h('option', { value, selected: value === chosen }, plain(label)));

/** @type {(attributes: Attributes, choices: Choices, chosen?: string) => HTMLSelectElement} */
export const select = (attributes, choices, chosen) => h('select', attributes, options(choices, chosen));

/**
 * A box that narrows a list as one types.
 * @param {string} label
 * @param {() => void} changed
 * @param {string} prefix Of its key in the address, on a page with several lists.
 */
export function filter(label, changed, prefix = '') {
  const key = `${prefix}filter`;
  const element = input({ type: 'search', class: 'filter', placeholder: label, 'aria-label': label, value: recall(key) });
  element.oninput = () => {
    remember({ [key]: element.value });
    changed();
  };
  /** @param {(string | undefined)[]} texts */
  const admits = (...texts) => texts.some((text) => text?.toLowerCase().includes(element.value.trim().toLowerCase()));
  return { element, admits };
}

/** @type {(text: string, tone?: string) => HTMLElement} */
export const tag = (text, tone = '') => h('span', { class: `tag ${tone}` }, text);

/** @type {(href: string, name: string) => HTMLElement} */
export const link = (href, name) => h('a', { href }, h('bdi', {}, name));

/** @param {string | Date} instant */
export const time = (instant) => h('time', { title: typeof instant === 'string' && instant }, moment(instant));

/** @type {(items: Children) => Children} */
export const commas = (items) => items.map((item, i) => [i > 0 && ', ', item]);

/** @type {(...children: Children) => HTMLElement} */
export const empty = (...children) => h('p', { class: 'empty' }, children);

/** @type {(title: Child, ...tools: Children) => HTMLElement} */
export const cardHead = (title, ...tools) => h('div', { class: 'card-head' }, h('h2', {}, title), tools);

/** @type {(...children: Children) => HTMLElement} */
export const card = (...children) => h('section', { class: 'card' }, children);

/** @type {(title: Child, about: Child, ...tools: Children) => HTMLElement} */
export const pageHead = (title, about, ...tools) =>
  h('div', { class: 'page-head' }, h('div', {}, h('h1', {}, title), h('p', {}, about)), h('div', { class: 'tools' }, tools));

/** @type {(label: string, value: string, detail: string, tone?: string) => HTMLElement} */
export const stat = (label, value, detail, tone = '') =>
  h('div', { class: `stat ${tone}` }, h('dt', {}, label), h('dd', { class: 'value' }, value), h('dd', {}, detail));

// Sends one JSON message.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import { withSubtypes } from '../broker/subtypes.js';
import { button, field, input, options, select } from '../ui/controls.js';
import { ask, openDialog } from '../ui/dialog.js';
import { fill, h } from '../ui/dom.js';
import { editor } from '../ui/editor.js';
import { problemSlot, toast } from '../ui/feedback.js';
import { checkList } from './checks.js';
import { messageDrafts } from './drafts.js';
import { outline } from './outline.js';

/** @import { Queue, Type } from '../broker/schema.js' */

/** @type {(names: string[]) => [string, string][]} */
const choices = (names) => names.map((name) => [name, name]);

/** @type {Record<string, string>} By what the broker says of a message that it accepted and did not store. */
const unstored = {
  repeat: 'The message was accepted but not stored: it repeats the dedup_by key of an earlier one.',
  'no-subscriber': 'The message was accepted but not stored: no subscription takes it.',
};

/**
 * @param {Queue} queue
 * @param {() => void} done
 */
export function sendDialog(queue, done) {
  const draft = messageDrafts.get(queue.name) ?? {};
  const submit = () => body.area.form?.requestSubmit();
  const body = editor({ name: 'body', multiline: true, placeholder: '{"id": 1}', value: draft.body, submit });
  const properties = editor({ name: 'properties', placeholder: '{"region": "north"}', value: draft.properties, submit });
  const type = select({ name: 'type' }, choices([...new Set([...queue.types, draft.type].filter(Boolean))]), draft.type ?? queue.default_type);
  const priority = input({ name: 'priority', placeholder: 'Left to the queue', value: draft.priority });
  const subject = input({ name: 'subject', value: draft.subject });
  const messageId = input({ name: 'message_id', value: draft.message_id });
  const typed = [body.area, properties.area, priority, subject, messageId];
  const faults = { body: problemSlot(), properties: problemSlot(), priority: problemSlot() };

  function keepDraft() {
    if (typed.some(({ value }) => value.trim())) messageDrafts.set(queue.name, Object.fromEntries([...typed, type].map(({ name, value }) => [name, value])));
    else messageDrafts.delete(queue.name);
  }

  async function mayLeave() {
    const leaves = !messageDrafts.has(queue.name) || (await ask('Discard this message?', h('p', {}, 'It has not been sent.'), 'Discard'));
    if (leaves) messageDrafts.delete(queue.name);
    return leaves;
  }

  /**
   * Shows a refusal under its field, and with no arguments clears them all.
   * @param {string} [name]
   * @param {unknown} [error]
   */
  function blame(name, error) {
    for (const [key, slot] of Object.entries(faults)) slot.report(key === name ? error : undefined);
    for (const control of typed) control.ariaInvalid = String(control.name === name);
    typed.find((control) => control.name === name)?.focus();
  }

  const checks = h('div', { class: 'slot' });
  /** @type {Type[]} */
  let types = [];
  const chosen = () => types.find(({ name }) => name === type.value);

  async function loadTypes() {
    types = await api.types();
    fill(type, options(choices(withSubtypes(queue.types, types)), type.value));
    showChecks();
  }

  function showChecks() {
    const found = chosen();
    fill(checks, found && found.checks.length > 0 && checkList(found));
  }

  async function fillIn() {
    await loadTypes();
    const found = chosen();
    if (!found) throw new Failure('not_found', `You cannot see the type ${type.value}.`);
    if (body.area.value.trim() && !(await ask('Replace the body?', h('p', {}, 'What you have typed there is lost.'), 'Replace'))) return;
    body.set(JSON.stringify(outline(found), null, 2));
    keepDraft();
    body.area.focus();
  }

  const dialog = openDialog(`Send to ${queue.name}`, [
    field('Body, as JSON', body.area, body.element),
    faults.body.element,
    checks,
    queue.types.length > 0 && button('Fill in an outline of the type', () => dialog.attempt(fillIn), { class: 'plain' }),
    h('div', { class: 'field-grid' },
      queue.types.length > 0 && field('Type', type), field('Priority', priority), field('Subject', subject), field('Message id', messageId)),
    faults.priority.element,
    field('Application properties, as JSON', properties.area, properties.element),
    faults.properties.element,
  ], mayLeave);
  body.area.form?.addEventListener('input', keepDraft);

  type.onchange = showChecks;
  if (queue.types.length > 0) dialog.attempt(loadTypes);

  async function send() {
    /** @type {Record<string, string>} */
    const fields = { body: checked('The body', body.area.value) };
    if (priority.value.trim()) fields.priority = checked('The priority', priority.value);
    if (properties.area.value.trim()) fields.application_properties = checked('The text of the properties', properties.area.value);
    for (const { name, value } of [type, subject, messageId]) {
      if (value) fields[name] = JSON.stringify(value);
    }
    const why = await api.send(queue.name, fields);
    messageDrafts.delete(queue.name);
    dialog.close();
    toast(why ? unstored[why] : 'The message was accepted.');
    done();
  }

  dialog.offer({
    label: 'Send',
    async run() {
      blame();
      try {
        await send();
      } catch (error) {
        if (!(error instanceof Failure && error.code === 'invalid')) throw error;
        dialog.reveal();
        blame(fieldAtFault(error), error);
      }
    },
  });
}

/**
 * Neither the checks here nor the broker's name the field but in their first words.
 * @param {Failure} refusal
 */
function fieldAtFault({ message }) {
  if (/^(The priority|"priority"|give priority|jpmq_priority)/.test(message)) return 'priority';
  if (/^(The text of the properties|"application_properties"|the application property)/.test(message)) return 'properties';
  return 'body';
}

/**
 * Returns text if it is one JSON value, and so cannot spill into the rest of the request.
 * @param {string} what
 * @param {string} text
 */
function checked(what, text) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Failure('invalid', `${what} is not JSON: ${/** @type {Error} */ (error).message}`);
  }
  return text.trim();
}

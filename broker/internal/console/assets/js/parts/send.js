// Sends one JSON message.

import * as api from '../broker/api.js';
import { Failure } from '../broker/http.js';
import { withSubtypes } from '../broker/subtypes.js';
import { button, field, input, options, select } from '../ui/controls.js';
import { openDialog } from '../ui/dialog.js';
import { fill, h } from '../ui/dom.js';
import { editor } from '../ui/editor.js';
import { toast } from '../ui/feedback.js';
import { checkList } from './checks.js';
import { outline } from './outline.js';

/** @import { Queue, Type } from '../broker/schema.js' */

/** @type {(names: string[]) => [string, string][]} */
const choices = (names) => names.map((name) => [name, name]);

/**
 * @param {Queue} queue
 * @param {() => void} done
 */
export function sendDialog(queue, done) {
  const submit = () => body.area.form?.requestSubmit();
  const body = editor({ name: 'body', multiline: true, placeholder: '{"id": 1}', submit });
  const properties = editor({ name: 'properties', placeholder: '{"region": "north"}', submit });
  const type = select({ name: 'type' }, choices(queue.types), queue.default_type);
  const priority = input({ name: 'priority', placeholder: 'Left to the queue' });
  const subject = input({ name: 'subject' });
  const messageId = input({ name: 'message_id' });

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
    body.set(JSON.stringify(outline(found), null, 2));
    body.area.focus();
  }

  const dialog = openDialog(`Send to ${queue.name}`, [
    field('Body, as JSON', body.area, body.element),
    checks,
    queue.types.length > 0 && button('Fill in an outline of the type', () => dialog.attempt(fillIn), { class: 'plain' }),
    h('div', { class: 'field-grid' },
      queue.types.length > 0 && field('Type', type), field('Priority', priority), field('Subject', subject), field('Message id', messageId)),
    field('Application properties, as JSON', properties.area, properties.element),
  ]);

  type.onchange = showChecks;
  if (queue.types.length > 0) dialog.attempt(loadTypes);

  dialog.offer({
    label: 'Send',
    async run() {
      /** @type {Record<string, string>} */
      const fields = { body: checked('The body', body.area.value) };
      if (priority.value.trim()) fields.priority = checked('The priority', priority.value);
      if (properties.area.value.trim()) fields.application_properties = checked('The text of the properties', properties.area.value);
      for (const { name, value } of [type, subject, messageId]) {
        if (value) fields[name] = JSON.stringify(value);
      }
      await api.send(queue.name, fields);
      dialog.close();
      toast('The message was accepted.');
      done();
    },
  });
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

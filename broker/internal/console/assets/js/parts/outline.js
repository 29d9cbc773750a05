// Makes a body with every field of a type, for a person to fill in.

/** @import { Field, Type } from '../broker/schema.js' */

/** @type {Record<string, number>} */
const perSecond = { SECONDS: 1, MILLISECONDS: 1e3, MICROSECONDS: 1e6 };

/** @param {Field} field */
function blank({ kind, values, unit }) {
  if (values) return values[0];
  if (unit) return Math.floor(Date.now() / 1000) * perSecond[unit];
  /** @type {Record<string, unknown>} */
  const blanks = { INTEGER: 0, REAL: 0, DECIMAL: '0.00', BOOLEAN: false, DATE: new Date().toISOString().slice(0, 10), ANY: {} };
  return blanks[kind] ?? '';
}

/**
 * A node is filled in once, and again only where a body must have it. That ends cycles.
 * @param {Type} type
 */
export function outline(type) {
  const byName = new Map(type.nodes.map((node) => [node.name, node]));
  const filled = new Set();
  let repeatsLeft = 200; // required nodes can multiply at each level

  /** @type {(name: string) => object} */
  function node(name) {
    filled.add(name);
    return Object.fromEntries((byName.get(name)?.fields ?? []).map((field) => [field.name, value(field)]));
  }

  /** @type {(field: Field, target: string) => object | null} */
  function reference({ layers, min = 0, max }, target) {
    const wanted = filled.has(target) ? (layers ? 0 : min) : Math.max(min, 1);
    const nodes = [];
    while (nodes.length < wanted && (repeatsLeft > 0 || !filled.has(target))) {
      if (filled.has(target)) repeatsLeft--;
      nodes.push(node(target));
    }
    if (nodes.length === 0) return null;
    return max === 1 ? nodes[0] : nodes;
  }

  /** @param {Field} field */
  function value(field) {
    let inner = field.target === undefined ? blank(field) : reference(field, field.target);
    for (const { kind } of (field.layers ?? []).toReversed()) {
      const items = inner === null ? [] : [inner];
      inner = kind === 'LIST' ? items : Object.fromEntries(items.map((item) => ['key', item]));
    }
    return inner;
  }

  return node(type.root);
}

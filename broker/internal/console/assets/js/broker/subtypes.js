// Which message types extend which.

/** @import { Type } from './schema.js' */

/**
 * A type's name, and then those of its ancestors.
 * @param {Map<string, Type>} byName
 * @param {string} name
 * @returns {string[]}
 */
export function lineage(byName, name) {
  const parent = byName.get(name)?.extends;
  return parent === undefined ? [name] : [name, ...lineage(byName, parent)];
}

/** @param {Type[]} types */
export const indexTypes = (types) => new Map(types.map((type) => [type.name, type]));

/**
 * The accepted types, and then their subtypes, which a queue takes too.
 * @param {string[]} accepted
 * @param {Type[]} types
 */
export function withSubtypes(accepted, types) {
  const [byName, taken] = [indexTypes(types), new Set(accepted)];
  const family = types.map(({ name }) => name).filter((name) => lineage(byName, name).some((ancestor) => taken.has(ancestor)));
  return [...new Set([...accepted, ...family])];
}

// Draws a message type: a box for each node, and an arrow with its bounds for each reference.

import { headHeight, layOut, rowHeight } from './diagram-layout.js';
import { h, svg } from './dom.js';
import { plain } from './text.js';

/** @import { Field, Type, TypeNode } from '../broker/schema.js' */
/** @import { Box, Edge } from './diagram-layout.js' */

const padding = 12;
const longestName = 32;
const longestKind = 48;

/**
 * @param {string} text
 * @param {number} longest
 */
function shorten(text, longest = longestName) {
  const characters = [...plain(text)];
  return characters.length > longest ? `${characters.slice(0, longest - 1).join('')}…` : characters.join('');
}

/**
 * A list or map may hold any number of nodes, whatever the bounds of one item.
 * @param {Field} field
 */
const boundsOf = (field) => (field.layers ? '0..*' : `${field.min ?? 0}..${field.max ?? '*'}`);

/** @param {Field} field */
function kindOf(field) {
  if (field.target === undefined) return shorten(field.declaration, longestKind);
  if (!field.layers) return shorten(field.target);
  return shorten(field.declaration.replace('REFERENCE TO ', ''), longestKind);
}

/** @type {(node: TypeNode, isRoot: boolean) => string} */
const marksOf = (node, isRoot) => [node.open && 'OPEN', isRoot && 'ROOT'].filter(Boolean).join(' ');

/** @param {Record<string, boolean>} wanted */
const classes = (wanted) => Object.keys(wanted).filter((name) => wanted[name]).join(' ');

/** @param {Type} type */
export function diagram(type) {
  const ruler = /** @type {CanvasRenderingContext2D} */ (h('canvas').getContext('2d'));
  ruler.font = `13px ${getComputedStyle(document.documentElement).getPropertyValue('--mono')}`;
  /** @param {TypeNode} node */
  const widthOf = (node) =>
    [`${shorten(node.name)}   ${marksOf(node, true)}`, ...node.fields.map((field) => `${shorten(field.name)}   ${kindOf(field)}`)]
      .reduce((most, text) => Math.max(most, Math.ceil(ruler.measureText(text).width) + 2 * padding), 150);

  const { boxes, edges, width, height } = layOut(type.nodes, widthOf);
  return h('div', { class: 'diagram', tabindex: 0, role: 'group', 'aria-label': `Diagram of ${plain(type.name)}` },
    svg('svg', { width, height }, edges.map(arrow), boxes.map((box) => drawNode(box, box.node.name === type.root))));
}

/**
 * @param {Box} box
 * @param {boolean} isRoot
 */
function drawNode({ node, x, y, width, height }, isRoot) {
  /** @type {(middle: number, name: string, kind: string, style: string, title: string) => SVGElement} */
  const row = (middle, name, kind, style, title) =>
    svg('g', { class: style },
      svg('title', {}, title),
      svg('text', { x: padding, y: middle }, shorten(name)),
      svg('text', { x: width - padding, y: middle, class: 'kind' }, kind));
  return svg('g', { class: classes({ node: true, root: isRoot, open: node.open }), transform: `translate(${x} ${y})` },
    svg('rect', { width, height, rx: 8 }),
    svg('path', { class: 'band', d: `M.5 ${headHeight}V8a7.5 7.5 0 0 1 7.5-7.5H${width - 8}a7.5 7.5 0 0 1 7.5 7.5V${headHeight}Z` }),
    row(headHeight / 2, node.name, marksOf(node, isRoot), 'head', node.name),
    node.fields.map((field, i) => {
      const style = classes({ scalar: field.target === undefined, reference: field.target !== undefined, inherited: field.inherited });
      return row(headHeight + 4 + (i + 0.5) * rowHeight, field.name, kindOf(field), style, `${field.name}: ${field.declaration}`);
    }));
}

/** @param {Edge} edge */
function arrow({ from, field, points }) {
  const [[x0, y0], [beforeX], [x1, y1]] = [points[0], ...points.slice(-2)];
  const back = 8 * Math.sign(beforeX - x1);
  return svg('g', { class: 'edge' },
    svg('title', {}, `${from.node.name}.${field.name}: ${field.declaration}`),
    svg('path', { class: 'route', d: rounded(points) }),
    svg('path', { class: 'tip', d: `M${x1} ${y1}l${back} -4v8Z` }),
    svg('text', { x: x0 + 7, y: y0 - 8 }, boundsOf(field)));
}

/**
 * A path through points that are level or plumb with their neighbours, with its corners rounded.
 * @param {[number, number][]} points
 */
function rounded(points) {
  /** @type {(corner: number[], other: number[]) => number[]} */
  const towards = (corner, other) => corner.map((v, i) => v + Math.max(-8, Math.min(8, (other[i] - v) / 2)));
  const corners = points.slice(1, -1).map((corner, i) => `L${towards(corner, points[i])}Q${corner} ${towards(corner, points[i + 2])}`);
  return `M${points[0]}${corners.join('')}L${points.at(-1)}`;
}

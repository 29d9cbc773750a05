// What feeds a queue, what a topic feeds, and where options come from.

import { href } from '../routes.js';
import { card, cardHead, commas, link } from '../ui/controls.js';
import { h } from '../ui/dom.js';
import { count } from '../ui/format.js';
import { code } from '../ui/syntax.js';
import { table } from '../ui/table.js';

/** @import { Child } from '../ui/dom.js' */
/** @import { Feed, Option, Queue } from '../broker/schema.js' */

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {Feed} feed */
const sourceOf = ({ topic, pattern }) => (pattern ? code(quoted(topic)) : link(href('queues', topic), topic));

/** @type {<T>(items: T[], show: (item: T) => Child) => Child} */
function some(items, show) {
  const most = 8;
  return [commas(items.slice(0, most).map(show)), items.length > most && ` and ${count(items.length - most)} more`];
}

/** @type {(queue: Queue) => Child} */
export function aboutFeeds({ fed_by = [], feeds = [] }) {
  const sources = [...new Map(fed_by.map((feed) => [feed.topic, feed])).values()];
  return [
    sources.length > 0 && ['Fed by ', some(sources, sourceOf), '. '],
    feeds.length > 0 && ['Feeds ', some(feeds, (name) => link(href('queues', name), name)), '. '],
  ];
}

/** @type {(title: string, rows: unknown[], list: HTMLElement) => Child} */
const section = (title, rows, list) => rows.length > 0 && card(cardHead(title), list);

/** @type {(queue: Queue) => Child} */
export function feedsAndOptions({ fed_by = [], options = [] }) {
  const feedList = table({
    label: 'Fed by',
    key: (/** @type {Feed} */ feed) => JSON.stringify(feed),
    columns: [
      { title: 'Topic', cell: sourceOf },
      { title: 'Where', style: 'wide', cell: ({ where }) => (where ? code(where) : 'every message') },
    ],
  });
  const optionList = table({
    label: 'Options',
    key: (/** @type {Option} */ option) => option.name,
    columns: [
      { title: 'Option', cell: ({ name }) => name },
      { title: 'Value', cell: ({ value }) => code(value) },
      { title: 'From', style: 'wide', cell: originOf },
    ],
  });
  feedList.show(fed_by, '');
  optionList.show(options, '');
  return [section('Fed by', fed_by, feedList.element), section('Options', options, optionList.element)];
}

/** @type {(option: Option) => Child} */
const originOf = ({ defaults, unused }) => [
  defaults ? link(href('definitions', defaults, { kind: 'defaults' }), `DEFAULTS ${quoted(defaults)}`) : 'its own SET',
  unused && h('span', {}, `. No effect here, since it ${unused}`),
];

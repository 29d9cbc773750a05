// Colours definitions and expressions. It only guesses at words: the broker is what parses them.

import { h } from './dom.js';
import { visible } from './text.js';

const keywords = `DEFINE MESSAGETYPE NODE ROOT END QUEUE TOPIC VIEW ACCEPT PRIORITY SET FROM TYPE SP OF OPTIONAL LIST
  REFERENCE TO INTEGER REAL STRING BOOLEAN BINARY IDENT DATE AND OR NOT NULL TRUE FALSE CASE WHEN THEN ELSE EXISTS FOR
  ALL SELECT WHERE IN IS LIKE ESCAPE BETWEEN ASC DESC OPEN EXTENDS CHECK MAP DECIMAL ENUM ANY SECONDS MILLISECONDS MICROSECONDS AS
  DEFAULTS MATCHES`;
// Keywords may be in any case, but "date" is far more often a field, so only capitals are coloured.
const styles = {
  comment: /(?<![^\s;])--.*/,
  string: /'[^'\n]*'?/,
  name: /"[^"\n]*"?/,
  parameter: /\$[\p{L}_][\p{L}\p{Nd}\p{M}_]*/u,
  keyword: new RegExp(`\\b(?:${keywords.split(/\s+/).join('|')})\\b|\\b[A-Z]+(?=\\()`),
  number: /\b\d+(?:\.\d+)?\b/,
};
const tokens = new RegExp(Object.values(styles).map(({ source }) => `(${source})`).join('|'), 'gu');

/**
 * Cuts a text into pieces that each have one style, or none.
 * @param {string} text
 * @returns {Generator<{text: string, style?: string}>}
 */
export function* pieces(text) {
  let done = 0;
  for (const match of text.matchAll(tokens)) {
    if (match.index > done) yield { text: text.slice(done, match.index) };
    yield { text: match[0], style: Object.keys(styles)[match.indexOf(match[0], 1) - 1] };
    done = match.index + match[0].length;
  }
  if (done < text.length) yield { text: text.slice(done) };
}

/**
 * Lists each $name of some expressions once, in order of first use.
 * @param {(string | undefined)[]} texts
 */
export function parameterNames(...texts) {
  const all = texts.flatMap((text) => [...pieces(text ?? '')]);
  return [...new Set(all.filter(({ style }) => style === 'parameter').map(({ text }) => text))];
}

/** @param {string} source */
export function code(source) {
  return h('code', {}, Array.from(pieces(source.replaceAll('\r\n', '\n')), ({ text, style }) =>
    h('span', { class: style }, visible(text, { lines: true }))));
}

/** @param {string} source */
export const listing = (source) => h('pre', { class: 'listing' }, code(source));

// What the user has typed and neither applied nor sent. It outlives a visit to another page.

/** @type {Map<string, {text: string, base?: import('../broker/schema.js').Definition}>} Definition texts by address, each with the version that was edited. */
export const definitionDrafts = new Map();

/** @type {Map<string, Record<string, string>>} The fields of a message, by its queue. */
export const messageDrafts = new Map();

export const countDrafts = () => definitionDrafts.size + messageDrafts.size;

export function forgetDrafts() {
  definitionDrafts.clear();
  messageDrafts.clear();
}

addEventListener('beforeunload', (event) => {
  if (countDrafts() > 0) event.preventDefault();
});

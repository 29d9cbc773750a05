// The latest refused sends to any queue.

import { rejectionList } from '../parts/rejection-list.js';
import { pageHead } from '../ui/controls.js';

/** @type {import('../routes.js').Page} */
export const rejectionsPage = (_route, signal) => [
  pageHead('Rejections', 'The latest sends that the broker refused, and why. None of these messages was queued. A busy queue has more on its own page.'),
  rejectionList(signal),
];

// The shapes that the API's openapi.yaml describes. Only the type checker reads this file.

/**
 * @typedef {object} Position
 * @property {string} source
 * @property {number} line
 * @property {number} column In code points.
 * @property {string} message
 */

/**
 * @template T
 * @typedef {Record<'send' | 'receive' | 'define', T>} Rights
 */

/** @typedef {{name: string, address: string, role: 'leader' | 'standby' | 'learner', reachable: boolean, lag: number | null}} Member */
/** @typedef {{leader: string | null, nodes: Member[], term: number, problem?: string}} Cluster */

/**
 * @typedef {object} Overview
 * @property {string} version
 * @property {string} started
 * @property {boolean} clustered
 * @property {string} user
 * @property {number} connections
 * @property {number} store_bytes
 * @property {boolean} store_full
 * @property {number} views
 * @property {number} view_bytes
 * @property {Rights<'all' | 'some' | 'none'>} rights
 */

/** @typedef {{connections?: number, links?: number, views?: number}} UserLimits */
/** @typedef {{name: string, has_password: boolean, rights: Partial<Rights<string[]>>, limits: UserLimits, etag: string}} User */
/** @typedef {{password?: string, no_password?: boolean, rights: Rights<string[]>, limits: UserLimits}} UserChange */

/** @typedef {{kind: 'type' | 'defaults' | 'queue' | 'topic' | 'view', name: string, text: string, etag: string, may_define: boolean}} Definition */
/** @typedef {{kind: Definition['kind'], name: string, replaces?: string, diff?: string, etag?: string}} Change */
/** @typedef {{defined: string[], changes: Change[], warnings?: string[]}} Report */
/** @typedef {{name: string, text: string, extends?: string, root: string, nodes: TypeNode[], checks: Check[], may_define: boolean}} Type */
/** @typedef {{text: string, inherited: boolean}} Check */
/** @typedef {{name: string, open: boolean, fields: Field[]}} TypeNode */
/** @typedef {{kind: 'LIST' | 'MAP', optional_items: boolean}} Layer */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} declaration
 * @property {string} kind
 * @property {boolean} optional
 * @property {boolean} list
 * @property {boolean} inherited
 * @property {Layer[]} [layers]
 * @property {string[]} [values]
 * @property {string} [unit]
 * @property {string} [target]
 * @property {number} [min]
 * @property {number} [max]
 */

/** @typedef {Record<'enqueued' | 'delivered' | 'acknowledged' | 'rejected' | 'dead_lettered' | 'expired', number>} Events */

/**
 * @typedef {object} Counts
 * @property {number} messages
 * @property {number} waiting
 * @property {number} unsettled
 * @property {number} scheduled
 * @property {number} damaged
 * @property {number} dead_letters
 * @property {number} bytes
 * @property {number} oldest_age_seconds
 * @property {number} consumers
 * @property {number} producers
 * @property {Events} totals
 * @property {Events} rates
 */

/**
 * @typedef {Counts & {
 *   name: string, kind: 'queue' | 'topic' | 'view', durable: boolean, temporary: boolean, types: string[],
 *   default_type?: string, definition?: string, from?: string, dead_letter?: string, dead_letter_of?: string[], subscriptions?: Subscription[],
 *   counts_hidden?: boolean, rights: Rights<boolean>, sp?: string, of?: string,
 *   options?: Option[], fed_by?: Feed[], feeds?: string[],
 * }} Queue
 */

/** @typedef {{name: string, value: string, defaults?: string, unused?: string}} Option */
/** @typedef {{topic: string, pattern: boolean, where?: string}} Feed */

/**
 * @typedef {Counts & {
 *   id: string, name: string, container?: string, durable: boolean, shared: boolean, sp?: string, selector?: string,
 * }} Subscription
 */

/**
 * @typedef {object} Content
 * @property {string} [omitted]
 * @property {import('./json.js').Members} exact The same object again, from which the body and properties are shown.
 */

/**
 * @typedef {Content & {
 *   id: string, state: string, priority: number | null, type?: string, enqueued: string, size: number,
 *   delivery_count: number, expires?: string, due?: string, dead?: {reason: string, from: string, subscription?: string, time?: string},
 *   holder?: Client & {since: string, connection: number, consumer: string, transaction?: string},
 * }} Message
 */

/** @typedef {{messages: Message[], matched: number, next?: string}} Page */
/** @typedef {Record<string, string>} Params Literals, by $name. */

/** @typedef {{type?: string, sp?: string, of?: string, params?: Params, dead_reason?: string, dead_from?: string, ids?: string[], limit?: number, dry_run?: boolean, plan?: string}} Selection */
/**
 * @typedef {{
 *   matched: number, done: number, skipped: number, refused: number, refusals: {id: string, reason: string}[],
 *   replaced: number, cancelled?: number, plan?: string,
 * }} Tally
 */
/** @typedef {{total: number, done: number, skipped: number, refused: number}} Progress */
/** @typedef {{changed: number, unchanged: number, skipped: number}} Reranked */
/** @typedef {{kind: string, name: string, messages: number, links: number, plan?: string}} Dropped */

/** @typedef {{remote: string, container: string, user: string}} Client */
/** @typedef {{queue: string, view?: string, subscription?: string}} Place */
/** @typedef {{holding: number, held: {id: string, since: string}[]}} Holdings */
/** @typedef {Client & {id: string, name?: string, connection: number, may_close: boolean, since: string, queues: (Place & Holdings & {sends: number})[]}} Transaction */

/**
 * @typedef {object} Connection
 * @property {number} id
 * @property {string} remote
 * @property {string} container
 * @property {string} user
 * @property {string} opened
 * @property {number} consumers
 * @property {number} producers
 * @property {boolean} may_close
 */

/**
 * @typedef {object} Consumer
 * @property {string} id
 * @property {string} queue
 * @property {string} [view]
 * @property {string} [subscription]
 * @property {number} connection
 * @property {string} remote
 * @property {string} container
 * @property {string} user
 * @property {string} [type]
 * @property {string} [sp]
 * @property {string} [selector]
 * @property {string} [of]
 * @property {Params} [params]
 * @property {boolean} browsing
 * @property {boolean} [stands_by]
 * @property {boolean} may_close
 * @property {number} holding
 * @property {Holdings['held']} held
 * @property {number} credit
 * @property {number} unsettled
 */

/** @typedef {Content & {time: string, queue: string, reason: string, remote: string, container: string, user: string, size: number}} Rejection */

export {};

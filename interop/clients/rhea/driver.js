// Drives rhea for the interop suite. protocol_test.go describes the requests.
'use strict';

const fs = require('node:fs');
const readline = require('node:readline');
const rhea = require('rhea');
const WebSocket = require('ws');
const { toRhea, fromRhea } = require('./values.js');

/** @typedef {Record<string, any>} Json */

/** @type {any[]} The objects that requests act on, by handle. */
const handles = [];

/** @param {object} object */
const keep = (object) => ({ handle: handles.push(object) - 1 });

/** @param {any} error an AMQP error or a JavaScript one */
const reason = (error) => (error.description ? `${error.condition}: ${error.description}` : error.message ?? 'failed');

/** @type {(object: Json | undefined, f: (value: any) => any) => Json | undefined} */
const mapValues = (object, f) => object && Object.fromEntries(Object.entries(object).map(([k, v]) => [k, f(v)]));

const PROGRESS = [
  'connection_open', 'connection_close', 'sender_open', 'sender_close', 'receiver_open', 'receiver_close',
  'sendable', 'settled',
];
const FAILURES = ['connection_error', 'protocol_error', 'error', 'disconnected'];

class Connection {
  /** @param {Json} request */
  constructor(request) {
    const { scheme, host, port } = request;
    const tls = Object.fromEntries(
      ['ca', 'cert', 'key'].filter((name) => request[name]).map((name) => [name, fs.readFileSync(request[name])]));
    /** @type {any} */
    const options = { host, port, reconnect: false, tcp_no_delay: true };
    if (scheme === 'amqps') Object.assign(options, tls, { transport: 'tls' });
    if (scheme.startsWith('ws')) {
      const dial = rhea.websocket_connect(/** @type {any} */ (WebSocket));
      options.connection_details = dial(`${scheme}://${host}:${port}`, ['amqp'], tls);
    }
    if (request.mechanism === 'PLAIN') Object.assign(options, { username: request.user, password: request.password });
    if (request.mechanism === 'XOAUTH2') Object.assign(options, { username: request.user, token: request.password });
    if (request.mechanism === 'EXTERNAL') {
      options.sasl_mechanisms = rhea.sasl.client_mechanisms();
      options.sasl_mechanisms.enable_external();
    }

    this.prefetch = request.prefetch ?? 0;
    /** @type {{sends: number, deliveries: rhea.Delivery[]} | undefined} */
    this.transaction = undefined;
    /** @type {Sender | undefined} */
    this.control = undefined;
    /** @type {unknown} */
    this.failure = undefined;
    this.wake = () => {};
    this.amqp = rhea.create_container().connect(options);
    for (const event of PROGRESS) this.amqp.on(event, () => this.wake());
    for (const event of FAILURES) {
      this.amqp.on(event, (context) => {
        this.failure ??= context.error ?? this.amqp.error ?? new Error(event);
        this.wake();
      });
    }
  }

  /**
   * Waits until done gives true, or the connection or link fails.
   * @param {() => unknown} done
   * @param {rhea.link} [link]
   */
  async until(done, link) {
    while (!done()) {
      const failure = this.failure ?? link?.error;
      if (failure) throw failure;
      await new Promise((resolve) => { this.wake = () => resolve(undefined); });
    }
  }

  async close() {
    this.amqp.close();
    await this.until(() => !this.amqp.is_remote_open());
  }

  /** @param {Json} request */
  async openSender({ address, properties, topic }) {
    const link = this.amqp.open_sender({ target: { address, capabilities: topic ? ['topic'] : undefined }, properties });
    await this.until(() => link.sendable(), link);
    return new Sender(this, link);
  }

  /** @param {Json} request */
  async sender(request) {
    return keep(await this.openSender(request));
  }

  /** @param {Json} request */
  async receiver({ address, properties, topic, temporary, browse, selector }) {
    /** @type {rhea.Source} */
    const source = {
      address,
      dynamic: temporary,
      capabilities: topic ? ['topic'] : undefined,
      distribution_mode: browse ? 'copy' : undefined,
      filter: selector && rhea.filter.selector(selector),
    };
    const link = this.amqp.open_receiver({ source, properties, credit_window: this.prefetch, autoaccept: false });
    const receiver = new Receiver(this, link);
    await this.until(() => link.source?.address, link);
    return { ...keep(receiver), address: link.source.address };
  }

  async begin() {
    await this.command('begin');
    this.transaction = { sends: 0, deliveries: [] };
  }

  commit() {
    return this.end('commit');
  }

  rollback() {
    return this.end('rollback');
  }

  /** @param {'commit' | 'rollback'} subject */
  async end(subject) {
    if (!this.transaction) throw new Error('no transaction is open');
    const { sends, deliveries } = this.transaction;
    this.transaction = undefined;
    let consumed = false;
    try {
      await this.command(subject, { jpmq_sends: sends }, deliveries.map((delivery) => delivery.tag));
      consumed = subject === 'commit';
    } finally {
      for (const delivery of deliveries) {
        if (consumed) delivery.accept();
        else delivery.release();
      }
    }
  }

  /**
   * Sends a control message to $txn.
   * @param {string} subject
   * @param {Json} [properties]
   * @param {unknown} [body]
   */
  async command(subject, properties, body) {
    this.control ??= await this.openSender({ address: '$txn' });
    await this.control.transfer({ subject, application_properties: { jpmq_txn: 'work', ...properties }, body });
  }
}

/** The names of a message's plain fields in requests and in rhea. */
const FIELDS = {
  to: 'to', subject: 'subject', replyTo: 'reply_to', correlationId: 'correlation_id', groupId: 'group_id',
  priority: 'priority', deliveryCount: 'delivery_count',
};

class Sender {
  /**
   * @param {Connection} connection
   * @param {rhea.Sender} link
   */
  constructor(connection, link) {
    this.connection = connection;
    this.link = link;
  }

  /** @param {Json} request */
  send({ message }) {
    const { transaction } = this.connection;
    if (transaction) transaction.sends++;
    return this.transfer({
      ...Object.fromEntries(Object.entries(FIELDS).map(([field, name]) => [name, message[field]])),
      durable: true,
      delivery_annotations: transaction && { 'x-opt-jpmq-txn': 'work' },
      message_annotations: mapValues(message.annotations, toRhea),
      application_properties: mapValues(message.properties, toRhea),
      body: toRhea(message.body),
    });
  }

  /** @param {rhea.Message} message */
  async transfer(message) {
    await this.connection.until(() => this.link.sendable(), this.link);
    const delivery = this.link.send(message);
    await this.connection.until(() => delivery.remote_settled, this.link);
    /** @type {any} */
    const state = delivery.remote_state;
    if (!rhea.message.is_accepted(state.described())) throw state.error ?? new Error('not accepted');
  }
}

class Receiver {
  /**
   * @param {Connection} connection
   * @param {rhea.Receiver} link
   */
  constructor(connection, link) {
    this.connection = connection;
    this.link = link;
    /** @type {any[]} */
    this.arrived = [];
    this.drained = false;
    link.on('message', (context) => {
      this.arrived.push(context);
      connection.wake();
    });
    link.on('receiver_drained', () => {
      this.drained = true;
      connection.wake();
    });
  }

  async receive() {
    if (!this.connection.prefetch) this.link.add_credit(1);
    await this.connection.until(() => this.arrived.length, this.link);
    const { delivery, message } = this.arrived.shift();
    return {
      ...keep(new Held(this.connection, delivery)),
      message: {
        ...mapValues(FIELDS, (name) => message[name]),
        annotations: mapValues(message.message_annotations, fromRhea),
        properties: mapValues(message.application_properties, fromRhea),
        body: fromRhea(message.body),
      },
    };
  }

  async drain() {
    this.drained = false;
    this.link.add_credit(1);
    this.link.drain_credit();
    await this.connection.until(() => this.drained || this.arrived.length, this.link);
    this.link.drain = false;
    return { empty: !this.arrived.length };
  }

  async detach() {
    this.link.close();
    await this.connection.until(() => !this.link.is_remote_open());
  }
}

/** A delivery that waits for its outcome. */
class Held {
  /**
   * @param {Connection} connection
   * @param {rhea.Delivery} delivery
   */
  constructor(connection, delivery) {
    this.connection = connection;
    this.delivery = delivery;
  }

  /** @param {Json} request */
  async settle({ outcome }) {
    if (this.connection.transaction) this.connection.transaction.deliveries.push(this.delivery);
    else if (outcome === 'accepted') this.delivery.accept();
    else if (outcome === 'released') this.delivery.release();
    else if (outcome === 'rejected') this.delivery.reject();
    else this.delivery.modified({ delivery_failed: true, undeliverable_here: outcome === 'undeliverable' });
  }
}

/** @param {Json} request */
async function serve(request) {
  if (request.op !== 'connect') return handles[request.on][request.op](request);
  const connection = new Connection(request);
  await connection.until(() => connection.amqp.is_open());
  return keep(connection);
}

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const reply = await serve(JSON.parse(line)).catch((error) => ({ error: reason(error) }));
    // rhea writes on a later tick, and may merge or reorder what gathers until then.
    await new Promise(setImmediate);
    console.log(JSON.stringify(reply ?? {}));
  }
  process.exit();
}

main();

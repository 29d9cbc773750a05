// Moves messages from one queue to another, through any failover. The arguments are FROM, TO and the nodes' URLs.
const rhea = require('rhea');

const [from, to, ...urls] = process.argv.slice(2);
const nodes = urls.map((text) => new URL(text)).map((url) => ({ host: url.hostname, port: Number(url.port) }));
let turn = 0;
const connection = rhea.connect({
  ...nodes[0],
  connection_details: () => nodes[turn++ % nodes.length],
  idle_time_out: 5000,
});
const receiver = connection.open_receiver({ source: from, autoaccept: false });
const sender = connection.open_sender(to);

/** What was taken, by the delivery that sends it on. */
const taken = new Map();
receiver.on('message', (/** @type {rhea.EventContext} */ { message, delivery }) => {
  if (message) taken.set(sender.send(message), { message, delivery });
});
sender.on('accepted', (/** @type {rhea.EventContext} */ sent) => {
  const { message, delivery } = taken.get(sent.delivery);
  taken.delete(sent.delivery);
  delivery.accept();
  console.log('moved', message.body);
});
// These come again, and dedup_by on the target drops any repeat.
connection.on('disconnected', () => taken.clear());

// Moves messages from one queue to another, through any failover. The arguments are FROM, TO and the nodes' URLs.
const rhea = require('rhea');

const [from, to, ...urls] = process.argv.slice(2);
let turn = 0;
function nextNode() {
  const url = new URL(urls[turn++ % urls.length]);
  return { host: url.hostname, port: Number(url.port) };
}
const options = /** @type {rhea.ConnectionOptions} */ ({ connection_details: nextNode, idle_time_out: 5000 });
const connection = rhea.connect(options);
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

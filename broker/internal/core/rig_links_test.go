package core_test

import (
	"fmt"
	"math"
	"slices"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/oql"
)

// jobType is the message type of most tests.
const jobType = `DEFINE MESSAGETYPE Job;
  NODE job; n: INTEGER; key: OPTIONAL STRING; parts: OPTIONAL LIST OF INTEGER; END;
  ROOT job;
END;
`

// jobQueue defines Job, and the queue q in which a higher n comes first.
func jobQueue(options string) string {
	return jobType + "DEFINE QUEUE q; ACCEPT Job PRIORITY n; " + options + " END;\n"
}

// A draft is a message being composed. Tests know it by its message-id.
type draft struct{ message.Builder }

func text(id int, body string) *draft {
	d := &draft{message.Builder{Data: []byte(body)}}
	d.Properties[message.MessageID] = uint64(id)
	return d
}

func job(n int) *draft { return text(n, fmt.Sprintf(`{"n":%d}`, n)) }

func keyed(n int, key string) *draft { return text(n, fmt.Sprintf(`{"n":%d,"key":%q}`, n, key)) }

func pair(key, value any) codec.Map { return codec.Map{{Key: key, Value: value}} }

func (d *draft) property(name string, value any) *draft {
	d.AppProperties = append(d.AppProperties, pair(name, value)...)
	return d
}

func (d *draft) annotation(name codec.Symbol, value any) *draft {
	d.Annotations = append(d.Annotations, pair(name, value)...)
	return d
}

func (d *draft) field(f message.Field, value any) *draft {
	d.Properties[f] = value
	return d
}

func (d *draft) header(h message.Header) *draft {
	d.Header = &h
	return d
}

func (r *rig) encode(d *draft) []byte {
	r.t.Helper()
	raw, err := d.Append(nil)
	r.must(err)
	return raw
}

// prepare readies messages on a link that closes at once.
func (r *rig) prepare(to core.Address, drafts ...*draft) (sends []*core.Send) {
	r.t.Helper()
	p, err := r.OpenProducer(to, func() {})
	r.must(err)
	defer p.Close()
	var m message.Message
	for _, d := range drafts {
		raw := r.encode(d)
		r.must(m.Parse(raw))
		sends = append(sends, p.Prepare(raw, &m))
	}
	return sends
}

// begin starts something that ends with a callback.
func begin(start func(done func(error))) <-chan error {
	result := make(chan error, 1)
	start(func(err error) { result <- err })
	return result
}

func (r *rig) startPublish(sends []*core.Send) <-chan error {
	return begin(func(done func(error)) { r.Publish(sends, done) })
}

func (r *rig) startCommit(txn *core.Txn, settlements ...core.Settlement) <-chan error {
	return begin(func(done func(error)) { txn.Commit(settlements, done) })
}

func (r *rig) commit(txn *core.Txn, settlements ...core.Settlement) error {
	r.t.Helper()
	return await(r.t, r.startCommit(txn, settlements...), "a commit")
}

// publish returns the first refusal.
func (r *rig) publish(sends []*core.Send) error {
	r.t.Helper()
	err := await(r.t, r.startPublish(sends), "a publish")
	for _, s := range sends {
		if s.Err != nil {
			return s.Err
		}
	}
	return err
}

func (r *rig) trySend(to string, drafts ...*draft) error {
	r.t.Helper()
	return r.publish(r.prepare(core.Address{Name: to}, drafts...))
}

func (r *rig) send(to string, drafts ...*draft) {
	r.t.Helper()
	r.must(r.trySend(to, drafts...))
}

// fill sends the messages 1 to n to q.
func (r *rig) fill(n int, compose func(int) *draft) {
	r.t.Helper()
	var drafts []*draft
	for i := 1; i <= n; i++ {
		if drafts = append(drafts, compose(i)); len(drafts) == 5000 || i == n {
			r.send("q", drafts...)
			drafts = drafts[:0]
		}
	}
}

func (r *rig) stage(txn *core.Txn, to string, d *draft) error {
	r.t.Helper()
	s := r.prepare(core.Address{Name: to}, d)[0]
	txn.Send(s)
	return s.Err
}

// A receiver is a consumer's link.
type receiver struct {
	*core.Consumer
	rig   *rig
	woken chan struct{}
}

// A link is a request that tests compose.
type link struct{ core.Request }

func at(name string) link { return link{core.Request{Address: core.Address{Name: name}}} }

func (req link) typed(name string) link         { req.Type = name; return req }
func (req link) where(sp string) link           { req.SP = sp; return req }
func (req link) by(of string) link              { req.OF = of; return req }
func (req link) selecting(selector string) link { req.Selector = selector; return req }
func (req link) browsing() link                 { req.Copy = true; return req }

func (req link) with(literals map[string]string) link {
	req.Params = new(oql.Params)
	for name, literal := range literals {
		if err := req.Params.SetLiteral(name, literal); err != nil {
			panic(err)
		}
	}
	return req
}

func (req link) durably(name string) link {
	req.Subscription = core.Subscription{Name: name, Durable: true, Shared: true}
	return req
}

func (r *rig) tryAttach(req link) (*receiver, error) {
	k := &receiver{rig: r, woken: make(chan struct{}, 1)}
	req.Wake = func() { signal(k.woken) }
	var err error
	k.Consumer, err = r.Attach(req.Request)
	return k, err
}

func (r *rig) attach(req link) *receiver {
	r.t.Helper()
	k, err := r.tryAttach(req)
	r.must(err)
	return k
}

func (k *receiver) close() {
	k.rig.t.Helper()
	k.rig.must(k.Close(false))
}

// wasWoken reports and forgets a wake-up.
func (k *receiver) wasWoken() bool {
	select {
	case <-k.woken:
		return true
	default:
		return false
	}
}

// ended returns why the core ended the consumer, if it did.
func (k *receiver) ended() error {
	_, _, err := k.Pull(nil, 0, false)
	return err
}

// pull takes what there is, and leaves the rest of the credit standing.
func (k *receiver) pull(credit int) []*core.Delivery {
	k.rig.t.Helper()
	deliveries, _, err := k.Pull(nil, credit, false)
	k.rig.must(err)
	return deliveries
}

// drain takes up to credit deliveries, and leaves none standing.
func (k *receiver) drain(credit int) (deliveries []*core.Delivery) {
	k.rig.t.Helper()
	for {
		var dry bool
		var err error
		deliveries, dry, err = k.Pull(deliveries, credit-len(deliveries), true)
		if k.rig.must(err); dry || len(deliveries) == credit {
			return deliveries
		}
		await(k.rig.t, k.woken, "the answer to a drain")
	}
}

const plenty = math.MaxInt32

// take drains with just enough credit for these messages, in this order.
func (k *receiver) take(ids ...int) []*core.Delivery {
	k.rig.t.Helper()
	return k.rig.expect(k.drain(len(ids)), ids...)
}

// takeAll is take, when there must be no others.
func (k *receiver) takeAll(ids ...int) []*core.Delivery {
	k.rig.t.Helper()
	return k.rig.expect(k.drain(plenty), ids...)
}

func (r *rig) expect(deliveries []*core.Delivery, ids ...int) []*core.Delivery {
	r.t.Helper()
	var got []int
	for _, s := range r.read(deliveries) {
		got = append(got, s.id)
	}
	if !slices.Equal(got, ids) {
		r.t.Fatalf("got the messages %v, want %v", got, ids)
	}
	return deliveries
}

// shows checks all that a browser sees, and returns it.
func (r *rig) shows(req link, ids ...int) []sight {
	r.t.Helper()
	k := r.attach(req.browsing())
	defer k.close()
	return r.read(k.takeAll(ids...))
}

// consume takes and accepts all that a link can get.
func (r *rig) consume(req link, ids ...int) {
	r.t.Helper()
	k := r.attach(req)
	defer k.close()
	r.decide(core.Accepted, k.takeAll(ids...)...)
}

func settlements(v core.Verdict, deliveries ...*core.Delivery) (list []core.Settlement) {
	for _, d := range deliveries {
		list = append(list, core.Settlement{Delivery: d, Outcome: core.Outcome{Verdict: v}})
	}
	return list
}

func (r *rig) decide(v core.Verdict, deliveries ...*core.Delivery) {
	r.Settle(settlements(v, deliveries...), nil)
}

// A sight is what a client can tell about a delivery.
type sight struct {
	id           int
	typ          string
	priority     string // as text, so that NULL equals NULL
	count, ttl   uint32
	first        bool
	lapsed       int64
	reason, from string
	note         string // an annotation that consumers add
}

const noteAnnotation codec.Symbol = "x-opt-note"

func (r *rig) read(deliveries []*core.Delivery) (sights []sight) {
	r.t.Helper()
	err := r.render(deliveries, func(_ *core.Delivery, payload []byte) bool {
		sights = append(sights, r.see(payload))
		return true
	})
	r.must(err)
	return sights
}

func (r *rig) render(deliveries []*core.Delivery, emit func(*core.Delivery, []byte) bool) error {
	return r.Render(func(renderer *core.Renderer) { renderer.Each(deliveries, emit) })
}

func (r *rig) see(payload []byte) sight {
	var m message.Message
	r.must(m.Parse(payload))
	annotation := func(name codec.Symbol) string {
		v, _ := m.Annotation(string(name))
		return string(v.Bytes())
	}
	id, _ := m.Property(message.MessageID).Uint()
	s := sight{
		id: int(id), typ: annotation("x-opt-jpmq-type"), priority: "NULL",
		count: m.Header.DeliveryCount, ttl: m.Header.TTL, first: m.Header.FirstAcquirer,
		reason: annotation("x-opt-jpmq-dead-reason"), from: annotation("x-opt-jpmq-dead-from"), note: annotation(noteAnnotation),
	}
	lapsed, _ := m.Annotation("x-opt-jpmq-absolute-expiry-time")
	s.lapsed = lapsed.Timestamp()
	if v, ok := m.Annotation("x-opt-jpmq-priority"); ok {
		s.priority = fmt.Sprint(v.Float())
	}
	return s
}

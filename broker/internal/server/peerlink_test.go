package server_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
)

// A link is a peer's end of one.
type link struct {
	t       *testing.T
	session *session
	name    string
	handle  uint32

	attached, detached any
	count, limit       uint32 // of deliveries
	drained            any    // the flow that answered a drain
	partial            *delivery
	arrived            []*delivery
	aborted            int
}

// A term changes an attach before it is sent.
type term func(attach codec.Described) codec.Described

func attachWith(f fields) term {
	return func(a codec.Described) codec.Described { return with(a, f) }
}

func terminusWith(position int, f fields) term {
	return func(a codec.Described) codec.Described {
		return with(a, fields{position: with(at(a, position).(codec.Described), f)})
	}
}

func sourceWith(f fields) term    { return terminusWith(attachSource, f) }
func targetWith(f fields) term    { return terminusWith(attachTarget, f) }
func named(name string) term      { return attachWith(fields{attachName: name}) }
func linkProps(pairs ...any) term { return attachWith(fields{attachProperties: symbolMap(pairs...)}) }
func filters(pairs ...any) term   { return sourceWith(fields{sourceFilter: symbolMap(pairs...)}) }

func selector(text string) codec.Described {
	return codec.Described{Descriptor: uint64(0x0000468C00000004), Value: text}
}

var (
	browse       = sourceWith(fields{sourceMode: sym("copy")})
	settledMode  = attachWith(fields{attachSendMode: uint8(1)})
	settleSecond = attachWith(fields{attachReceiveMode: uint8(1)})
	noLocal      = filters("no-local", codec.Described{Descriptor: uint64(0x0000468C00000003), Value: []any{}})
)

// The roles.
const asSender, asReceiver = false, true

// attach asks for a link and waits for nothing.
func (s *session) attach(role bool, address string, terms ...term) *link {
	s.t.Helper()
	handle := uint32(len(s.links))
	a := list(codeAttach, fmt.Sprintf("link-%d-%d", s.channel, handle), handle, role, nil, nil, list(codeSource), list(codeTarget))
	if role == asSender {
		a = with(a, fields{attachCount: uint32(0)})
	}
	if address != "" && role == asSender {
		a = targetWith(fields{terminusAddress: address})(a)
	} else if address != "" {
		a = sourceWith(fields{terminusAddress: address})(a)
	}
	for _, t := range terms {
		a = t(a)
	}
	count := number(at(a, attachCount))
	l := &link{t: s.t, session: s, name: at(a, attachName).(string), handle: handle, count: count, limit: count}
	s.links = append(s.links, l)
	s.say(a)
	return l
}

func (s *session) sender(address string, terms ...term) *link {
	s.t.Helper()
	return s.attach(asSender, address, terms...).granted(attachTarget)
}

func (s *session) receiver(address string, terms ...term) *link {
	s.t.Helper()
	return s.attach(asReceiver, address, terms...).granted(attachSource)
}

func (l *link) until(done func() bool) {
	l.t.Helper()
	l.session.peer.until(func() bool { return done() || l.detached != nil || l.session.ended != nil })
	if !done() {
		l.t.Fatalf("the broker ended the link: detach %v, end %v", l.detached, l.session.ended)
	}
}

func (l *link) granted(terminus int) *link {
	l.t.Helper()
	l.until(func() bool { return at(l.attached, terminus) != nil })
	return l
}

// detachError waits for the broker's detach.
func (l *link) detachError() any {
	l.t.Helper()
	l.until(func() bool { return l.detached != nil })
	return at(l.detached, 2)
}

func (l *link) wantRefused(condition string, texts ...string) {
	l.t.Helper()
	l.until(func() bool { return l.attached != nil })
	want(l.t, "the termini of a refusal", []any{at(l.attached, attachSource), at(l.attached, attachTarget)}, []any{nil, nil})
	wantError(l.t, l.detachError(), condition, texts...)
	l.session.say(list(codeDetach, l.handle, true))
}

// The kinds of detach.
const closing, keeping = true, false

func (l *link) detach(closed bool) {
	l.t.Helper()
	l.session.say(list(codeDetach, l.handle, closed))
	want(l.t, "the error of the broker's detach", l.detachError(), nil)
}

func (l *link) noteFlow(f any) {
	l.limit = number(at(f, flowCount)) + number(at(f, flowCredit))
	if at(f, flowDrain) == true {
		if l.partial != nil {
			l.t.Fatal("the answer to a drain came in the middle of a message")
		}
		l.drained, l.count = f, number(at(f, flowCount))
	}
}

func (l *link) noteTransfer(f any, payload []byte) {
	if l.partial == nil {
		l.partial = &delivery{link: l, id: at(f, transferID).(uint32), tag: at(f, transferTag).([]byte), settled: at(f, transferSettled) == true}
		l.count++
	}
	l.partial.frames++
	l.partial.payload = append(l.partial.payload, payload...)
	if at(f, transferAborted) == true {
		l.aborted, l.partial = l.aborted+1, nil
	} else if at(f, transferMore) != true {
		l.arrived, l.partial = append(l.arrived, l.partial), nil
	}
}

func (l *link) grant(credit int, changes ...fields) {
	l.t.Helper()
	l.session.flow(append([]fields{{flowHandle: l.handle, flowCount: l.count, flowCredit: uint32(credit)}}, changes...)...)
}

// await returns the next n deliveries.
func (l *link) await(n int) (ds []*delivery) {
	l.t.Helper()
	l.until(func() bool { return len(l.arrived) >= n })
	ds, l.arrived = l.arrived[:n:n], l.arrived[n:]
	return ds
}

func (l *link) take(n int) []*delivery {
	l.t.Helper()
	l.grant(n)
	return l.await(n)
}

func (l *link) next() *delivery {
	l.t.Helper()
	return l.take(1)[0]
}

func (l *link) drain(credit int) []*delivery {
	l.t.Helper()
	l.drained = nil
	l.grant(credit, fields{flowDrain: true})
	l.until(func() bool { return l.drained != nil })
	want(l.t, "credit after a drain", at(l.drained, flowCredit), uint32(0))
	return l.await(len(l.arrived))
}

func (l *link) wantNothing() {
	l.t.Helper()
	l.session.catchUp()
	wantNames(l.t, l.arrived, "")
}

func (d *delivery) settle(state any) {
	d.link.session.say(list(codeDisposition, asReceiver, d.id, nil, true, state))
}

func (d *delivery) update(state any) {
	d.link.session.say(list(codeDisposition, asReceiver, d.id, nil, false, state))
}

// settlement waits for the broker to settle the delivery, and returns its state.
func (d *delivery) settlement() any {
	s := d.link.session
	s.t.Helper()
	s.peer.until(func() bool { return at(s.settling[d.id], 3) == true })
	return at(s.settling[d.id], 4)
}

// frame sends one transfer frame, when the window allows.
func (l *link) frame(payload []byte, changes ...fields) {
	l.t.Helper()
	s := l.session
	l.until(func() bool { return s.limit != s.nextOutgoing })
	s.nextOutgoing++
	s.peer.write(s.channel, with(list(codeTransfer, l.handle), changes...), payload)
}

// first uses a credit, and returns the fields that start a delivery.
func (l *link) first() (uint32, fields) {
	l.t.Helper()
	l.until(func() bool { return l.limit != l.count })
	id := l.session.nextDelivery
	l.session.nextDelivery++
	l.count++
	return id, fields{transferID: id, transferTag: binary.BigEndian.AppendUint32(nil, id), transferFormat: uint32(0)}
}

var more, presettled = fields{transferMore: true}, fields{transferSettled: true}

// post sends a message and does not wait for its outcome.
func (l *link) post(m []byte, changes ...fields) uint32 {
	l.t.Helper()
	const most = 120 << 10
	id, first := l.first()
	for changes = append([]fields{first}, changes...); len(m) > most; m = m[most:] {
		l.frame(m[:most], append(changes, more)...)
	}
	l.frame(m, changes...)
	return id
}

func (l *link) outcome(id uint32) any {
	l.t.Helper()
	l.until(func() bool { return l.session.outcomes[id] != nil })
	return at(l.session.outcomes[id], 4)
}

func (l *link) send(m []byte, changes ...fields) any {
	l.t.Helper()
	return l.outcome(l.post(m, changes...))
}

func (l *link) put(messages ...[]byte) {
	l.t.Helper()
	ids := make([]uint32, len(messages))
	l.session.peer.together(func() {
		for i, m := range messages {
			ids[i] = l.post(m)
		}
	})
	for _, id := range ids {
		want(l.t, "outcome", l.outcome(id), accepted)
	}
}

func (s *session) coordinator(terms ...term) *link {
	s.t.Helper()
	target := list(codeCoordinator, sym("amqp:local-transactions"))
	return s.sender("", append(terms, attachWith(fields{attachTarget: target}))...)
}

func (l *link) declare() []byte {
	l.t.Helper()
	return at(l.send(message(value(list(codeDeclare)))), 0).([]byte)
}

func commitOf(id []byte) []byte   { return message(value(list(codeDischarge, id))) }
func rollbackOf(id []byte) []byte { return message(value(list(codeDischarge, id, true))) }
func joining(id []byte) fields    { return fields{transferState: inTxn(id, nil)} }

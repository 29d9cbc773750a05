package amqp

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/jpmq/jpmq/amqp/codec"
)

var accepted = composite("accepted", nil)

func TestDispositionRanges(t *testing.T) {
	for _, c := range []struct {
		first, last uint32
		want        []uint32
	}{
		{4294967294, 1, []uint32{4294967294, 4294967295, 0, 1}},
		{0, maxUint32, []uint32{4294967293, 4294967294, 4294967295, 0, 1, 2}},
		{1, 1 << 31, []uint32{1, 2}},
		{3, 4294967293, []uint32{4294967293}},
		{100, 200, nil},
	} {
		s := begun(t, Config{})
		l := s.sender(0, 6, nil)
		l.session.outgoing.newest = idSpace + 4294967292 // in place of four billion sends
		for range 6 {
			s.deliver(l, "m")
		}
		for range 2 {
			s.send("disposition", f{"role": true, "first": c.first, "last": c.last, "settled": true, "state": accepted})
		}
		var got []uint32
		for _, ev := range s.take(times(len(c.want), EventDisposition)...) {
			got = append(got, ev.Delivery.id())
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%d to %d settled %v, want %v", c.first, c.last, got, c.want)
		}
	}
}

// The table of unsettled deliveries must agree with a plain slice.
func TestDispositionsAgainstAModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		s := opened(t, Config{}, nil)
		s.window = 1 << 30
		s.begin(nil)
		links := []*Link{s.sender(0, 1<<20, nil), s.sender(1, 1<<20, nil), s.sender(2, 1<<20, nil)}
		base := rapid.SampledFrom([]uint32{0, maxUint32 - 100}).Draw(rt, "base")
		table := &links[0].session.outgoing
		table.newest = idSpace + int64(base)
		var model []*Delivery
		rt.Repeat(map[string]func(*rapid.T){
			"send": func(rt *rapid.T) {
				for i := range rapid.IntRange(1, 100).Draw(rt, "count") {
					if d, err := links[i%3].Send(nil, nil, i%7 == 6, State{}); err == nil && !d.Settled() {
						model = append(model, d)
					}
				}
			},
			"settle here": func(rt *rapid.T) {
				if len(model) > 0 {
					i := rapid.IntRange(0, len(model)-1).Draw(rt, "index")
					model[i].Settle(Accepted())
					model = slices.Delete(model, i, i+1)
				}
			},
			"detach": func(rt *rapid.T) {
				l := links[rapid.IntRange(1, 2).Draw(rt, "link")]
				l.Close(nil)
				model = slices.DeleteFunc(model, func(d *Delivery) bool { return d.link == l })
			},
			"disposition": func(rt *rapid.T) {
				first, length := base+rapid.Uint32Range(0, 400).Draw(rt, "first"), rapid.Uint32Range(0, 200).Draw(rt, "length")
				settled := rapid.Bool().Draw(rt, "settled")
				s.send("disposition", f{"role": true, "first": first, "last": first + length, "settled": settled})
				var got, want []*Delivery
				for _, ev := range s.events {
					got = append(got, ev.Delivery)
				}
				s.events = nil
				model = slices.DeleteFunc(model, func(d *Delivery) bool {
					covered := d.id()-first <= length
					if covered {
						want = append(want, d)
					}
					return covered && settled
				})
				if !slices.Equal(got, want) {
					rt.Fatalf("got %d deliveries, want %d", len(got), len(want))
				}
			},
			"": func(rt *rapid.T) {
				if table.live != len(model) || len(table.entries) > 2*len(model)+64 {
					rt.Fatalf("%d live in %d entries, want %d", table.live, len(table.entries), len(model))
				}
			},
		})
	})
}

func TestStatesFromThePeer(t *testing.T) {
	annotations := codec.Map{{Key: codec.Symbol("x-opt-a"), Value: int32(1)}}
	for _, c := range []struct {
		wire any
		want State
	}{
		{nil, State{}},
		{accepted, Accepted()},
		{codec.Described{Descriptor: codec.Symbol("amqp:released:list"), Value: []any{}}, Released()},
		{composite("rejected", nil), Rejected(nil)},
		{
			composite("rejected", f{"error": composite("error", f{"condition": codec.Symbol("a:b"), "description": "why", "info": annotations})}),
			Rejected(&Error{Condition: "a:b", Description: "why", Info: annotations}),
		},
		{
			composite("modified", f{"delivery-failed": true, "undeliverable-here": true, "message-annotations": annotations}),
			State{Kind: StateModified, DeliveryFailed: true, UndeliverableHere: true, Annotations: annotations},
		},
		{composite("received", f{"section-number": 2, "section-offset": uint64(9)}), State{Kind: StateReceived, SectionNumber: 2, SectionOffset: 9}},
		{composite("declared", f{"txn-id": []byte{0, 1}}), Declared("\x00\x01")},
		{composite("declared", f{"txn-id": make([]byte, 36)}), Declared(string(make([]byte, 36)))}, // as long as Artemis's
		{composite("transactional-state", f{"txn-id": []byte("t"), "outcome": accepted}), Accepted().InTransaction("t")},
		{composite("transactional-state", f{"txn-id": []byte{}}), State{Transactional: true}},
	} {
		s := begun(t, Config{})
		s.deliver(s.sender(0, 1, nil), "m")
		s.send("disposition", f{"role": true, "first": 0, "settled": true, "state": c.wire})
		if diff := cmp.Diff(c.want, s.event(EventDisposition).State); diff != "" {
			t.Error(diff)
		}

		w := beginList(nil, codeDisposition)
		w.state(&c.want)
		v, _, _ := codec.Read(w.end())
		r := readComposite(v)
		var back State
		r.state("state", &back, new(string))
		if diff := cmp.Diff(c.want, back); diff != "" || r.check() != nil {
			t.Errorf("round trip: %v %s", r.check(), diff)
		}
	}
}

func TestEqualStatesShareADisposition(t *testing.T) {
	s := begun(t, Config{})
	s.receiver(0, 100, nil)
	ids := []uint32{4294967294, 4294967295, 0, 1, 2, 3, 4, 5, 7, 8}
	for _, id := range ids {
		s.transfer(0, id, "m", nil)
	}
	long := Rejected(Errorf(InvalidField, "%s", strings.Repeat("x", 300)))
	states := []State{
		Accepted(), Accepted(), Accepted(), Accepted(), long, long,
		Accepted().InTransaction("a"), Accepted().InTransaction("b"), Accepted().InTransaction("b"), Accepted().InTransaction("b"),
	}
	for i, ev := range s.take(times(len(ids), EventMessage)...) {
		ev.Delivery.Settle(states[i])
		ev.Delivery.Settle(Released())
	}
	s.expect(
		"disposition(role=receiver first=4294967294 last=4294967295 settled=true state=accepted())",
		"first=0 last=1 settled=true state=accepted())",
		"first=2 last=3 settled=true state=rejected(",
		`first=4 last=4 *txn-id="a" outcome=accepted()`,
		`first=5 last=5 *txn-id="b"`,
		`first=7 last=8 *txn-id="b"`,
	)
}

func TestEveryPairOfSettleModes(t *testing.T) {
	for senderMode, name := range []string{"unsettled", "settled", "mixed"} {
		for receiverMode := range 2 {
			t.Run(fmt.Sprint(name, " ", receiverMode), func(t *testing.T) {
				modes := f{"snd-settle-mode": uint8(senderMode), "rcv-settle-mode": uint8(receiverMode)}
				echo := fmt.Sprintf("snd-settle-mode=%d rcv-settle-mode=%d ", senderMode, receiverMode)
				presettled, second := name == "settled", receiverMode == 1
				s := begun(t, Config{})
				in, out := s.attach(0, Sender, modes), s.attach(1, Receiver, modes)
				equal(t, "mode", in.Remote().SenderSettleMode, []SenderSettleMode{SendUnsettled, SendSettled, SendMixed}[senderMode])
				s.accept(in)
				s.accept(out)
				in.SetCredit(1)
				s.expect(echo, echo, "flow(")

				s.transfer(0, 0, "m", f{"settled": presettled})
				s.event(EventMessage).Delivery.Settle(Accepted())
				if presettled {
					s.expect()
				} else {
					s.expect(fmt.Sprintf("settled=%v state=accepted()", !second))
				}
				s.send("disposition", f{"role": false, "first": 0, "settled": true})
				if second && !presettled {
					s.event(EventSettled)
				}

				s.flow(f{"handle": 1, "delivery-count": 0, "link-credit": 2})
				s.event(EventFlow)
				d, err := out.Send(nil, nil, presettled, State{})
				if err != nil {
					t.Fatal(err)
				}
				s.expect(fmt.Sprintf("settled=%v)", presettled))
				if !presettled {
					s.send("disposition", f{"role": true, "first": 0, "settled": !second, "state": accepted})
					equal(t, "settled", s.event(EventDisposition).Settled, !second)
				}
				d.Settle(Accepted())
				if second && !presettled {
					s.expect("disposition(role=sender first=0 last=0 settled=true state=accepted())")
				}
				s.expect()
				_, err = out.Send(nil, nil, !presettled, State{})
				equal(t, "the other flag is allowed", err == nil, name == "mixed")
			})
		}
	}
}

func TestSettleModeOfOneTransfer(t *testing.T) {
	s := begun(t, Config{})
	s.receiver(0, 2, f{"rcv-settle-mode": uint8(1)})
	s.transfer(0, 0, "m", f{"rcv-settle-mode": uint8(0)})
	s.transfer(0, 1, "m", nil)
	for _, ev := range s.take(EventMessage, EventMessage) {
		ev.Delivery.Settle(Accepted())
	}
	s.expect("first=0 last=0 settled=true", "first=1 last=1 settled=false")
}

func TestSettleModeOfASettledTransferIsIgnored(t *testing.T) {
	s := begun(t, Config{})
	s.receiver(0, 2, nil)
	s.transfer(0, 0, "m", f{"rcv-settle-mode": uint8(1), "settled": true})
	s.transfer(0, 1, "m", f{"rcv-settle-mode": uint8(1), "more": true})
	s.send("transfer", f{"handle": 0, "settled": true})
	for _, ev := range s.take(EventMessage, EventMessage) {
		ev.Delivery.Settle(Accepted())
	}
	s.expect()
}

func TestErrorsAreClippedToThePeersFrame(t *testing.T) {
	for padding := range 4 {
		long := &Error{
			Condition: TransactionRollback, Description: strings.Repeat("x", padding) + strings.Repeat("\U0001F600", 500),
			Info: codec.Map{{Key: codec.Symbol("big"), Value: strings.Repeat("i", 150*padding)}},
		}
		s := opened(t, Config{}, f{"max-frame-size": 512}).begin(nil)
		l := s.receiver(0, 1, nil)
		s.transfer(0, 4_000_000_000, "m", nil)
		s.event(EventMessage).Delivery.Settle(Rejected(long).InTransaction(strings.Repeat("t", 32)))
		l.Close(long)
		l.session.End(long)
		s.conn.Close(long)
		// expect also fails on a frame over 512 bytes, and on text that is not UTF-8.
		s.expect("rejected(*\U0001F600", "detach(*\U0001F600", "end(*\U0001F600", "close(*\U0001F600")

		fits := Errorf(NotFound, "%s", strings.Repeat("x", s.conn.DescriptionRoom(NotFound)))
		equal(t, "a description that fits", s.conn.fit(fits).Description, fits.Description)
		equal(t, "bad text is mended", utf8.ValidString(s.conn.fit(Errorf(NotFound, "\xff")).Description), true)
	}
}

func TestStateThatCannotFitClosesTheLink(t *testing.T) {
	s := opened(t, Config{}, f{"max-frame-size": 512}).begin(nil)
	s.receiver(0, 1, nil)
	s.transfer(0, 0, "m", nil)
	s.event(EventMessage).Delivery.Settle(State{Kind: StateModified, Annotations: codec.Map{{Key: codec.Symbol("k"), Value: make([]byte, 600)}}})
	wantError(t, s.event(EventLinkEnded).Err, FrameSizeTooSmall, "512")
	s.expect("detach(*frame-size-too-small")
}

func TestSendRespectsThePeersMessageSize(t *testing.T) {
	s := begun(t, Config{})
	l := s.sender(0, 1, f{"max-message-size": uint64(3)})
	_, err := l.Send(nil, []byte("four"), false, State{})
	refusal, _ := errors.AsType[*Error](err)
	wantError(t, refusal, MessageSizeExceeded, "4 bytes*3")
	s.deliver(l, "abc")
	s.expect("delivery-id=0 ")
}

func TestTxnRequests(t *testing.T) {
	parse := func(body any) (TxnRequest, error) {
		v, _, _ := codec.Read(encode(body))
		return ParseTxnRequest(v)
	}
	for _, c := range []struct {
		body any
		want TxnRequest
	}{
		{TxnRequest{}.Body(), TxnRequest{}},
		{TxnRequest{Discharge: true, TxnID: "t", Fail: true}.Body(), TxnRequest{Discharge: true, TxnID: "t", Fail: true}},
		{codec.Described{Descriptor: codec.Symbol("amqp:declare:list"), Value: []any{nil}}, TxnRequest{}},
		{codec.Described{Descriptor: codec.Symbol("amqp:discharge:list"), Value: []any{[]byte("t")}}, TxnRequest{Discharge: true, TxnID: "t"}},
		{composite("declare", f{"global-id": "xid"}), TxnRequest{Global: true}},
	} {
		if got, err := parse(c.body); err != nil || got != c.want {
			t.Errorf("%v gave %+v, %v", c.body, got, err)
		}
	}
	for _, body := range []any{nil, "declare", accepted, composite("discharge", nil), composite("discharge", f{"txn-id": make([]byte, 33)})} {
		if _, err := parse(body); err == nil {
			t.Errorf("%v was taken", body)
		}
	}
}

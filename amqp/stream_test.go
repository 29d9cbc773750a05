package amqp

import (
	"strings"
	"testing"
)

func (s *script) stream(l *Link, size int) *Delivery {
	s.Helper()
	d, err := l.Stream([]byte("tag"), size, false, State{})
	if err != nil {
		s.Fatal(err)
	}
	return d
}

// piece sends from a buffer that is then reused.
func (s *script) piece(l *Link, text string) {
	s.Helper()
	buffer := []byte(text)
	equal(s, "the error of SendPiece", l.SendPiece(buffer), nil)
	clear(buffer)
}

func TestStreamedMessageFollowsTheWindow(t *testing.T) {
	s := opened(t, Config{}, f{"max-frame-size": 512})
	s.window = 2
	s.begin(nil)
	l := s.sender(0, 5, nil)
	long := strings.Repeat("0123456789", 60)
	d := s.stream(l, len(long)+6)
	s.piece(l, "abc")
	s.piece(l, long)
	s.expect("delivery-id=0 delivery-tag=*more=true", "more=true")
	equal(t, "wants a piece", l.WantsPiece(), false)
	equal(t, "a piece too early is refused", l.SendPiece([]byte("x")) != nil, true)

	d.Settle(Released())
	s.flow(nil)
	s.event(EventFlow)
	s.expect("more=true")
	equal(t, "a piece too long is refused", l.SendPiece([]byte("wxyz")) != nil, true)
	s.piece(l, "xyz")
	s.expect("settled=false)", "disposition(role=sender first=0")
	equal(t, "the message", string(s.payloads), "abc"+long+"xyz")
	equal(t, "blocked", l.Blocked(), false)
	equal(t, "credit", l.Credit(), 4)
}

func TestAbortedStreamStillCountsAsADelivery(t *testing.T) {
	s := begun(t, Config{})
	l := s.sender(0, 5, nil)
	d := s.stream(l, 10)
	l.Abort()
	s.expect("delivery-id=0 delivery-tag=*aborted=true")
	equal(t, "settled", d.Settled(), true)

	s.stream(l, 10)
	s.piece(l, "abc")
	l.Abort()
	l.Abort()
	s.deliver(l, "whole")
	s.expect("delivery-id=1*more=true", "delivery-id=1*aborted=true", "delivery-id=2")
}

func TestDetachAbortsAStreamOnceTheWindowAllows(t *testing.T) {
	for _, pieces := range []int{1, 2} { // the second waits for the window
		s := opened(t, Config{}, nil)
		s.window = 1
		s.begin(nil)
		l := s.sender(0, 5, nil)
		s.stream(l, 10)
		for range pieces {
			s.piece(l, "abc")
		}
		l.Close(nil)
		s.expect("more=true")
		s.flow(nil)
		s.expect("aborted=true", "detach(handle=0 closed=true)")
		equal(t, "the error of a later piece", l.SendPiece([]byte("x")), ErrEnded)
	}
}

func TestPiecesAreLeftToTheApplication(t *testing.T) {
	s := begun(t, Config{Pieces: true, MaxMessageSize: 6})
	s.receiver(0, 5, nil)
	s.transfer(0, 0, "ab", f{"more": true})
	equal(t, "the first piece", string(s.event(EventPiece).Payload), "ab")
	s.send("transfer", f{"handle": 0, "more": true}, []byte("cd")...)
	equal(t, "the second piece", string(s.event(EventPiece).Payload), "cd")
	equal(t, "partial bytes", s.conn.PartialBytes(), 4)
	s.send("transfer", f{"handle": 0}, []byte("ef")...)
	ev := s.event(EventMessage)
	equal(t, "the last piece", string(ev.Payload), "ef")
	equal(t, "owned", ev.Owned, false)
	equal(t, "partial bytes", s.conn.PartialBytes(), 0)

	s.transfer(0, 1, "abcd", f{"more": true})
	s.send("transfer", f{"handle": 0, "more": true}, []byte("efg")...)
	wantError(t, s.take(EventPiece, EventLinkEnded)[1].Err, MessageSizeExceeded, "6 bytes")
}

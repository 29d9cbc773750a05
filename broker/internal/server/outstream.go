package server

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// pieceSize leaves room for the frames' own bytes, so that a piece does not end in a tiny frame.
const pieceSize = largeRead - 1<<10

// An outStream is a large message on its way from the store to a client, a piece at a time.
//
//  1. No more than one piece of it waits in memory, however slow the client is.
//  2. While it lasts, nothing else is sent on its session. A client whose window holds
//     one message would deadlock on the halves of two, and some cannot interleave at all.
//  3. In settled mode the last piece goes out only when the message's removal is on disk.
//     So it arrives at most once, and is not lost with a client that leaves half way.
type outStream struct {
	source  *core.Stream
	held    *held // listed in its link's only if the client is to settle it
	unread  int
	last    []byte // see 3
	waiting map[*outLink]struct{}
}

// sessionStream returns the stream that occupies the link's session, if any.
func (l *outLink) sessionStream() *outStream { return l.conn.streams[l.link.Session()] }

// sendLarge takes one step with the link's large message.
func (l *outLink) sendLarge() error {
	switch {
	case l.stream == nil:
		return l.startStream()
	case !l.link.WantsPiece():
		return nil // a flow event will schedule the link
	case l.stream.last != nil:
		defer l.endStream()
		return l.link.SendPiece(l.stream.last)
	default:
		return l.sendPiece()
	}
}

// startStream begins the delivery of the first message that the link has pulled.
func (l *outLink) startStream() error {
	c, d := l.conn, l.pulled[0]
	defer l.schedule()
	if !l.browsing {
		defer l.returnUnsent()
	}
	var source *core.Stream
	var err error
	c.withoutEngine(func() { source, err = c.core.Stream(d) })
	if err != nil {
		return err
	}
	if source != nil { // or else the message is skipped
		if err := l.openStream(d, source); err != nil {
			source.Close()
			return err
		}
	}
	l.pulled, l.batchSize = slices.Delete(l.pulled, 0, 1), 1
	return nil
}

func (l *outLink) openStream(d *core.Delivery, source *core.Stream) error {
	if err := l.checkSize(source.Size()); err != nil {
		return err
	}
	wire, err := l.link.Stream(l.appendNextTag(nil), source.Size(), l.sendsSettled(), amqp.State{})
	if err != nil {
		return err
	}
	h := &held{link: l, tag: l.lastTag, wire: wire, delivery: d}
	if !l.sendsSettled() {
		wire.Context, l.held[h.tag] = h, h
	}
	l.stream = &outStream{source: source, held: h, unread: source.Size(), waiting: map[*outLink]struct{}{}}
	if l.conn.streams == nil {
		l.conn.streams = map[*amqp.Session]*outStream{}
	}
	l.conn.streams[l.link.Session()] = l.stream
	return nil
}

func (l *outLink) sendPiece() error {
	s := l.stream
	buffer := largeBuffers.Get().(*[largeRead]byte)
	defer largeBuffers.Put(buffer)
	piece := buffer[:min(s.unread, pieceSize)]
	_, err := io.ReadFull(s.source, piece)
	if errors.Is(err, core.ErrSkipped) {
		delete(l.held, s.held.tag)
		l.link.Abort()
		l.endStream()
		return nil
	}
	if err != nil {
		return err
	}
	s.unread -= len(piece)
	switch {
	case s.unread > 0:
		l.schedule()
	case l.sendsSettled() && !l.browsing:
		s.last = bytes.Clone(piece)
		s.source.Close()
		l.remove([]core.Settlement{{Delivery: s.held.delivery}})
		return nil
	default:
		defer l.endStream()
	}
	return l.link.SendPiece(piece)
}

// endStream frees the session for the links that waited, and then for this one.
func (l *outLink) endStream() {
	s := l.stream
	s.source.Close()
	l.stream = nil
	delete(l.conn.streams, l.link.Session())
	delete(s.waiting, l)
	for other := range s.waiting {
		other.schedule()
	}
	l.schedule()
}

// abandonStream ends the stream of a link that has ended.
func (l *outLink) abandonStream(orderly bool) {
	s := l.stream
	if s == nil {
		return
	}
	if l.sendsSettled() && s.last == nil {
		s.held.takeBack(s.held.atEnd(orderly))
	}
	l.endStream()
}

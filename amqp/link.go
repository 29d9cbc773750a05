package amqp

// A Link carries messages one way, between a source and a target.
type Link struct {
	// Context is the application's own.
	Context any

	session *Session
	linkKey
	handle, peerHandle uint32
	remote             *Attach
	refusal            *Error // why the engine refuses the peer's attach
	senderMode         SenderSettleMode
	receiverMode       ReceiverSettleMode

	seen       bool // the application knows of the link
	attachSent bool
	// ended means that no more messages, credit or outcomes are taken. The
	// detaches can be outstanding for long after that.
	ended                      bool
	detachedByUs               bool // by the application, before the peer
	detaching                  bool // our detach is queued or sent
	detachSent, detachReceived bool
	peerClosed                 bool
	answerOwed                 bool // it is counted in the session's owed

	deliveryCount, credit uint32
	draining              bool
	earlyFlow             *linkFlow // the peer's, from before our attach
	unsettled             int

	queue fifo[queued] // a sender's frames that wait for the session's window

	withdrawn       uint32   // credit that a receiver took back, which the peer may have used already
	partial         *partial // a receiver's message that has not all come
	lastPartialSize int
}

// Name returns the link's name.
func (l *Link) Name() string { return l.name }

// Session returns the session that the link is on.
func (l *Link) Session() *Session { return l.session }

// Role returns our role, which is the opposite of the peer's.
func (l *Link) Role() Role { return l.role }

// Remote returns the peer's attach, or nil until it has arrived. Do not change it.
func (l *Link) Remote() *Attach { return l.remote }

// Ended reports whether the link has ended, by either side's doing.
func (l *Link) Ended() bool { return l.ended }

// Detach answers [EventLinkEnded], closing the link if the peer did. On a live
// link it sends a detach that does not close, after whatever the link has
// queued; the link then raises nothing more but [EventDetachAnswered]. err may be nil.
func (l *Link) Detach(err *Error) { l.detachByApplication(false, err) }

// Close is [Link.Detach], but on a live link the detach is a closing one.
func (l *Link) Close(err *Error) { l.detachByApplication(true, err) }

func (l *Link) detachByApplication(closed bool, err *Error) {
	if l.ended && !l.detachReceived {
		return // it went with its session or connection, or is detaching already
	}
	l.detachedByUs = l.detachedByUs || !l.ended
	l.detach(closed, err)
	l.session.announce()
}

// fail closes the link for an error that the engine found.
func (l *Link) fail(err *Error) {
	l.end(ending{err: err})
	l.detach(true, err)
}

func (l *Link) detach(closed bool, err *Error) {
	if l.detaching || !l.session.writable() {
		return
	}
	l.Abort()
	l.stop()
	l.detaching = true
	if !l.attachSent {
		if err := l.writeRefusal(); err != nil {
			l.session.fail(err) // not even the link's name fits a frame
			return
		}
	}
	if l.detachReceived {
		closed = l.peerClosed
	}
	if l.Blocked() {
		l.queue.push(queued{kind: queuedDetach, closed: closed, err: err})
	} else {
		l.writeDetach(closed, err)
	}
}

func (l *Link) writeDetach(closed bool, err *Error) {
	c := l.session.conn
	w := c.beginFrame(l.session.channel, codeDetach)
	w.uint(l.handle)
	w.bool(closed)
	w.error(c.fit(err))
	c.endSmallFrame(&w)
	l.detachSent = true
	if l.detachReceived {
		l.forget()
	}
}

func (s *Session) onDetach(r *listReader) {
	handle := r.requiredUint("handle")
	closed := r.bool("closed")
	why := ending{err: r.error(), remote: true}
	if !s.decoded(r) {
		return
	}
	l := s.linkAt(handle, r)
	if l == nil {
		return
	}
	delete(s.byPeerHandle, handle)
	l.detachReceived, l.peerClosed = true, closed

	// The peer wants no more transfers, and may never open its window for them.
	abandoned := l.queue
	l.queue = fifo[queued]{}
	switch {
	case l.detachSent:
		l.forget()
	case l.detaching:
		ours := abandoned.back()
		l.writeDetach(ours.closed, ours.err)
	case l.seen:
		if s.owed == nil {
			s.owed = make(map[linkKey]int)
		}
		s.owed[l.linkKey]++
		l.answerOwed = true
	}
	l.end(why)
	if l.detachedByUs {
		ev := why.event(EventDetachAnswered)
		ev.Link, ev.Closed = l, closed
		s.conn.raise(ev)
	}
	s.announce()
}

// end stops the link and tells the application, once.
func (l *Link) end(why ending) {
	if !l.ended && l.seen {
		ev := why.event(EventLinkEnded)
		ev.Link, ev.Closed = l, l.peerClosed
		l.session.conn.raise(ev)
	}
	l.stop()
}

func (l *Link) stop() {
	if l.ended {
		return
	}
	l.ended, l.credit, l.draining, l.earlyFlow = true, 0, false, nil
	l.session.conn.liveLinks--
	if l.partial != nil {
		l.reportDropped(l.partial.state)
	}
	l.dropPartial()
	l.deliveries().abandon(l.unsettled)
}

// forget frees our handle, when neither side will name the link again.
func (l *Link) forget() {
	s := l.session
	s.links.remove(l.handle)
	s.conn.knownLinks--
	if l.answerOwed {
		if s.owed[l.linkKey]--; s.owed[l.linkKey] == 0 {
			delete(s.owed, l.linkKey)
		}
	}
}

// deliveries returns the session's table for this link's direction.
func (l *Link) deliveries() *unsettled {
	if l.role == Sender {
		return &l.session.outgoing
	}
	return &l.session.incoming
}

package amqp

import (
	"strconv"

	"github.com/jpmq/jpmq/amqp/codec"
)

// EventKind says what happened, and so which fields of an [Event] are set.
type EventKind uint8

// The kinds of event.
const (
	// EventSASLInit gives a server the client's SASL.Mechanism, which may be one
	// that was not offered, with SASL.Data and SASL.Hostname.
	EventSASLInit EventKind = iota + 1
	// EventSASLResponse gives a server the answer to its challenge, in SASL.Data.
	EventSASLResponse
	// EventSASLMechanisms gives a client SASL.Mechanisms. Answer with [Conn.SASLInit].
	EventSASLMechanisms
	// EventSASLChallenge gives a client SASL.Data. Answer with [Conn.SASLResponse].
	EventSASLChallenge
	// EventSASLOutcome gives a client SASL.Code and SASL.Data. Unless the code is
	// [SASLOK], EventDone follows.
	EventSASLOutcome

	// EventOpen means that the peer's open has arrived: see [Conn.Remote]. No
	// more input is handled until [Conn.Open] or [Conn.Close] has been called.
	EventOpen

	// EventAttach means that the peer asks for Link: see [Link.Remote]. Answer
	// with [Link.Accept] or [Link.Refuse].
	EventAttach
	// EventAttached means that the peer accepted a Link made by [Session.Attach].
	// A refusal is an EventLinkEnded instead.
	EventAttached

	// EventFlow means that Link's credit or drain flag may have changed, or that
	// it is no longer blocked. Properties holds those of the peer's flow, if any.
	EventFlow

	// EventMessage is a whole message on Link. It sets Delivery, Tag, Format,
	// Settled, State, Payload and Owned.
	EventMessage
	// EventAborted means that the peer gave up on a message, which used one of Link's credits.
	EventAborted
	// EventDropped means that a message of the transaction in State was thrown
	// away, because Link ended while it was under way.
	EventDropped
	// EventDisposition gives the receiver's State for one Delivery that we sent
	// on Link; it can be [StateNone]. If Settled, the delivery is over. If not,
	// more events can follow for it until one side settles.
	EventDisposition
	// EventSettled means that the sender settled a Delivery that we received on
	// Link and had not settled. It sets State.
	EventSettled

	// EventLinkEnded means that Link is over, for whatever reason but our own
	// [Link.Detach], [Link.Close] or [Link.Refuse]. Its unsettled deliveries get
	// no more events. It sets Orderly, Closed, Remote and Err.
	//
	// Call [Link.Detach] to answer; that does nothing if no answer is due. Until
	// the peer has its answer, [Delivery.Settle] still reaches it.
	EventLinkEnded
	// EventDetachAnswered means that the peer answered our detach of Link. It sets Err.
	EventDetachAnswered

	// EventSessionEnded means that the peer or an error ended Session. It follows
	// the EventLinkEnded of each link, and sets Orderly, Remote and Err. Call
	// [Session.End] to answer; that does nothing if no answer is due. The end of
	// the connection raises no such events.
	EventSessionEnded
	// EventEndAnswered means that the peer answered our end of Session. It sets Err.
	EventEndAnswered

	// EventClose means that the peer closed the connection. It follows the
	// EventLinkEnded of each link, and sets Orderly, Remote and Err. Answer with [Conn.Close].
	EventClose
	// EventDone is the last event of every connection: write the remaining
	// output, then close the transport. It sets Orderly, Remote and Err from
	// whatever ended the connection.
	EventDone

	// EventLateOutcome means that the peer gave an outcome in a transaction, in
	// State, to a delivery of Session that was unsettled when its link ended. That
	// delivery raises no more events, so the transaction lacks the outcome.
	EventLateOutcome

	// EventPiece comes only with [Config.Pieces]. Payload is the next part of the
	// unfinished message on Link, and is borrowed. The message ends with an EventMessage,
	// whose Payload is then only its last part, or with EventAborted, or with the link.
	EventPiece
)

var eventNames = [...]string{
	"none", "sasl-init", "sasl-response", "sasl-mechanisms", "sasl-challenge", "sasl-outcome",
	"open", "attach", "attached", "flow", "message", "aborted", "dropped", "disposition", "settled",
	"link-ended", "detach-answered", "session-ended", "end-answered", "close", "done", "late-outcome",
}

// String returns a short name, for logs.
func (k EventKind) String() string {
	if int(k) < len(eventNames) {
		return eventNames[k]
	}
	return "event " + strconv.Itoa(int(k))
}

// An Event is something that the application must know. [EventKind] says which
// fields each kind sets.
type Event struct {
	Kind EventKind

	// Settled says that the peer has settled the delivery.
	Settled bool
	// Owned says that the application may keep Payload, which is so when the
	// engine assembled it from several frames. Otherwise Payload is borrowed until the
	// next call of [Conn.Next]. Tag is always borrowed.
	Owned bool

	// Orderly says that something ended with no error, so Err is nil.
	Orderly bool
	// Closed says that the peer ended the link with a closing detach.
	Closed bool
	// Remote says that the peer ended it, so Err, if set, is the peer's.
	Remote bool

	// Format is the transfer's message-format: 0 for a standard message.
	Format uint32

	Session  *Session
	Link     *Link
	Delivery *Delivery

	Tag, Payload []byte
	State        State
	Properties   codec.Map
	Err          *Error
	SASL         *SASLFrame
}

// An ending says why a link, session or connection ended.
type ending struct {
	err    *Error
	remote bool
}

func (e ending) event(kind EventKind) Event {
	return Event{Kind: kind, Orderly: e.err == nil, Remote: e.remote, Err: e.err}
}

func (c *Conn) raise(ev Event) { c.events.push(ev) }

// Next returns the next event, handling as few frames as it takes to get one.
// So whatever the application does about an event takes effect before the
// peer's later frames. Once it returns false, the engine has let go of the bytes
// given to [Conn.Input].
func (c *Conn) Next() (ev Event, ok bool) {
	for {
		for c.events.len() > 0 {
			if ev := c.events.pop(); c.stillDue(&ev) {
				return ev, true
			}
		}
		if c.covered.next(&ev) {
			return ev, true
		}
		if !c.step(&ev) && c.events.len() == 0 {
			c.input.keep()
			c.events.release()
			return Event{}, false
		}
		if ev.Kind != 0 {
			return ev, true
		}
	}
}

// stillDue drops news of a link that ended while the event was waiting.
func (c *Conn) stillDue(ev *Event) bool {
	switch ev.Kind {
	case EventAttach:
		ev.Link.seen = !ev.Link.ended
		return ev.Link.seen
	case EventAttached, EventFlow:
		return !ev.Link.ended
	}
	return true
}

package amqp

import (
	"encoding/binary"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
)

const (
	frameHeaderSize = 8
	frameTypeAMQP   = 0
	frameTypeSASL   = 1
)

// Input gives the engine bytes from the peer, which [Conn.Next] then handles.
// They are lent until Next returns false; what is left of them is then copied.
func (c *Conn) Input(b []byte, now time.Time) {
	c.clock.advance(now)
	if len(b) > 0 {
		c.clock.lastHeard = now
		c.input.lend(b)
	}
}

// An inbox is the unhandled input: bytes of our own, then bytes on loan. Only a
// frame that spans two reads is copied.
type inbox struct {
	own  []byte
	used int // of own
	lent []byte
}

func (in *inbox) len() int { return len(in.own) - in.used + len(in.lent) }

func (in *inbox) lend(b []byte) {
	in.own = append(in.own, in.lent...)
	in.lent = b
}

// peek returns the next n bytes in one piece, or nil if they have not all come.
func (in *inbox) peek(n int) []byte {
	have := len(in.own) - in.used
	switch {
	case n > in.len():
		return nil
	case have == 0:
		return in.lent[:n:n]
	case have < n:
		in.own, in.lent = append(in.own, in.lent[:n-have]...), in.lent[n-have:]
	}
	return in.own[in.used : in.used+n : in.used+n]
}

// skip passes over bytes that peek returned.
func (in *inbox) skip(n int) {
	if in.used < len(in.own) {
		in.used += n
	} else {
		in.lent = in.lent[n:]
	}
}

// keep ends the loan. An idle connection keeps no buffer.
func (in *inbox) keep() {
	if in.len() == 0 {
		*in = inbox{}
		return
	}
	if in.used > 0 {
		in.own = in.own[:copy(in.own, in.own[in.used:])]
	}
	*in = inbox{own: append(in.own, in.lent...)}
}

// step handles one protocol header or frame, and reports whether there was one.
// A whole message is put straight into ev; all other events are queued.
func (c *Conn) step(ev *Event) bool {
	switch {
	case c.phase == phaseDone || c.closeReceived:
		c.input = inbox{}
		return false
	case c.holdsInput():
		if c.input.len() > maxHeldInput {
			c.fail(Errorf(ResourceLimitExceeded, "the peer sent more than %d bytes without waiting for an answer", maxHeldInput))
		}
		return false
	case c.phase == phaseHeader:
		return c.readProtocolHeader()
	}

	header := c.input.peek(frameHeaderSize)
	if header == nil {
		return false
	}
	size, bodyAt := binary.BigEndian.Uint32(header), 4*uint32(header[4])
	if err := c.checkFrameHeader(size, bodyAt, header[5]); err != nil {
		c.fail(err)
		return false
	}
	frame := c.input.peek(int(size))
	if frame == nil {
		return false
	}
	c.input.skip(len(frame))
	if c.config.Trace != nil {
		c.traceFrame("<-", frame)
	}
	c.handleFrame(binary.BigEndian.Uint16(frame[6:]), frame[bodyAt:], ev)
	return true
}

// holdsInput reports whether the next frame must wait for the application.
func (c *Conn) holdsInput() bool {
	return c.sasl.ourTurn || c.remote != nil && !c.openSent || c.heldBegin != nil
}

func (c *Conn) checkFrameHeader(size, bodyAt uint32, frameType byte) *Error {
	switch {
	case size > c.config.MaxFrameSize:
		return Errorf(FramingError, "a frame of %d bytes exceeds the max-frame-size of %d", size, c.config.MaxFrameSize)
	case bodyAt < frameHeaderSize || bodyAt > size:
		return Errorf(FramingError, "a frame of %d bytes has its body at byte %d", size, bodyAt)
	case frameType != c.frameType():
		return Errorf(FramingError, "expected a frame of type %d, found type %d", c.frameType(), frameType)
	}
	return nil
}

func (c *Conn) frameType() byte {
	if c.phase == phaseSASL {
		return frameTypeSASL
	}
	return frameTypeAMQP
}

// readPerformative starts on a frame's body and returns the payload after it.
func readPerformative(body []byte) (r listReader, payload []byte, err error) {
	// Nearly every encoder writes the descriptor as a one-byte ulong.
	if len(body) > 3 && body[0] == 0x00 && body[1] == 0x53 && codeOpen <= body[2] && body[2] <= codeClose {
		list, payload, err := codec.Read(body[3:])
		if list.Kind() != codec.KindList {
			return listReader{}, nil, err
		}
		return listReader{items: list.Items(), code: body[2]}, payload, nil
	}
	v, payload, err := codec.Read(body)
	return readComposite(v), payload, err
}

func (c *Conn) handleFrame(channel uint16, body []byte, ev *Event) {
	if len(body) == 0 && c.phase == phaseAMQP {
		return // a heartbeat
	}
	r, payload, err := readPerformative(body)
	switch {
	case err != nil:
		c.fail(Errorf(DecodeError, "cannot read a frame: %v", err))
	case c.phase == phaseSASL:
		c.onSASL(&r)
	case r.code < codeOpen || r.code > codeClose:
		c.fail(Errorf(DecodeError, "a frame does not start with a performative"))
	case r.code == codeClose:
		c.onClose(&r)
	case c.closeSent:
		// The peer sent this before it saw our close.
	case r.code == codeOpen && channel != 0:
		c.fail(Errorf(FramingError, "open must be on channel 0, found channel %d", channel))
	case r.code == codeOpen:
		c.onOpen(&r)
	case c.remote == nil:
		c.fail(Errorf(IllegalState, "the first frame must be open, found %s", composites[r.code].name))
	case channel > maxChannel:
		c.fail(Errorf(FramingError, "channel %d exceeds the channel-max of %d", channel, maxChannel))
	case r.code == codeBegin:
		c.onBegin(channel, &r)
	default:
		if s := c.byPeerChannel[channel]; s != nil {
			s.handleFrame(&r, payload, ev)
		} else {
			c.fail(Errorf(IllegalState, "%s on channel %d, which has no session", composites[r.code].name, channel))
		}
	}
}

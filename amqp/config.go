package amqp

import (
	"cmp"
	"fmt"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
)

// Config sets the role and limits of a [Conn]. The zero value is a server.
type Config struct {
	// Client makes this the side that dialled.
	Client bool
	// SASL makes a client start with SASL, and a server insist on it. Without it
	// a server takes connections both with and without SASL.
	SASL bool
	// Mechanisms is what a server offers, best first. The default is ANONYMOUS.
	Mechanisms []codec.Symbol

	// MaxFrameSize is the largest frame taken. The default is 128 KiB, the least 512.
	MaxFrameSize uint32
	// Window is how many transfer frames a session may have in flight towards us.
	// So Window × MaxFrameSize bytes can still arrive on each session after
	// [Conn.PauseWindows]. The default is 1024.
	Window uint32
	// MaxMessageSize is the largest message taken. The default is 64 MiB.
	MaxMessageSize uint64
	// Pieces leaves the assembly of messages to the application, which gets an
	// [EventPiece] for each frame of a message but the last.
	Pieces bool
	// MaxLinks is the most links on the connection. The default is 10,000.
	MaxLinks int

	// IdleTimeout closes a connection that is silent for this long; zero never
	// does. The peer is told half of it, as the standard advises.
	IdleTimeout time.Duration
	// HandshakeTimeout bounds the time until both sides have sent open, and the
	// wait for an answer to our close. The default is 10 s.
	HandshakeTimeout time.Duration

	// Each hint is added in brackets to the error about its limit, to say how to
	// change it: the name of a flag, for instance.
	MaxMessageSizeHint, MaxLinksHint, HandshakeTimeoutHint, IdleTimeoutHint string

	// Trace, if set, gets one line for each frame, which starts with "<-" if it
	// was received and "->" if it was sent. Lines are clipped, escaped and free of
	// SASL secrets. While tracing, dispositions are not merged into ranges.
	Trace func(line string)
}

const (
	// minFrameSize is the size of frame that every peer must take.
	minFrameSize = 512
	// minPeerIdleTimeout keeps a peer from making us do nothing but send heartbeats.
	minPeerIdleTimeout = 20 * time.Millisecond
	// maxChannel is our channel-max, which limits sessions.
	maxChannel = 8191
	// maxHeldInput bounds the input kept while the application owes an answer.
	maxHeldInput = 256 << 10
	// maxUnsettled bounds what a sender that never settles can make one link remember.
	maxUnsettled = 1 << 20
	// maxTagSize is the standard's limit for delivery tags and transaction ids.
	maxTagSize = 32
	// maxTxnIDSize is what a delivery state may hold all the same: Artemis declares ids of 36 bytes.
	maxTxnIDSize = 64
)

func (c Config) withDefaults() Config {
	if len(c.Mechanisms) == 0 {
		c.Mechanisms = []codec.Symbol{"ANONYMOUS"}
	}
	c.MaxFrameSize = max(cmp.Or(c.MaxFrameSize, 128<<10), minFrameSize)
	c.Window = cmp.Or(c.Window, 1024)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 64<<20)
	c.MaxLinks = cmp.Or(c.MaxLinks, 10_000)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, 10*time.Second)
	return c
}

func bracketed(hint string) string {
	if hint == "" {
		return ""
	}
	return fmt.Sprintf(" (%s)", hint)
}

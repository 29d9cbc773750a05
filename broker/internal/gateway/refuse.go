package gateway

import (
	"context"
	"net"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
)

// refuse leads a client to where AMQP can carry a reason, and closes the connection with it.
//
// Only the leader can check a login. Any passes here, and gains nothing: a failed one would
// make a client give up for good, where it should try again.
func (g *Gateway) refuse(socket net.Conn, reason *amqp.Error) {
	defer socket.Close()
	defer context.AfterFunc(g.closing, func() { socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(lastWords)) // the first read reports a closed socket
	engine := amqp.NewConn(amqp.Config{Mechanisms: []codec.Symbol{"PLAIN", "XOAUTH2", "EXTERNAL", "ANONYMOUS"}}, time.Now())
	input := make([]byte, smallRead)
	for done := false; !done; {
		n, err := socket.Read(input)
		if err != nil {
			return
		}
		engine.Input(input[:n], time.Now())
		for ev, ok := engine.Next(); ok; ev, ok = engine.Next() {
			switch ev.Kind { //nolint:exhaustive // no other event can come before an open
			case amqp.EventSASLInit:
				engine.SASLOutcome(amqp.SASLOK, nil)
			case amqp.EventOpen:
				engine.Close(reason)
			case amqp.EventDone:
				done = true
			}
		}
		if _, err := socket.Write(engine.TakeOutput(nil)); err != nil {
			return
		}
	}
}

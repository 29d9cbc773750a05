package listen

import (
	"context"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"
)

// AcceptAll hands each of a listener's connections to take, until the listener is closed.
// ctx only cuts short the pause that follows an error.
func AcceptAll(ctx context.Context, l net.Listener, log *zap.Logger, take func(net.Conn)) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			take(conn)
			continue
		}
		log.Warn("cannot accept a connection", zap.Error(err))
		select { // most likely out of file descriptors, which takes a while to pass
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

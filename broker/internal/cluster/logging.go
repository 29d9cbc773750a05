package cluster

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/zap"
)

// repeatInterval is how often the same warning is logged.
const repeatInterval = 10 * time.Second

// A repeatFilter lets each of a fixed set of messages through now and then.
type repeatFilter struct {
	mu   sync.Mutex
	last map[string]time.Time
}

func (f *repeatFilter) allows(message string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.last[message]) < repeatInterval {
		return false
	}
	if f.last == nil {
		f.last = map[string]time.Time{}
	}
	f.last[message] = time.Now()
	return true
}

// withoutPorts drops the addresses from a network error, since they differ with each attempt.
func withoutPorts(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

// newRaftLogger logs Raft's messages for debugging only. It reports the ordinary course of
// joining and failing over as errors, and the node has its own words for what matters.
func newRaftLogger(log *zap.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftSink{log})
	return logger
}

type raftSink struct{ log *zap.Logger }

func (s raftSink) Accept(_ string, _ hclog.Level, message string, args ...any) {
	entry := s.log.Check(zap.DebugLevel, "raft: "+message)
	if entry == nil {
		return
	}
	var fields []zap.Field
	for ; len(args) >= 2; args = args[2:] {
		fields = append(fields, zap.String(fmt.Sprint(args[0]), fmt.Sprint(args[1])))
	}
	entry.Write(fields...)
}

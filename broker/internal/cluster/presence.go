package cluster

import (
	"context"
	"sync"
	"time"
)

// silencePatience, in election timeouts, is how long a leader keeps the clients of a standby that does not
// answer. They would otherwise hold their messages and their container ids until the idle timeout.
const silencePatience = 5

// A presence tells when a peer falls silent. It is safe for concurrent use.
type presence struct {
	patience time.Duration

	mu      sync.Mutex
	watches map[string]*watch // by the peer's name
}

type watch struct {
	ctx   context.Context
	timer *time.Timer
}

// heard notes a sign of life, and returns a context that ends once there has been no other for too long.
func (p *presence) heard(name string) context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.watches[name]; w != nil && w.timer.Stop() {
		w.timer.Reset(p.patience)
		return w.ctx
	}
	if p.watches == nil {
		p.watches = map[string]*watch{}
	}
	ctx, end := context.WithCancel(context.Background())
	p.watches[name] = &watch{ctx, time.AfterFunc(p.patience, end)}
	return ctx
}

package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/failover"
)

const (
	// electionPatience is how long a node that is not ready gets to find a leader.
	electionPatience = 2 * time.Second
	readinessPause   = 50 * time.Millisecond
)

var errNotReady = errors.New("not ready")

// choose returns the node for the next request, starting with that of the last. It goes by
// readiness, because a request that was sent to one node may not be repeated at another.
func (c *Client) choose(ctx context.Context) (*node, error) {
	if len(c.nodes) == 1 {
		return c.nodes[0], nil
	}
	start := int(c.current.Load())
	var unready atomic.Pointer[node]
	chosen, err := failover.Attempts[int]{
		Nodes: len(c.nodes),
		Try: func(ctx context.Context, turn int) (int, error) {
			i := (start + turn) % len(c.nodes)
			err := c.nodes[i].awaitReady(ctx)
			if errors.Is(err, errNotReady) {
				unready.CompareAndSwap(nil, c.nodes[i])
			}
			return i, err
		},
	}.First(ctx)
	if err == nil {
		c.current.Store(int64(chosen))
		return c.nodes[chosen], nil
	}
	if n := unready.Load(); n != nil { // it can say why, and how it finds its cluster
		return n, nil
	}
	return nil, err
}

func (n *node) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, n.timeout, n.silence())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.base+"/readyz", nil)
	if err != nil {
		return err
	}
	for start := time.Now(); ; {
		response, err := n.transport.RoundTrip(request)
		if err != nil {
			return n.unreachable(ctx, err)
		}
		response.Body.Close()
		switch {
		case response.StatusCode == http.StatusOK:
			return nil
		case response.StatusCode != http.StatusServiceUnavailable:
			return n.foreign(response)
		case time.Since(start) > min(electionPatience, n.timeout/2):
			return fmt.Errorf("%s is %w", n, errNotReady)
		}
		time.Sleep(readinessPause)
	}
}

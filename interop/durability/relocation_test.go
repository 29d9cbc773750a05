//go:build linux

package durability

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/amqp"
)

// The workers here have the broker take messages from one queue to another, as dead
// letters and by an operator's move. A message keeps its account all the way, so the
// ledger sees one that ends up in both queues or in neither.

// The lanes of the queue "doomed", by how their messages die.
const (
	laneRejectedAndMoved = iota
	laneRejected
	laneFailing
	laneExpiring
)

const maxDeliveries = 2

var causesOfDeath = map[int]string{laneRejected: deadByRejection, laneFailing: deadByFailures, laneExpiring: deadByExpiry}

func expireSome(_ *shift, it *item, m *goamqp.Message) {
	if it.Lane == laneExpiring {
		m.Header = &goamqp.MessageHeader{TTL: 10 * time.Millisecond}
	}
}

// condemn rejects or fails every message that will not expire.
func (w *workload) condemn(s *shift) error {
	r, err := s.session.NewReceiver(s.ctx, fmt.Sprint("doomed?sp=lane <> ", laneExpiring), confirmingOutcomes(deliveriesAtOnce))
	if err != nil {
		return err
	}
	for {
		m, err := r.Receive(s.ctx, nil)
		if err != nil {
			return err
		}
		got := w.receive(m, itself)
		w.seenIn("doomed", got.ID)
		dies := true
		if got.Lane == laneFailing {
			dies = got.failures+1 >= maxDeliveries
			err = r.ModifyMessage(s.ctx, m, &goamqp.ModifyMessageOptions{DeliveryFailed: true})
		} else {
			err = r.RejectMessage(s.ctx, m, nil)
		}
		if err != nil {
			return err
		}
		if dies {
			w.left("doomed", got.ID)
		}
	}
}

func (w *workload) countDeadLetter(got received) (fails bool) {
	w.count(causesOfDeath[got.Lane])
	return false
}

// moveByOperator browses a queue that has no consumers for what sp selects, and moves that to "moved" over HTTP.
func (w *workload) moveByOperator(queue, sp string) worker {
	return func(s *shift) error {
		c, err := s.dial()
		if err != nil {
			return err
		}
		defer c.close()
		browser := receiverOf(queue + "?sp=" + sp)
		browser.Source.DistributionMode = amqp.DistributeCopy
		l := c.attach(browser)
		for first := c.next(l); c.err == nil; first = c.next(l) {
			const most = 50
			batch := append([]received{first}, c.fetch(l, most-1)...)
			for _, got := range batch {
				w.seenIn(queue, got.ID)
				got.delivery.Settle(amqp.Accepted())
			}
			if err := requestMove(s.ctx, s.api, queue, selectionOf(batch), len(batch)); err != nil {
				w.count("moves in doubt")
				return err
			}
			for _, got := range batch {
				w.left(queue, got.ID)
				w.count(operatorMoves)
			}
		}
		return c.err
	}
}

func selectionOf(batch []received) string {
	var ranks []string
	for _, got := range batch {
		ranks = append(ranks, strconv.Itoa(got.Rank))
	}
	return fmt.Sprintf(`{"sp": "rank IN (%s)"}`, strings.Join(ranks, ", "))
}

// requestMove returns nil once the broker has said that it moved n messages to "moved".
func requestMove(ctx context.Context, api, queue, selection string, n int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, api+"/queues/"+queue+"/move?to=moved", strings.NewReader(selection))
	if err != nil {
		return err
	}
	request.Close = true // a later life of the broker may get the same port
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	var tally struct{ Done int }
	if json.Unmarshal(answer, &tally) != nil || tally.Done != n {
		return fmt.Errorf("a move of %d messages from %s got the answer %s", n, queue, answer)
	}
	return nil
}

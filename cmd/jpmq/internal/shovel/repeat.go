package shovel

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

// JPMQ says when dedup_by has dropped a message as a repeat. The first with that key may have
// gone back to the source since, and then the repeat is the only copy. So the source gives one up
// only if this run stored the first itself and is sending it again after a failure, or if the
// same message is found in the queue.

const (
	// historySize is the least number of sends that are remembered beyond the window. A source
	// that fails delivers again whatever it had not yet stored our outcome for.
	historySize = 1 << 15
	// mostLookups is how often a lookup may fail, at a broker that is up, before its repeats are held back.
	mostLookups = 3
)

// A digest stands for a bare message and its footer.
type digest [sha256.Size]byte

func digestOf(encoded []byte) digest { return sha256.Sum256(bare(encoded)) }

// bare cuts off the sections that a broker may change: the header and the annotations.
func bare(encoded []byte) []byte {
	const header, messageAnnotations = 0x70, 0x72
	for {
		section, rest, _ := codec.Read(encoded)
		descriptor, _ := section.Described()
		if code, _ := descriptor.Uint(); code < header || code > messageAnnotations {
			return encoded
		}
		encoded = rest
	}
}

// An identity is the same for a message and its redelivery, but not for one that another
// shovel has brought back to the source.
type identity struct {
	digest  digest
	lastRun string
}

// A sendHistory remembers the latest sends, so that a redelivery is known for one.
type sendHistory struct {
	size         int
	newer, older map[identity]sendRecord
}

type sendRecord struct {
	firstSent  time.Time
	sourceLink int
}

// record notes that m is sent at now, by the destination's clock.
func (h *sendHistory) record(m *delivery, now time.Time) {
	if m.identity != (identity{}) {
		return // a retry
	}
	m.identity, m.firstSent = identity{digestOf(m.raw), m.lastRun()}, now
	earlier, found := h.newer[m.identity]
	if !found {
		earlier, found = h.older[m.identity]
	}
	// A link delivers no message to us twice, so one with the same bytes is another message.
	if found && earlier.sourceLink != m.sourceLink {
		m.inDoubt, m.firstSent = true, earlier.firstSent
	}
	if h.newer == nil || len(h.newer) >= h.size {
		h.older, h.newer = h.newer, map[identity]sendRecord{}
	}
	h.newer[m.identity] = sendRecord{m.firstSent, m.sourceLink}
}

// repeated acts on the answer that m repeats a message that was stored at firstStored.
func (d *destination) repeated(m *delivery, firstStored time.Time) {
	m.firstStored = firstStored
	switch {
	case m.inDoubt && !m.firstSent.IsZero() && !firstStored.Before(m.firstSent):
		d.decide(m, stored, "")
	case d.AllowDrops:
		d.decide(m, dropped, "")
	case d.node.topic:
		d.decide(m, heldBack, m.repeatReason("which may have left the subscriptions"))
	default:
		d.decide(m, repeat, "")
	}
}

func (m *delivery) repeatReason(ofTheFirst string) string {
	return fmt.Sprintf("dedup_by takes it for a repeat of a message stored at %s, %s", m.firstStored.Format(time.RFC3339), ofTheFirst)
}

// A repeatLookup browses a destination's queue for the messages that it called repeats. One browse
// runs at a time, and the next takes all that have come meanwhile.
type repeatLookup struct {
	waiting, running []*delivery
	result           chan lookupResult // not nil while a browse runs
	failures         int
	retry            backoff
}

type lookupResult struct {
	missing map[digest]bool
	err     error
}

// lookUpRepeats starts or ends a browse, if one is due. It does not block.
func (d *destination) lookUpRepeats(ctx context.Context) {
	l := &d.lookup
	select {
	case result := <-l.result:
		l.result = nil
		d.endLookup(ctx, result)
	default:
	}
	if l.result == nil && len(l.waiting) > 0 && d.connection != nil && l.retry.due() && ctx.Err() == nil {
		d.startLookup(ctx)
	}
}

func (d *destination) startLookup(ctx context.Context) {
	l, result := &d.lookup, make(chan lookupResult, 1)
	l.running, l.waiting, l.result = l.waiting, nil, result
	missing := map[digest]bool{}
	for _, m := range l.running {
		missing[m.identity.digest] = true
	}
	// A message arrives a moment before it is stored. Whole minutes let the broker reuse its view.
	oldest := slices.MinFunc(l.running, func(a, b *delivery) int { return a.firstStored.Compare(b.firstStored) })
	since := oldest.firstStored.Add(-time.Minute).Truncate(time.Minute)
	queue := client.Node{Address: "queue://" + d.node.name, SP: fmt.Sprintf("@enqueued >= DATE '%s'", since.UTC().Format(time.RFC3339))}
	d.background.Go(func() {
		err := browseFor(ctx, d.endpoint.Broker, queue, missing)
		result <- lookupResult{missing, err}
		d.wakeUp()
	})
}

func (d *destination) endLookup(ctx context.Context, result lookupResult) {
	l := &d.lookup
	batch := slices.DeleteFunc(l.running, func(m *delivery) bool { return m.stale })
	l.running = nil
	if result.err != nil {
		l.failures++
		if l.failures < mostLookups || ctx.Err() != nil {
			l.waiting = append(batch, l.waiting...)
			l.retry.failed()
			return
		}
	}
	l.failures, l.retry = 0, backoff{}
	for _, m := range batch {
		switch {
		case !result.missing[m.identity.digest]:
			d.decide(m, alreadyThere, "")
		case result.err != nil:
			d.decide(m, heldBack, m.repeatReason("and the queue cannot be browsed to see if that is still there: "+result.err.Error()))
		default:
			d.decide(m, heldBack, m.repeatReason("and no copy of it waits in the queue"))
		}
	}
}

// browseFor deletes from missing the messages that wait in a queue.
func browseFor(ctx context.Context, broker client.Config, queue client.Node, missing map[digest]bool) error {
	conn, err := client.Dial(ctx, broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	browser, err := conn.Receiver(ctx, queue, true)
	if err != nil {
		return err
	}
	for len(missing) > 0 {
		m, err := browser.Next(ctx, math.MaxInt32, 0)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		browser.Accept(m) // which leaves it in the queue
		delete(missing, digestOf(m.Payload))
	}
	return nil
}

package shovel

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// open makes every link before any message is taken, so that a mistake touches none.
func (r *run) open(ctx context.Context) error {
	if err := r.source.open(ctx); err != nil {
		return err
	}
	for _, d := range r.destinations {
		if err := d.open(ctx); err != nil {
			return err
		}
		if err := r.checkDestination(d); err != nil {
			return err
		}
	}
	if r.target.dialect == jpmq && r.target.sameBroker(&r.source.link) {
		r.localTarget = r.target.node.name
	}
	if r.source.node.topic {
		if r.reject == nil {
			return errors.New("the source is a topic, where a rejected message cannot stay; name an address for those with --reject")
		}
		r.notef("source: it is a topic, so a message is lost if the shovel is not connected, or loses its link before moving it")
	}
	r.source.busyAt, r.advancedAt = time.Now(), time.Now()
	return nil
}

// checkDestination refuses one that is sure to lose messages, and warns of one that can do so unseen.
func (r *run) checkDestination(d *destination) error {
	sameNode := d.sameNode(&r.source.link)
	switch {
	case sameNode && d.node.name != r.source.node.name:
		return fmt.Errorf("the source is a view of the %s, %s, so its messages are there already", d.name, d.endpoint)
	case sameNode:
		return fmt.Errorf("the %s is the source itself: %s", d.name, d.endpoint)
	case d == r.reject && d.node.topic && !d.node.subscribed:
		return fmt.Errorf("the reject address, %s, is a topic with no known subscribers, which would keep nothing; name a queue", d.endpoint)
	case d.node.reportsDrops:
	case d.node.topic:
		r.notef("%s: it is a topic, whose broker does not say when no subscriber keeps a message", d.name)
	case d.dialect == jpmq:
		r.notef("%s: this version of JPMQ does not say when dedup_by or a topic drops a message; upgrade it to have those held back", d.name)
	}
	return nil
}

//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/Azure/go-amqp"
)

// A crowd is consumers or subscribers that each select the jobs that are due at their own time.
type crowd struct {
	node, kind string
	sp         string // with the link's number for %[1]d
	one, many  load
}

var crowds = func() (all []crowd) {
	for _, node := range []string{"consumer", "subscription"} {
		for _, sp := range [][2]string{{"equality", "due = %[1]d"}, {"IN", "due IN (%[1]d, 1000%[1]d)"}, {"range", "due BETWEEN %[1]d AND %[1]d.5"}} {
			all = append(all, crowd{node, sp[0], sp[1], newLoad(fmt.Sprintf("One %s, %s SP", node, sp[0])), newLoad(fmt.Sprintf("5,000 %ss, %s SPs", node, sp[0]))})
		}
	}
	return all
}()

// selections sends jobs through one SP, and through thousands of which each job matches one.
func selections(ctx context.Context, t *turn) error {
	defer t.stop()
	for _, c := range crowds {
		if err := t.withRig(ctx, nil, func(r *rig) { c.measure(r, c.one, 1) }); err != nil {
			return err
		}
		if err := t.withRig(ctx, nil, func(r *rig) { c.measure(r, c.many, r.scaled(5000)) }); err != nil {
			return err
		}
	}
	return nil
}

func (c crowd) measure(r *rig, l load, links int) {
	const linksPerConnection = 500
	kind := map[string]string{"consumer": "QUEUE", "subscription": "TOPIC"}[c.node]
	r.define("%s DEFINE %s jobs; ACCEPT Job; END;", jobType, kind)
	each := max(1, r.scaled(100_000)/links)
	receivers := make([]*amqp.Receiver, links)
	var conn *client
	for i := range receivers {
		if i%linksPerConnection == 0 {
			conn = r.dial()
		}
		receivers[i] = conn.receiver("jobs", fmt.Sprintf(c.sp, i), "", each)
	}
	from := r.dial()
	sender := from.sender("jobs")
	r.recordLoad(l, each*links, func() {
		together(links+1, func(i int) {
			if i < links {
				r.receiveOwn(receivers[i], i, links, each)
				return
			}
			from.sendEach(sender, func(id int) *amqp.Message { return job{id: int64(id), due: int64(id % links)}.message() }, each*links, 1000)
		})
	})
}

// receiveOwn wants exactly the jobs of one link among several, in order.
func (r *rig) receiveOwn(l *amqp.Receiver, number, links, count int) {
	for i := 0; i < count && r.ok(nil); i++ {
		m, err := l.Receive(r.ctx, nil)
		if !r.ok(err) {
			return
		}
		if got, want := fieldOf(m, "id"), int64(number+i*links); got != want {
			r.ok(fmt.Errorf("link %d got the job %d, want %d", number, got, want))
		}
		r.ok(l.AcceptMessage(r.ctx, m))
	}
}

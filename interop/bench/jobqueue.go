//go:build linux

package main

import (
	"github.com/Azure/go-amqp"
)

const jobType = `DEFINE MESSAGETYPE Job; NODE job; id: INTEGER; due: INTEGER; x: REAL; y: REAL; pay: REAL; END; ROOT job; END;`

// A jobQueue is JPMQ as a jobStore.
type jobQueue struct {
	*directConn
	sendJobs func([]job)
}

func newJobQueue(r *rig) *jobQueue {
	r.define("%s DEFINE QUEUE jobs; ACCEPT Job; END;", jobType)
	c := r.dialDirect()
	sender := c.sender("jobs")
	return &jobQueue{c, func(jobs []job) { c.send(sender, jobs) }}
}

func (j job) message() *amqp.Message {
	return &amqp.Message{Value: map[string]any{"id": j.id, "due": j.due, "x": j.x, "y": j.y, "pay": j.pay}}
}

// fieldOf returns an integer of a job's body, or -1.
func fieldOf(m *amqp.Message, name string) int64 {
	body, _ := m.Value.(map[string]any)
	if n, ok := body[name].(int64); ok {
		return n
	}
	return -1
}

func (jq *jobQueue) add(jobs []job) { jq.sendJobs(jobs) }

// prepare has nothing to do: nobody declares an index.
func (*jobQueue) prepare(*query) {}

func (jq *jobQueue) connect() dequeuer { return dequeuerOf(jq.dialDirect().takeOne) }

// connectStock is connect through go-amqp.
func (jq *jobQueue) connectStock() dequeuer { return dequeuerOf(jq.dial().takeOne) }

func dequeuerOf(takeOne func(address, sp, of string) int64) dequeuer {
	return func(q *query, courier job) int64 {
		sp, of := q.texts(courier)
		return takeOne("jobs", sp, of)
	}
}

// takeOne attaches, takes a job, accepts it and detaches, which waits for the disk.
func (c *client) takeOne(address, sp, of string) (id int64) {
	l := c.receiver(address, sp, of, 1)
	if !c.ok(nil) {
		return -1
	}
	m, err := l.Receive(c.ctx, nil)
	if !c.ok(err) {
		return -1
	}
	c.ok(l.AcceptMessage(c.ctx, m))
	c.detach(l)
	return fieldOf(m, "id")
}

package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"

	"github.com/Azure/go-amqp"
)

// A Tx is a transaction under way. It belongs to the function that it was given to, and
// is not for concurrent use.
type Tx struct {
	client *Client
	conn   *connection // from its first step on
	name   string      // once the broker knows of it
	sends  int
	taken  []*Delivery
	err    error // which keeps it from committing
	// blameless says that the broker lacked the room for a step, which is no message's fault.
	blameless bool
}

// Transact calls work once, and commits what that has enqueued and dequeued: all of it or none.
// A delivery that work releases, fails or rejects is settled at once, and is no part of that.
//
// If work returns an error or panics, or an Enqueue failed, nothing is sent, and the dequeued
// messages go back as failed deliveries. No failure is counted if ctx has ended, or if the
// broker lacked room: see [Error.NoRoom].
// Only after [ErrInDoubt] can the transaction have taken effect despite an error.
func (c *Client) Transact(ctx context.Context, work func(tx *Tx) error) error {
	tx := &Tx{client: c}
	committed := false
	defer func() { tx.end(ctx, committed) }()
	err := work(tx)
	if err == nil {
		err = tx.commit(ctx)
	}
	committed = err == nil
	tx.blameless = tx.blameless || lacksRoom(tx.err) || lacksRoom(err)
	return err
}

// Dequeue is [Client.Dequeue] for a message that the commit removes.
func (tx *Tx) Dequeue(ctx context.Context, q Query, into any) (d *Delivery, err error) {
	switch {
	case tx.err != nil:
		return nil, tx.err
	case tx.conn == nil:
		d, err = tx.client.Dequeue(ctx, q, into)
	default:
		d, err = tx.dequeueAgain(ctx, q, into)
	}
	if err != nil {
		tx.blameless = tx.blameless || errors.Is(err, ErrLimit)
		return nil, err
	}
	tx.conn = d.conn
	if tx.err = tx.hold(ctx, d); tx.err != nil {
		_ = d.Release(ctx) // work has not seen it; tx.err is the error that matters
		return nil, tx.err
	}
	d.inTx = true
	tx.taken = append(tx.taken, d)
	return d, nil
}

// dequeueAgain keeps to the transaction's connection.
func (tx *Tx) dequeueAgain(ctx context.Context, q Query, into any) (*Delivery, error) {
	properties, err := q.linkProperties(tx.conn.creates)
	if err != nil {
		return nil, err
	}
	d, err := tx.client.dequeueOn(ctx, tx.conn, q.Queue, properties, into)
	if tx.conn.lost(err) {
		tx.err = rolledBack(err)
		return nil, tx.err
	}
	return d, explain(err)
}

// hold tells the broker that a delivery is the transaction's, for its timeout and its operators.
func (tx *Tx) hold(ctx context.Context, d *Delivery) error {
	if err := tx.begin(ctx); err != nil {
		return err
	}
	return beforeCommit(tx.control(ctx, "hold", []any{d.Message.DeliveryTag}))
}

// Enqueue is [Client.Enqueue] for a message that the commit stores.
func (tx *Tx) Enqueue(ctx context.Context, address string, body any) error {
	if tx.err == nil {
		tx.err = tx.stage(ctx, address, body)
	}
	return tx.err
}

func (tx *Tx) stage(ctx context.Context, address string, body any) error {
	m, err := encode(address, body)
	if err != nil {
		return err
	}
	if err := tx.begin(ctx); err != nil {
		return err
	}
	annotations := amqp.Annotations{}
	maps.Copy(annotations, m.DeliveryAnnotations)
	annotations["x-opt-jpmq-txn"] = tx.name
	m.DeliveryAnnotations = annotations
	tx.sends++
	return beforeCommit(tx.conn.send(ctx, address, m))
}

func (tx *Tx) begin(ctx context.Context) (err error) {
	if tx.conn == nil {
		tx.conn, err = tx.client.connect(ctx)
	}
	if err != nil || tx.name != "" {
		return err
	}
	tx.name = rand.Text()
	return beforeCommit(tx.control(ctx, "begin", nil))
}

func (tx *Tx) commit(ctx context.Context) error {
	if tx.err != nil || tx.conn == nil {
		return tx.err
	}
	if err := tx.begin(ctx); err != nil {
		return err
	}
	if !tx.conn.alive() {
		return rolledBack(cmp.Or(tx.conn.Err(), ErrClosed))
	}
	tags := []any{}
	for _, d := range tx.taken {
		if !d.settled.Load() {
			tags = append(tags, d.Message.DeliveryTag)
		}
	}
	return tx.control(ctx, "commit", tags)
}

// end lets go of all that the transaction has. None of that can change its fate: a broker that
// does not hear of it has lost the connection, and lets go by itself.
func (tx *Tx) end(ctx context.Context, committed bool) {
	tx.err = fmt.Errorf("%w: the transaction has ended", ErrClosed)
	if !committed && tx.name != "" {
		ctx, cancel := tx.client.tidying(ctx)
		defer cancel()
		_ = tx.control(ctx, "rollback", nil)
	}
	for _, d := range tx.taken {
		d.inTx = false
		switch {
		case committed:
			_ = d.Accept(ctx)
		case ctx.Err() != nil, tx.blameless:
			_ = d.Release(ctx)
		default:
			_ = d.Fail(ctx)
		}
	}
}

func (tx *Tx) control(ctx context.Context, verb string, tags []any) error {
	return tx.conn.send(ctx, "$txn", amqp.Message{
		Properties:            &amqp.MessageProperties{Subject: &verb},
		ApplicationProperties: map[string]any{"jpmq_txn": tx.name, "jpmq_sends": tx.sends},
		Value:                 tags,
	})
}

// beforeCommit rewords the error of a step that got no answer. With no commit to follow, there is no doubt.
func beforeCommit(err error) error {
	if doubt, ok := errors.AsType[doubtError](err); ok {
		return rolledBack(doubt.cause)
	}
	return err
}

func rolledBack(cause error) error { return fmt.Errorf("%w: %w", ErrRolledBack, withoutKind(cause)) }

package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// The application properties of a message to $txn.
const (
	txnNameProperty  = "jpmq_txn"
	txnSendsProperty = "jpmq_sends"
)

func errNotOpen(name string) error {
	return fmt.Errorf("no transaction named %s is open on this connection", quote(name))
}

// controlTxn handles a message to $txn: transactions for clients that have no API for them.
func (l *inLink) controlTxn(d *amqp.Delivery) {
	const longestName = 255
	c, m := l.conn, &l.conn.message
	v, _ := m.AppProperty(txnNameProperty)
	if !v.Kind().IsText() || len(v.Bytes()) == 0 || len(v.Bytes()) > longestName {
		l.answer(d, fmt.Errorf("a message to %s needs the application property %s: a string of 1 to %d bytes that names the transaction",
			txnAddress, txnNameProperty, longestName))
		return
	}
	name, verb := string(v.Bytes()), string(m.Property(message.Subject).Bytes())
	switch t := c.named[name]; {
	case verb == "begin" && t != nil:
		l.answer(d, fmt.Errorf("the transaction %s is open already", quote(name)))
	case verb == "begin":
		t, err := c.begin(l)
		if err == nil {
			t.core.Name, c.named[name] = name, t
		}
		l.answer(d, err)
	case verb != "hold" && verb != "commit" && verb != "rollback":
		l.answer(d, fmt.Errorf("the subject of a message to %s must be begin, hold, commit or rollback, got %s", txnAddress, quote(verb)))
	case t == nil:
		l.answer(d, errNotOpen(name))
	case verb == "hold" && t.expired != nil:
		l.answer(d, t.expired)
	case verb == "hold":
		err := c.consume(t, m.Body(), true)
		if err != nil {
			t.core.Doom(err)
		}
		l.answer(d, err)
	case verb == "rollback":
		delete(c.named, name)
		c.rollBack(t, true)
		l.answer(d, nil)
	default:
		delete(c.named, name)
		unlisted := cmp.Or(c.consume(t, m.Body(), false), t.checkHolds())
		if err := errors.Join(t.checkSends(m), unlisted); err != nil {
			t.core.Doom(err)
		}
		l.unstored++
		c.commit(t, func(err error) {
			l.unstored--
			l.answer(d, err)
		})
	}
}

// misplacedTxn returns the open transaction that a message names anywhere but in the
// right delivery annotation, and the error for it. Its sender means it to be in that
// transaction, so it must not be stored at once.
func (c *conn) misplacedTxn(m *message.Message) (*txn, error) {
	if len(c.named) == 0 {
		return nil, nil
	}
	places := []struct {
		name string
		get  func(key string) (codec.Value, bool)
	}{{"application property", m.AppProperty}, {"message annotation", m.Annotation}, {"delivery annotation", m.DeliveryAnnotation}}
	for _, place := range places {
		for _, key := range []string{txnNameProperty, txnAnnotation} {
			name, _ := place.get(key)
			if t := c.named[string(name.Bytes())]; t != nil {
				return t, fmt.Errorf("the message names the transaction %s in the %s %s; a send joins one only by the delivery annotation %s",
					quote(string(name.Bytes())), place.name, key, txnAnnotation)
			}
		}
	}
	return nil, nil
}

// checkSends keeps a commit from overtaking a send on another link.
func (t *txn) checkSends(m *message.Message) error {
	v, _ := m.AppProperty(txnSendsProperty)
	stated, ok := v.Int()
	switch {
	case !ok && !v.IsNull():
		return fmt.Errorf("%s must be an integer, got %s", txnSendsProperty, v.Kind())
	case stated != t.sends:
		return fmt.Errorf("%s says %d, but the transaction has had %d sends", txnSendsProperty, stated, t.sends)
	}
	return nil
}

// checkHolds keeps a commit from consuming a delivery that it does not list.
func (t *txn) checkHolds() error {
	if slices.ContainsFunc(t.order, func(h *held) bool { return t.parts[h].tentative }) {
		return errors.New("a hold named a delivery that the commit does not list; list it, or settle it first")
	}
	return nil
}

// consume adds the deliveries whose tags a commit lists or, tentatively, a hold.
func (c *conn) consume(t *txn, body message.Body, tentative bool) error {
	const want = "the body of a hold or a commit must be a list or array of delivery tags"
	if body.Kind == message.BodyData {
		if len(body.Data(nil)) > 0 {
			return errors.New(want + ", got data sections")
		}
		return nil
	}
	for list := range body.Sections() {
		switch kind := list.Kind(); {
		case kind == codec.KindNull, (kind.IsText() || kind == codec.KindBinary) && len(list.Bytes()) == 0:
			continue
		case kind != codec.KindList && kind != codec.KindArray:
			return fmt.Errorf("%s, got %s", want, kind)
		}
		tags := list.Items()
		for tag, ok := tags.Next(); ok; tag, ok = tags.Next() {
			if tag.Kind() != codec.KindBinary {
				return fmt.Errorf("%s, each a binary, got %s", want, tag.Kind())
			}
			h := c.heldByTag(tag.Bytes())
			if h == nil || h.consumed || h.link.browsing || h.txn != nil && h.txn != t {
				return fmt.Errorf("this connection does not hold a delivery with the tag %.32x; it may have been settled, "+
					"or have gone back when its link ended, as after ack_timeout", tag.Bytes())
			}
			t.add(h, amqp.Accepted(), core.Outcome{Verdict: core.Accepted})
			t.parts[h].tentative = tentative
		}
		if err := tags.Err(); err != nil {
			return fmt.Errorf("%s: %w", want, err)
		}
	}
	return nil
}

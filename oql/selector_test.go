package oql

import (
	"math"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

func TestSelectorRules(t *testing.T) {
	env := envOf(message.Builder{Data: []byte(sampleOrder), AppProperties: codec.Map{
		{Key: "color", Value: "blue"}, {Key: "weight", Value: int32(2500)}, {Key: "ratio", Value: float32(1.1)},
		{Key: "digits", Value: "2"}, {Key: "urgent", Value: true}, {Key: "ship-to", Value: "Köln"}, {Key: "$x_1", Value: 1},
		{Key: "CASE", Value: 5}, {Key: "DATE", Value: 6}, {Key: "at", Value: time.UnixMilli(1234)}, {Key: "JMSColor", Value: "red"},
	}})
	checkValues(t, selector, env, `
		color = 'blue' and weight > 2000  => TRUE
		Color                             => NULL
		id                                => NULL
		"ship-to"                         => 'Köln'
		$x_1 + CASE + DATE                => 12
		JMSColor                          => 'red'
		at                                => 1234
		7 / 2                             => 3
		-7 / 2                            => -3
		weight / 1000                     => 2
		weight / 1000.                    => 2.5
		weight / 1000 * 1.0               => 2.0
		weight % 7                        => 1
		weight / 0                        => NULL
		-9223372036854775808 / -1         => NULL
		+weight --1                       => 2501
		0x1F + 0X1e+1                     => 62
		017                               => 15
		0b101 + 1_000                     => 1005
		57L + 0l + 0xAL                   => 67
		0xFFFFFFFFFFFFFFFFL               => -1
		7E3 + -57.9e2 + .5 + 7. + 2d      => 1219.5
		09.5                              => 9.5
		ratio = 1.1f                      => TRUE
		ratio = 1.1                       => FALSE
		weight = 2500.0                   => TRUE
		digits = 2                        => FALSE
		digits <> 2                       => FALSE
		digits > 1                        => FALSE
		NOT digits = 2                    => TRUE
		'a' = 1                           => FALSE
		JMSPriority = 'high'              => FALSE
		color > digits                    => FALSE
		digits + 1                        => NULL
		weight + 1 + missing              => NULL
		missing = 1                       => NULL
		missing <> 1                      => NULL
		missing IS NULL AND color IS NOT NULL => TRUE
		urgent                            => TRUE
		NOT urgent OR urgent = FALSE      => FALSE
		NOT color                         => NULL
		missing OR urgent                 => TRUE
		weight BETWEEN 2500 AND 2600      => TRUE
		weight NOT BETWEEN 2500 AND 2600  => FALSE
		weight NOT BETWEEN 1 AND 2        => TRUE
		color BETWEEN 1 AND 2             => FALSE
		color NOT BETWEEN 1 AND 2         => FALSE
		missing NOT BETWEEN 1 AND 2       => NULL
		color IN ('red', 'blue')          => TRUE
		weight IN ('2500')                => FALSE
		weight NOT IN ('2500')            => TRUE
		missing NOT IN ('a')              => NULL
		color LIKE 'b_u%'                 => TRUE
		color LIKE '\_%' ESCAPE '\'       => FALSE
		weight LIKE '2%'                  => FALSE
		missing NOT LIKE '%'              => NULL`)
}

func TestSelectorHeaders(t *testing.T) {
	checkValues(t, selector, envOf(message.Builder{}), `
		JMSPriority      => 4
		JMSDeliveryMode  => 'NON_PERSISTENT'
		JMSTimestamp     => 0
		JMSExpiration    => 0
		JMSMessageID     => NULL
		JMSCorrelationID => NULL
		JMSType          => NULL
		JMSXGroupID      => NULL
		JMSXGroupSeq     => NULL
		JMSXUserID       => NULL`)

	b := message.Builder{Header: &message.Header{Durable: true, Priority: 200, TTL: 500, HasTTL: true}}
	checkValues(t, selector, envOf(b), "JMSExpiration => 1769947200500")
	b.Properties[message.Subject] = "car"
	b.Properties[message.CreationTime] = time.UnixMilli(1000)
	b.Properties[message.AbsoluteExpiryTime] = time.UnixMilli(2000)
	b.Properties[message.GroupID] = "g"
	b.Properties[message.GroupSequence] = uint32(math.MaxUint32)
	b.Properties[message.UserID] = []byte("ann")
	checkValues(t, selector, envOf(b), `
		JMSPriority     => 9
		JMSDeliveryMode => 'PERSISTENT'
		JMSTimestamp    => 1000
		JMSExpiration   => 2000
		JMSType         => 'car'
		JMSXGroupID     => 'g'
		JMSXGroupSeq    => -1
		JMSXUserID      => 'ann'`)
}

func TestSelectorIDs(t *testing.T) {
	for _, c := range []struct {
		id                   any
		message, correlation string
	}{
		{id: "ID:abc:1", message: "ID:abc:1"},
		{id: "ID:AMQP_OTHER:1", message: "ID:AMQP_OTHER:1"},
		{id: "abc", message: "ID:AMQP_NO_PREFIX:abc", correlation: "abc"},
		{id: "ID:AMQP_ULONG:5", message: "ID:AMQP_STRING:ID:AMQP_ULONG:5"},
		{id: uint64(math.MaxUint64), message: "ID:AMQP_ULONG:18446744073709551615"},
		{id: []byte{0xAB, 0x01}, message: "ID:AMQP_BINARY:AB01"},
		{id: codec.UUID{0: 0xAB, 15: 1}, message: "ID:AMQP_UUID:ab000000-0000-0000-0000-000000000001"},
	} {
		var b message.Builder
		b.Properties[message.MessageID], b.Properties[message.CorrelationID] = c.id, c.id
		if c.correlation == "" {
			c.correlation = c.message
		}
		checkValues(t, selector, envOf(b), "JMSMessageID => '"+c.message+"'\nJMSCorrelationID => '"+c.correlation+"'")
	}
}

func TestBlankSelectorSelectsEverything(t *testing.T) {
	blank := selector(" \t\n")
	if ok, err := must(CompileFilter([]*Expr{blank}, nil)).Match(new(Env)); !ok || err != nil {
		t.Errorf("Match = %v, %v", ok, err)
	}
	if ix, _ := indexOf(t, nil, blank); ix.ID() != "" {
		t.Errorf("its view is %q, not the queue's own", ix.ID())
	}
}

//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

const (
	// A message's id is idPrefix and its number in idDigits digits.
	idPrefix = "purchase-no-"
	idDigits = 7
	// One message that breaks the type is added for this many that fit it.
	brokenEvery = 500
)

// A backlog is the messages to move, by number.
type backlog struct {
	encoded      [][]byte
	sound, broke []int
}

func newBacklog(count int, random *rand.Rand) *backlog {
	b := &backlog{}
	add := func(list *[]int, total any) {
		*list = append(*list, len(b.encoded))
		b.encoded = append(b.encoded, purchase(len(b.encoded), total, random))
	}
	for i := range count {
		if i%brokenEvery == 0 {
			add(&b.broke, "9,80")
		}
		add(&b.sound, float64(random.IntN(100_000))/100)
	}
	return b
}

// purchase encodes a message in one of the forms that producers use.
func purchase(number int, total any, random *rand.Rand) []byte {
	b := message.Builder{
		Header:        &message.Header{Durable: true, Priority: message.DefaultPriority},
		AppProperties: codec.Map{{Key: "shop", Value: int32(random.IntN(50))}},
	}
	b.Properties[message.MessageID] = fmt.Sprintf("%s%0*d", idPrefix, idDigits, number)
	fields := codec.Map{
		{Key: "id", Value: int64(number)}, {Key: "customer", Value: fmt.Sprint("Müller ", random.IntN(1000))},
		{Key: "total", Value: total}, {Key: "note", Value: strings.Repeat("x", random.IntN(400))},
	}
	object := map[string]any{}
	for _, f := range fields {
		object[f.Key.(string)] = f.Value
	}
	text, err := json.Marshal(object)
	if err != nil {
		panic(err)
	}
	jms := func(kind int8) codec.Map {
		return codec.Map{{Key: codec.Symbol("x-opt-jms-msg-type"), Value: kind}, {Key: codec.Symbol("x-opt-jms-dest"), Value: int8(0)}}
	}
	switch random.IntN(4) {
	case 0:
		b.Data = text
	case 1:
		b.Data, b.Properties[message.ContentType] = text, "application/json"
	case 2: // a TextMessage
		b.Value, b.Annotations = string(text), jms(5)
	case 3: // a MapMessage
		b.Value, b.Annotations = fields, jms(2)
	}
	return encode(b)
}

func encode(b message.Builder) []byte {
	encoded, err := b.Append(nil)
	if err != nil {
		panic(err)
	}
	return encoded
}

// bare cuts off the sections that a broker may change: the header and the annotations.
func bare(encoded []byte) []byte {
	const properties = 0x73
	for {
		section, rest, err := codec.Read(encoded)
		descriptor, _ := section.Described()
		if code, ok := descriptor.Uint(); err != nil || !ok || code >= properties {
			return encoded
		}
		encoded = rest
	}
}

// A tally compares what a queue holds with what it should.
type tally struct{ lost, changed, strays, twice, late int }

func (b *backlog) tally(want []int, got [][]byte) tally {
	var t tally
	copies := make(map[int]int, len(want))
	for _, number := range want {
		copies[number] = 0
	}
	highest := -1
	for _, encoded := range got {
		number, _, ok := nextNumber(bare(encoded))
		before, wanted := copies[number]
		switch {
		case !ok || !wanted:
			t.strays++
			continue
		case !bytes.Equal(bare(encoded), bare(b.encoded[number])):
			t.changed++
		case before > 0:
			t.twice++
		case number < highest:
			t.late++
		}
		copies[number]++
		highest = max(highest, number)
	}
	for _, n := range copies {
		if n == 0 {
			t.lost++
		}
	}
	return t
}

func (t tally) check(mayRepeat bool) error {
	if t.lost+t.changed+t.strays > 0 || t.twice > 0 && !mayRepeat {
		return fmt.Errorf("%d messages are lost, %d changed, %d out of place and %d there twice", t.lost, t.changed, t.strays, t.twice)
	}
	return nil
}

// nextNumber finds the first whole message id in some bytes.
func nextNumber(data []byte) (number int, rest []byte, ok bool) {
	_, rest, ok = bytes.Cut(data, []byte(idPrefix))
	if !ok || len(rest) < idDigits {
		return 0, data, false
	}
	number, err := strconv.Atoi(string(rest[:idDigits]))
	return number, rest[idDigits:], err == nil
}

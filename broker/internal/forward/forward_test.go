package forward_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/forward"
)

const (
	header uint64 = 0x70 + iota
	deliveryAnnotations
	annotations
	properties
	appProperties
	data
)

type sym = codec.Symbol

func encode(values ...any) (b []byte) {
	for _, v := range values {
		var err error
		if b, err = codec.Append(b, v); err != nil {
			panic(err)
		}
	}
	return b
}

func section(descriptor, content any) []byte {
	return encode(codec.Described{Descriptor: descriptor, Value: content})
}

func pairs(items ...any) (m codec.Map) {
	for pair := range slices.Chunk(items, 2) {
		m = append(m, codec.Pair{Key: pair[0], Value: pair[1]})
	}
	return m
}

func expiringAt(ms int64) []any {
	return []any{"id", nil, nil, "subject", nil, nil, nil, nil, time.UnixMilli(ms), nil, "group"}
}

func redelivered(h message.Header) message.Header {
	h.DeliveryCount++
	return h
}

func opener(raw []byte) func() io.Reader {
	return func() io.Reader { return bytes.NewReader(raw) }
}

func readAll(t testing.TB, raw []byte, c forward.Changes) []byte {
	t.Helper()
	m, err := forward.Open(opener(raw), c)
	if err != nil {
		t.Fatalf("%.200x: %v", raw, err)
	}
	got, err := io.ReadAll(m)
	if err != nil || len(got) != m.Size() {
		t.Fatalf("%.200x: read %d bytes of %d: %v", raw, len(got), m.Size(), err)
	}
	return got
}

// canonical encodes a message's annotations as AppendForward does, which picks the shortest preamble.
func canonical(t testing.TB, raw []byte) []byte {
	t.Helper()
	var m message.Message
	if err := m.Parse(raw); err != nil {
		t.Fatalf("%.200x: %v", raw, err)
	}
	return m.AppendForward(nil, m.Header, nil)
}

// agree checks the result against AppendForward, if raw is a message.
func agree(t testing.TB, raw, set []byte) {
	t.Helper()
	changes := forward.Changes{Header: redelivered, Annotations: set}
	var m message.Message
	if m.Parse(raw) != nil {
		if out, err := forward.Open(opener(raw), changes); err == nil {
			_, _ = io.Copy(io.Discard, out) // it need only end
		}
		return
	}
	got, want := readAll(t, raw, changes), m.AppendForward(nil, redelivered(m.Header), set)
	const preambleGrowth = 6 // from map8 to map32
	if !bytes.Equal(canonical(t, got), want) || len(got) > len(want)+preambleGrowth {
		t.Fatalf("%.200x\n got %.200x\nwant %.200x", raw, got, want)
	}
}

var sets = [][]byte{
	nil,
	encode(sym("a"), nil),
	encode(sym("a"), "new", sym("b"), nil, uint64(7), true, sym("a"), "newer", sym("z"), 1.5),
}

func anyMessage(rng *rand.Rand) (raw []byte) {
	long := strings.Repeat("x", rng.IntN(1<<rng.IntN(18)))
	for _, choices := range [][][]byte{
		{section(header, []any{}), section(header, []any{true, uint8(9), uint32(50), nil, uint32(3), long}), section(sym("amqp:header:list"), []any{true})},
		{section(deliveryAnnotations, pairs(sym("a"), long))},
		{
			section(annotations, codec.Map{}), section(annotations, pairs(sym("a"), long)),
			section(sym("amqp:message-annotations:map"), pairs(sym(long), int64(1), sym("b"), []any{long}, uint64(7), nil, sym("c"), "kept")),
		},
		{section(properties, []any{long}), section(properties, expiringAt(1000))},
		{section(appProperties, pairs("p", long))},
		{section(data, []byte(long))},
	} {
		if rng.IntN(3) > 0 {
			raw = append(raw, choices[rng.IntN(len(choices))]...)
		}
	}
	return raw
}

func TestAgreesWithAppendForward(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 1000 {
		raw := anyMessage(rng)
		canonical(t, raw) // or agree would compare nothing
		agree(t, raw, sets[i%len(sets)])
	}
}

func FuzzForward(f *testing.F) {
	rng := rand.New(rand.NewPCG(2, 2))
	for i := range 80 {
		if raw := anyMessage(rng); len(raw) < 300 {
			f.Add(raw, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte, set uint8) {
		agree(t, raw, sets[int(set)%len(sets)])
		var m message.Message
		if m.Parse(raw) == nil {
			canonical(t, readAll(t, raw, forward.Changes{Header: redelivered, LapsedKey: "a", Now: 1 << 62}))
		}
	})
}

func TestOnlyALapsedExpiryMovesToAnAnnotation(t *testing.T) {
	body := section(data, []byte("body"))
	raw := slices.Concat(section(annotations, pairs(sym("lapsed"), "forged")), section(properties, expiringAt(1000)), body)
	changes := forward.Changes{Header: func(h message.Header) message.Header { return h }, LapsedKey: "lapsed", Now: 999}
	if got := canonical(t, readAll(t, raw, changes)); !bytes.Equal(got, canonical(t, raw)) {
		t.Errorf("before it lapses: %x", got)
	}

	changes.Now = 1000
	fields := expiringAt(0)
	fields[message.AbsoluteExpiryTime] = nil
	want := canonical(t, slices.Concat(section(annotations, pairs(sym("lapsed"), time.UnixMilli(1000))), section(properties, fields), body))
	if got := readAll(t, raw, changes); !bytes.Equal(reencoded(t, got), want) {
		t.Errorf("\n got %x\nwant %x", got, want)
	}
}

func reencoded(t *testing.T, raw []byte) (out []byte) {
	for len(raw) > 0 {
		v, rest, err := codec.Decode(raw)
		if err != nil {
			t.Fatal(err)
		}
		out, raw = append(out, encode(v)...), rest
	}
	return canonical(t, out)
}

func TestAFailingSourceNeverGivesAWholeMessage(t *testing.T) {
	raw := slices.Concat(section(header, []any{true}), section(annotations, pairs(sym("a"), "old")), section(data, []byte("body")))
	changes, damage := forward.Changes{Header: redelivered, Annotations: sets[2]}, errors.New("damage")
	for good := range len(raw) + 1 {
		failing := func() io.Reader { return io.MultiReader(bytes.NewReader(raw[:good]), iotest.ErrReader(damage)) }
		if _, err := forward.Open(failing, changes); !errors.Is(err, damage) {
			t.Errorf("failing at byte %d, Open gave %v", good, err)
		}

		sources := []io.Reader{bytes.NewReader(raw), failing()}
		m, err := forward.Open(func() io.Reader {
			next := sources[0]
			sources = sources[1:]
			return next
		}, changes)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(iotest.OneByteReader(m)); !errors.Is(err, damage) || len(got) >= m.Size() {
			t.Errorf("failing later at byte %d, read %d of %d: %v", good, len(got), m.Size(), err)
		}
	}
}

func TestMemoryDoesNotGrowWithAnySection(t *testing.T) {
	long := strings.Repeat("x", 2<<20)
	raw := slices.Concat(section(header, []any{nil, nil, nil, nil, nil, long}), section(deliveryAnnotations, pairs(sym("d"), long)),
		section(annotations, pairs(sym(long), long)), section(properties, []any{long}), section(data, []byte(long)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m, err := forward.Open(opener(raw), forward.Changes{Header: redelivered, Annotations: sets[2]})
	if err == nil {
		_, err = io.Copy(io.Discard, m)
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 256<<10 {
		t.Errorf("allocated %d bytes: %v", used, err)
	}
}

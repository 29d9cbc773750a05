package eval

import (
	"bytes"
	"slices"

	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// Index files the messages that pass a filter under keys: a partition, made of
// some of the message's values, then its place in an order.
type Index struct {
	filter Filter            // whose program also covers the partition
	fixed  []fn[value.Value] // the partition's single values
	varied turn[struct{}]    // collects its last value, if that has many; else nil
	order  order
}

// span is a stretch of Machine.encoded.
type span struct{ start, end int }

// CompileIndex compiles an index that is partitioned by the subjects of
// equalities, of which only the last may have many values. It also returns the
// partition that holds the messages for which they are all TRUE.
func CompileIndex(conditions []*check.Expr, equalities []check.Equality, keys []OrderKey) (ix Index, partition []byte) {
	var c compiler
	for _, eq := range equalities {
		partition = value.AppendIdentity(partition, eq.Constant)
		if len(eq.Loops) == 0 {
			ix.fixed = append(ix.fixed, c.tagged(eq.X))
		} else {
			ix.varied = fold(&c, eq.Loops, func() turn[struct{}] { return collect(c.tagged(eq.X), value.AppendIdentity) })
		}
	}
	ix.filter, ix.order = c.filter(conditions), compileOrder(keys)
	return ix, partition
}

// Needs returns what Keys reads.
func (ix *Index) Needs() Needs { return ix.filter.With(ix.order.Needs) }

func collect(x fn[value.Value], encode func([]byte, value.Value) []byte) turn[struct{}] {
	return func(m *Machine, none struct{}) (struct{}, bool) {
		if v, ok := x(m); ok && m.read(len(v.Bytes())) {
			start := len(m.encoded)
			m.encoded = encode(m.encoded, v)
			m.spans = append(m.spans, span{start, len(m.encoded)})
			m.spend(len(m.encoded) - start)
		}
		return none, true
	}
}

// Keys yields the message's key in each of its partitions.
func (ix *Index) Keys(m *Machine, yield func(key []byte, partitionLen int)) error {
	if !ix.filter.holds(m) || !ix.partition(m) {
		return m.err()
	}
	fixed, spentOnFilter := len(m.key), m.spent()
	if ix.varied == nil {
		var err error
		m.key, err = ix.order.append(m.key, m)
		if !m.interrupted {
			yield(m.key, fixed)
		}
		return err
	}

	var err error
	m.order, err = ix.order.append(recycle(m.order), m)
	if m.interrupted {
		return err
	}
	// Each further partition costs a copy of the key, here and in the caller.
	m.resume(spentOnFilter)
	if !m.spend((len(m.spans) - 1) * (fixed + len(m.order))) {
		return m.err()
	}
	for _, s := range m.spans {
		m.key = append(append(m.key[:fixed], m.encoded[s.start:s.end]...), m.order...)
		yield(m.key, len(m.key)-len(m.order))
	}
	return err
}

// partition puts the single values in m.key, and the distinct many values in
// m.spans. It reports whether the message is in any partition.
func (ix *Index) partition(m *Machine) bool {
	m.key = recycle(m.key)
	for _, x := range ix.fixed {
		v, ok := x(m)
		if !ok || !m.read(len(v.Bytes())) {
			return false
		}
		m.key = value.AppendIdentity(m.key, v)
	}
	if ix.varied == nil {
		return true
	}
	m.encoded, m.spans = recycle(m.encoded), recycle(m.spans)
	if ix.varied(m, struct{}{}); m.steps < 0 {
		return false
	}
	compare := func(a, b span) int { return bytes.Compare(m.encoded[a.start:a.end], m.encoded[b.start:b.end]) }
	slices.SortFunc(m.spans, compare)
	m.spans = slices.CompactFunc(m.spans, func(a, b span) bool { return compare(a, b) == 0 })
	return len(m.spans) > 0
}

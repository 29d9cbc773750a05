// Package quantity reads and writes amounts that have units, such as 64MiB and 1h30m.
package quantity

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// A Measure is a kind of quantity.
type Measure struct {
	Units   []Unit // largest first; the last has the size 1
	AnyCase bool
	Most    int64
}

// A Unit is a multiple of the smallest one.
type Unit struct {
	Name string
	Size int64
}

// Bytes is the measure of sizes.
var Bytes = Measure{
	Units: []Unit{
		{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9},
		{"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1},
	},
	AnyCase: true,
	Most:    1 << 62,
}

// ErrSyntax is a text that is no quantity. The caller knows best what to suggest.
var ErrSyntax = errors.New("not a number with a unit")

var termPattern = regexp.MustCompile(`^ *(\d{1,20}(?:\.\d{1,20})?) *([A-Za-z]+) *`)

// Parse adds up terms such as 1h and 30m, exactly, in the smallest unit.
func (m *Measure) Parse(text string) (int64, error) {
	if text == "" {
		return 0, ErrSyntax
	}
	total := new(big.Rat)
	for text != "" {
		term := termPattern.FindStringSubmatch(text)
		if term == nil || m.sizeOf(term[2]) == 0 {
			return 0, ErrSyntax
		}
		amount, _ := new(big.Rat).SetString(term[1]) // the pattern has checked it
		total.Add(total, amount.Mul(amount, big.NewRat(m.sizeOf(term[2]), 1)))
		text = text[len(term[0]):]
	}
	switch {
	case total.Cmp(big.NewRat(m.Most, 1)) > 0:
		return 0, fmt.Errorf("the value may be at most '%s'", m.Format(m.Most))
	case !total.IsInt():
		return 0, fmt.Errorf("the value must be a multiple of '%s'", m.Format(1))
	}
	return total.Num().Int64(), nil
}

func (m *Measure) sizeOf(name string) int64 {
	for _, u := range m.Units {
		if u.Name == name || m.AnyCase && strings.EqualFold(u.Name, name) {
			return u.Size
		}
	}
	return 0
}

// Format writes n in the largest unit that divides it.
func (m *Measure) Format(n int64) string {
	i := slices.IndexFunc(m.Units, func(u Unit) bool { return n%u.Size == 0 })
	return fmt.Sprintf("%d%s", n/m.Units[i].Size, m.Units[i].Name)
}

package defs

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jpmq/jpmq/internal/quantity"
	"github.com/jpmq/jpmq/typesys/source"
)

// Each set function stores an option's value and returns its canonical text.

func setBool(to *bool, written string) (string, error) {
	canonical := strings.ToUpper(written)
	if canonical != "TRUE" && canonical != "FALSE" {
		return "", expected("TRUE or FALSE", written)
	}
	*to = canonical == "TRUE"
	return canonical, nil
}

func setCount[T int | int64](to *T, written string) (string, error) {
	n, err := strconv.ParseInt(written, 10, 64)
	switch {
	case n == math.MaxInt64 && err != nil, int64(T(n)) != n:
		return "", fmt.Errorf("%s is too large; for no limit, leave the option out", source.Quote(written))
	case err != nil:
		return "", expected("a whole number", written)
	case n <= 0:
		return "", errNotPositive
	}
	*to = T(n)
	return strconv.FormatInt(n, 10), nil
}

func setDuration(to *time.Duration, written string) (string, error) {
	ms, err := durations.parse(written)
	if err != nil {
		return "", err
	}
	*to = time.Duration(ms) * time.Millisecond
	return durations.format(ms), nil
}

func setSize(to *int64, written string) (string, error) {
	if _, err := strconv.ParseInt(written, 10, 64); err == nil {
		written = "'" + written + "B'"
	}
	bytes, err := sizes.parse(written)
	if err != nil {
		return "", err
	}
	*to = bytes
	return sizes.format(bytes), nil
}

var errNotPositive = errors.New("the value must be above zero; for the default, leave the option out")

func expected(wanted, written string) error {
	return fmt.Errorf("expected %s, got %s", wanted, source.Quote(written))
}

// unquote returns the content of one 'text'.
func unquote(written string) (string, bool) {
	if len(written) < 2 || written[0] != '\'' || written[len(written)-1] != '\'' {
		return "", false
	}
	inner := written[1 : len(written)-1]
	return strings.Clone(strings.ReplaceAll(inner, "''", "'")), !strings.Contains(strings.ReplaceAll(inner, "''", ""), "'")
}

// A measure is a kind of quantity that is written with units, in quotes.
type measure struct {
	quantity.Measure
	wanted string
}

const msPerDay = 24 * 3600_000

var (
	// Case matters here, because 'M' could be a month. The maximum leaves room
	// to double a duration, or add it to the present, in nanoseconds.
	durations = measure{
		quantity.Measure{
			Units: []quantity.Unit{
				{Name: "d", Size: msPerDay}, {Name: "h", Size: 3600_000}, {Name: "m", Size: 60_000}, {Name: "s", Size: 1000}, {Name: "ms", Size: 1},
			},
			Most: 36_500 * msPerDay,
		},
		"a duration in quotes, such as '90s' or '1h30m' (the units are ms, s, m, h and d)",
	}
	sizes = measure{quantity.Bytes, "a number of bytes, or a size in quotes such as '64MiB' (the units are B, KiB, MiB, GiB, TiB, kB, MB, GB and TB)"}
)

func (m *measure) parse(written string) (int64, error) {
	text, quoted := unquote(written)
	text, negative := strings.CutPrefix(text, "-")
	n, err := m.Parse(text)
	switch {
	case !quoted || errors.Is(err, quantity.ErrSyntax):
		return 0, expected(m.wanted, written)
	case negative || n == 0 && err == nil:
		return 0, errNotPositive
	}
	return n, err
}

func (m *measure) format(n int64) string { return "'" + m.Format(n) + "'" }

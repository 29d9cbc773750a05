package typesys

import (
	"regexp"
	"time"

	"github.com/jpmq/jpmq/internal/decimal"
)

// DateForms describes the texts that ParseDate takes, for use in a message.
const DateForms = "ISO 8601 text such as 2026-01-31, 2026-01-31T09:30 or 2026-01-31 09:30:00.250+01:00"

// ParseDate returns the instant that ISO 8601 text names, in milliseconds since
// 1970. The text is a date, or a date and a time joined by T or a space.
// Seconds, a fraction and an offset are optional; without an offset the time
// is UTC. Digits finer than a millisecond are dropped. A zone's name in brackets
// may follow an offset, and plays no part. A leap second, 23:59:60 in UTC, is read
// as the last millisecond of its day.
func ParseDate[T string | []byte](text T) (ms int64, ok bool) {
	if len(text) < len("2006-01-02") || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	century, year := twoDigits(text, 0, 99), twoDigits(text, 2, 99)
	month, day := twoDigits(text, 5, 12), twoDigits(text, 8, 31)
	if century < 0 || year < 0 || month < 1 || day < 1 {
		return 0, false
	}
	year += 100 * century
	if day > daysIn(year, month) {
		return 0, false
	}
	ms = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).UnixMilli()
	if len(text) == 10 {
		return ms, true
	}
	if c := text[10]; c != 'T' && c != 't' && c != ' ' {
		return 0, false
	}
	clock, leap, rest, ok := parseClock(text[11:])
	if !ok {
		return 0, false
	}
	offset, ok := parseOffset(withoutZone(rest))
	if !ok {
		return 0, false
	}
	ms += int64(clock - offset)
	if leap && (ms+1)%(24*time.Hour).Milliseconds() != 0 {
		return 0, false
	}
	return ms, true
}

var zoneAlone = regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt ][\d:.,]+(\[.*\]| ?[A-Za-z][\w/]+)$`)

// ExplainDate says what is wrong with a text that ParseDate does not take.
func ExplainDate(text string) string {
	if zoneAlone.MatchString(text) {
		return "a zone name alone does not fix the instant, since zones change their clocks; add Z or an offset, as in 2026-01-31T09:30:00+01:00[Europe/Paris]"
	}
	return "a DATE is an AMQP timestamp or " + DateForms
}

// withoutZone drops the [Europe/Paris] that may follow an offset.
func withoutZone[T string | []byte](text T) T {
	end := len(text) - 1
	if end < 0 || text[end] != ']' {
		return text
	}
	start := end
	for start > 0 && text[start-1] > ' ' && text[start-1] <= '~' && text[start-1] != '[' && text[start-1] != ']' {
		start--
	}
	if start < 2 || start == end || text[start-1] != '[' {
		return text
	}
	return text[:start-1]
}

// The instants that a number may name are those that a text can: the years 0000 to 9999.
// That also catches most numbers that are in the wrong unit.
const firstDate, lastDate = -62_167_219_200_000, 253_402_300_799_999

var nanosecond, _ = decimal.Parse("1e-6") // in milliseconds

// dateFromCount returns the instant so many units after the start of 1970.
func dateFromCount(count decimal.Decimal, unit time.Duration) (Value, bool) {
	scale, _ := decimal.FromInt(int64(unit)).Mul(nanosecond)
	exact, ok := count.Mul(scale)
	ms, fits := exact.Floor().Int64()
	return intValue(ms), ok && fits && firstDate <= ms && ms <= lastDate
}

// parseClock reads hh:mm[:ss[.fraction]] as milliseconds since midnight.
func parseClock[T string | []byte](text T) (ms int, leap bool, rest T, ok bool) {
	hour, minute := twoDigits(text, 0, 23), twoDigits(text, 3, 59)
	if hour < 0 || minute < 0 || text[2] != ':' {
		return 0, false, rest, false
	}
	ms, text = (hour*60+minute)*60_000, text[5:]
	if len(text) == 0 || text[0] != ':' {
		return ms, false, text, true
	}
	second := twoDigits(text, 1, 60)
	if second < 0 {
		return 0, false, rest, false
	}
	fraction, rest, ok := parseFraction(text[3:])
	const lastOfMinute = 59_999
	return ms + min(second*1000+fraction, lastOfMinute), second == 60, rest, ok
}

// parseFraction reads nothing, or a point or comma and digits, as milliseconds.
func parseFraction[T string | []byte](text T) (ms int, rest T, ok bool) {
	if len(text) == 0 || text[0] != '.' && text[0] != ',' {
		return 0, text, true
	}
	end := 1
	for scale := 100; end < len(text) && isDigit(text[end]); scale /= 10 {
		ms += scale * int(text[end]-'0')
		end++
	}
	return ms, text[end:], end > 1
}

// parseOffset reads nothing, Z, ±hh, ±hhmm or ±hh:mm as milliseconds east of UTC.
func parseOffset[T string | []byte](text T) (ms int, ok bool) {
	if len(text) == 0 || len(text) == 1 && (text[0] == 'Z' || text[0] == 'z') {
		return 0, true
	}
	hour, minute := twoDigits(text, 1, 23), -1
	switch {
	case len(text) == 3:
		minute = 0
	case len(text) == 5, len(text) == 6 && text[3] == ':':
		minute = twoDigits(text, len(text)-2, 59)
	}
	if hour < 0 || minute < 0 {
		return 0, false
	}
	ms = (hour*60 + minute) * 60_000
	if text[0] == '-' {
		return -ms, true
	}
	return ms, text[0] == '+'
}

// twoDigits returns the number at text[at:at+2], or -1 if there is none or it
// is above limit.
func twoDigits[T string | []byte](text T, at, limit int) int {
	if at+2 <= len(text) {
		tens, ones := text[at]-'0', text[at+1]-'0'
		if n := int(tens)*10 + int(ones); tens <= 9 && ones <= 9 && n <= limit {
			return n
		}
	}
	return -1
}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}

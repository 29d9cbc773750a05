package syntax

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/internal/decimal"
)

// parseNumber returns the int64, float64 or Digits that text spells. The sign is read
// with the digits because the least integer has no positive twin.
func parseNumber(sign, text string, d Dialect) (any, error) {
	switch {
	case d == JMS:
		return parseJavaNumber(sign, text)
	case strings.Trim(text, "0123456789.eE+-") != "":
		return nil, strconv.ErrSyntax
	case strings.ContainsAny(text, ".eE"):
		return parseReal(sign + text)
	}
	n, err := strconv.ParseInt(sign+text, 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		if _, tooLong := decimal.Parse(text); tooLong == nil {
			return Digits(sign + strings.TrimLeft(text, "0")), nil
		}
	}
	return n, err
}

// parseReal keeps the digits that a float64 would lose, since the number may
// turn out to stand beside a DECIMAL.
func parseReal(text string) (any, error) {
	f, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return nil, err
	}
	written, tooLong := decimal.Parse(text)
	if tooLong != nil {
		return Digits(strings.ToLower(text)), err
	}
	if kept, ok := decimal.FromFloat(f, 64); ok && kept == written {
		return f, nil
	}
	return Digits(markReal(written.String())), nil
}

func parseJavaNumber(sign, text string) (any, error) {
	text = strings.ToLower(text)
	if !isHex(text) && strings.ContainsAny(text, ".efd") {
		if digits, ok := strings.CutSuffix(text, "f"); ok {
			return strconv.ParseFloat(sign+digits, 32)
		}
		return strconv.ParseFloat(sign+strings.TrimSuffix(text, "d"), 64)
	}
	text = strings.TrimSuffix(text, "l")
	if strings.HasPrefix(text, "0o") { // Go's spelling of octal, not Java's
		return nil, strconv.ErrSyntax
	}
	n, err := strconv.ParseInt(sign+text, 0, 64)
	if errors.Is(err, strconv.ErrRange) && text[0] == '0' && sign == "" {
		// Hex and octal may spell out the sign bit.
		bits, err := strconv.ParseUint(text, 0, 64)
		return int64(bits), err
	}
	return n, err
}

// applySign returns a literal's value under a unary "+" or "-", if that is a literal too.
func applySign(sign string, value any) (any, bool) {
	factor := int64(1)
	if sign == "-" {
		factor = -1
	}
	switch v := value.(type) {
	case int64:
		return factor * v, v != math.MinInt64
	case float64:
		return float64(factor) * v, true
	case Digits:
		digits, negative := strings.CutPrefix(string(v), "-")
		sign = ""
		if negative != (factor < 0) {
			sign = "-"
		}
		signed, err := parseNumber(sign, digits, OQL)
		return signed, err == nil
	}
	return nil, false
}

func isHex(text string) bool { return len(text) > 1 && text[0] == '0' && text[1]|0x20 == 'x' }

func formatReal(f float64) string { return markReal(strconv.FormatFloat(f, 'g', -1, 64)) }

// markReal keeps the text of a real from reading as an integer.
func markReal(text string) string {
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

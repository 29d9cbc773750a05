package oql

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jpmq/jpmq/typesys/source"
)

// checkErrors takes rows whose text has a ^ before the place of the error, and
// whose other side is a part of its message.
func checkErrors(t *testing.T, compile func(source.Span) error, table string) {
	t.Helper()
	for marked, want := range rows(table) {
		before, after, _ := strings.Cut(marked, "^")
		var e *source.Error
		if err := compile(source.New("", before+after)); !errors.As(err, &e) {
			t.Errorf("%s: got %v, want an error with a caret", marked, err)
		} else if e.Column != utf8.RuneCountInString(before)+1 || !strings.Contains(e.Message, want) {
			t.Errorf("%s: want %q, got\n%v", marked, want, e)
		}
	}
}

func compileSP(src source.Span) error {
	e, err := Parse(src, Limits{})
	if err == nil {
		_, err = CompileFilter([]*Expr{e}, orderType)
	}
	return err
}

func TestSyntaxErrors(t *testing.T) {
	checkErrors(t, compileSP, `
		^                              => the expression is empty
		n >^                           => expected a value after ">", found the end
		n > 1 AND ^OR rush             => expected a value after AND, found OR
		(n > 1^                        => expected an operator or ")", found the end
		n > 1^)                        => expected an operator or the end, found ")"
		n ^7                           => expected an operator or the end, found "7"
		s ^LIKR 'a'                    => did you mean LIKE?
		1 < n ^< 9                     => comparisons do not chain
		n BETWEEN 1 AND 2 ^= TRUE      => comparisons do not chain
		n =^= 1                        => single "="
		rush ^&& rush                  => write AND
		s = ^'abc                      => this string has no closing '
		s = ^‘abc’                     => plain single quotes
		s = ^""                        => the empty string is ''
		^end > 1                       => a name that is also a keyword needs double quotes
		n = ^12abc                     => "12abc" is not a number
		n = ^0x10                      => is not a number
		n = ^9223372036854775808       => too large
		r = ^1e999                     => too large
		lines.^                        => expected a name after "."
		route[0 ^0] = 1                => expected an operator or "]"
		route[^] = 1                   => expected a value after "["
		LOWER(s)^[0] = 'a'             => only a path takes a subscript
		n IN ^[1, 2]                   => a list in parentheses
		CAST(s^) = 1                   => expected an operator or AS
		CAST(s AS ^INT) = 1            => expected INTEGER, REAL, DECIMAL, STRING or DATE
		CAST(s AS DECIMAL^(9, 2)) = 1  => expected ")" after the type
		@ ^= 1                         => expected a name after "@"
		n IS ^7                        => expected NULL
		n NOT ^= 7                     => expected IN, LIKE or BETWEEN after NOT
		n BETWEEN 1 ^OR 2              => expected AND and the upper bound
		s IN ^tags                     => a list in parentheses
		s IN (^)                       => expected a value after "("
		rush = ^NOT rush               => put the condition in parentheses
		CASE ^n WHEN 1 THEN rush END   => expected WHEN after CASE
		CASE WHEN rush ^END            => expected an operator or THEN
		CASE WHEN rush THEN rush^      => WHEN, ELSE or END
		COUNT(^*) > 1                  => COUNT needs the path
		FOR ^l IN lines: TRUE          => expected ALL after FOR
		EXISTS ^(SELECT l FROM l IN lines) => as in EXISTS l IN lines:
		EXISTS l ^: TRUE               => expected IN
		EXISTS l IN lines ^WHERE TRUE  => expected ":" and a condition
		EXISTS l IN lines:^            => expected a value after ":"
		SUM(SELECT n^) > 1             => expected an operator or FROM
		SUM(SELECT n FROM lines^) > 1  => as in FROM l IN lines
		^SELECT n FROM l IN lines      => a subquery goes directly inside
		n ^ASC                         => follow a whole key of an OF`)
}

func TestTypeErrors(t *testing.T) {
	checkErrors(t, compileSP, `
		lines.^amout > 1               => node "line" of Order has no field "amout"; did you mean "amount"?
		^Customer = 1                  => did you mean "customer"?
		^price > 1                     => did you mean "lines.price"?
		gift.^colour = 'red'           => the node is OPEN, but an expression reads only the fields that it declares
		gift.^namme = 'Tea'             => did you mean "name"?
		stock.^tea.price > 1           => goes in brackets
		state = ^'payd'                => "payd" is not in this ENUM ("new", "paid"); did you mean "paid"?
		^'old' <> state                => is not in this ENUM
		state NOT IN ('new', ^'old')   => is not in this ENUM
		history[0] = ^'old'            => is not in this ENUM
		MAX(history) = ^'old'          => is not in this ENUM
		EXISTS h IN history: h = ^'old' => is not in this ENUM
		^'old' IN (SELECT h FROM h IN history WHERE rush) => is not in this ENUM
		n^[0] = 1                      => "n" is an INTEGER, which has no items
		lines[0]^[0].price = 1         => "lines[0]" is one node, which has no items
		route[0][0].^x = 1             => "route[0][0]" is an INTEGER, which has no fields
		gift[^'name'] = 'a'            => only a map has keys
		tags[^'a'] = 'a'               => a position in a list needs an INTEGER, but this is a STRING
		tags[^-1] = 'a'                => positions count from 0
		labels[^0] = 'a'               => the key of a map needs a STRING
		lines[0].^prise > 1            => did you mean "price"?
		SUM(route[0] * ^route[1]) > 1  => "route[0]" and "route[1]" both have many values
		SUM(^extra.a * extra.b) > 1    => range over a part of an ANY
		@props[^s] = 1                 => must be a string in single quotes
		total = ^'12,50'               => "12,50" is not a DECIMAL
		total > ^0.12345678901234567890123456789012345 => at most 34 significant digits
		total ^= s                     => cannot compare a DECIMAL with a STRING
		^s * 2 > 1                     => CAST(... AS DECIMAL)
		CAST(^n AS DATE) IS NULL       => DATE IN SECONDS
		CAST(^date AS INTEGER) = 1     => EPOCH
		CAST(^blob AS REAL) = 1        => cannot cast a BINARY to a REAL
		CAST(^gift AS STRING) = 'a'    => not a value
		^DECIMAL(s) = 1                => write CAST(... AS DECIMAL)
		date > ^'2026-01-31T09:30[Europe/Paris]' => zone
		^subject = 'a'                 => did you mean @subject?
		s = ^"Germany"                 => a string goes in single quotes
		EXISTS line IN lines: ^lien.price > 1 => did you mean "line"?
		(EXISTS l IN lines: TRUE) AND ^l.price > 1 => has no field "l"
		n.^x = 1                       => "n" is an INTEGER, which has no fields
		^@subjet = 'a'                 => did you mean @subject?
		^@region = 'a'                 => @props.name
		^@props = 'a'                  => needs the name of an application property
		@props.a.^b = 1                => needs quotes
		^SUMM(lines.price) > 1         => did you mean "SUM"?
		^ceiling(r) > 1                => did you mean "CEIL"?
		date < ^NOW()                  => @priority - 0.1 * EPOCH(@enqueued)
		date < ^current_date           => the present time is NOW()
		^POWER(2) > 1                  => POWER takes a base and an exponent
		^MAX(1, 2) > 1                 => GREATEST
		^n                             => expected a condition, but this is an INTEGER
		rush AND ^s                    => expected a condition
		s ^= 1                         => cannot compare a STRING with an INTEGER
		n ^= '1'                       => only a string or a date goes in quotes
		date ^> 2026-01-31             => a date goes in quotes
		date ^= s                      => cannot compare a DATE with a STRING
		n IN (1, ^'a')                 => cannot compare
		date > ^'03/04/2026'           => is not a date; write ISO 8601
		date > DATE ^'2026-02-30'      => is not a date
		^s + 'a' = 'b'                 => "||" joins strings
		^date - date > 1               => EPOCH
		^id + 1 > 1                    => needs a number, but this is an IDENT
		s || ^r = 'a'                  => needs a STRING, but this is a REAL
		^n LIKE '1%'                   => LIKE needs a STRING
		s LIKE 'a' ESCAPE ^'ab'        => ESCAPE needs one character
		s LIKE ^'a!' ESCAPE '!'        => ends with its escape character
		YEAR(^n) = 1                   => YEAR needs a DATE
		COALESCE(n, ^s) = 1            => must be of one type
		CASE WHEN rush THEN 1 ELSE ^'a' END = 1 => the results of CASE must be of one type
		^lines = 1                     => this is a node, "line", and not a value
		SUM(^lines) = 1                => not a value
		SUM(^tags) = 1                 => SUM needs a number
		SUM(^n) = 1                    => this is a single one
		MAX(^gift.name) = 'a'          => this is a single one
		SUM(^SUM(lines.price)) = 1     => this is a single one
		^lines.item.fragile            => gives many values where one is needed
		EXISTS l IN lines: NOT ^lines.item.fragile => gives many values where one is needed
		lines.price > ^returns.price   => SELECT
		SUM(lines.price * ^sizes) > 1  => "lines" and "sizes" both have many values
		EXISTS x IN ^n: TRUE           => ranges over a LIST or a REFERENCE
		n = (^SELECT l.amount FROM l IN lines) => a subquery goes directly inside
		ABS(^SELECT l.amount FROM l IN lines) = 1 => a subquery goes directly inside`)
}

func TestPriorityErrors(t *testing.T) {
	checkErrors(t, func(src source.Span) error {
		_, err := CompilePriority(must(Parse(src, Limits{})), orderType)
		return err
	}, `
		2 * ^lines.price => reduce them with an aggregate
		1 + ^@priority   => a PCF cannot read @priority
		^s               => a priority needs a number
		^date            => EPOCH`)
}

func TestOrderErrors(t *testing.T) {
	checkErrors(t, func(src source.Span) error {
		of, err := ParseOrder(src, Limits{})
		if err == nil {
			_, _, err = CompileIndex(nil, of, orderType)
		}
		return err
	}, `
		n,^              => expected a value after ","
		n ASC ^r         => expected "," or the end
		n ^ACS           => did you mean ASC?
		n, ^lines.price  => aggregate
		^gift            => not a value`)
}

func TestSelectorErrors(t *testing.T) {
	checkErrors(t, func(src source.Span) error {
		e, err := ParseSelector(src, Limits{})
		if err == nil {
			_, err = CompileFilter([]*Expr{e}, nil)
		}
		return err
	}, `
		lines^.price > 1       => never the body
		a^[0] = 1              => never the body
		LOWER^(a) = 'x'        => a selector has no functions
		a ^|| b = 'x'          => unexpected character
		^escape = 1            => needs double quotes
		a = ^08                => is not a number
		a = ^0o7               => is not a number
		a = ^1e39f             => too large
		a > ^'x'               => only with = and <>
		a BETWEEN ^'a' AND 'b' => only with = and <>
		a + ^'x' = 1           => needs a number
		a LIKE ^b              => must be a string in single quotes
		^a + 1                 => expected a condition
		^JMSRedelivered        => a selector cannot read JMSRedelivered`)
}

func TestBodyPathNeedsAType(t *testing.T) {
	checkErrors(t, func(src source.Span) error {
		_, err := CompileKey(must(Parse(src, Limits{})), nil)
		return err
	}, `
		@subject || ^customer    => needs a message type
		EXISTS l IN ^lines: TRUE => needs a message type`)
}

func TestErrorInsideALargerText(t *testing.T) {
	const text = "DEFINE VIEW v;\n  SP n > 1 -- why\n    AND lines.prise > 2;\nEND;"
	span := source.Span{Name: "shop.jpmq", Text: text, Start: strings.Index(text, "n > 1"), End: strings.Index(text, ";\nEND")}
	const want = `shop.jpmq:3:15: node "line" of Order has no field "prise"; did you mean "price"?
    AND lines.prise > 2;
              ^`
	if err := compileSP(span); err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestErrorsAreShortAndPrintable(t *testing.T) {
	long := strings.Repeat("\x1b[2J", 5000)
	for _, text := range []string{`"` + long + `" = 1`, "n '" + long + "'", "date = '" + long + "'", "n = \x1b", "s = '\xff'", "\xff"} {
		err := compileSP(source.New("", text))
		if err == nil {
			t.Fatalf("%.20q compiled", text)
		}
		if message := err.Error(); len(message) > 1500 || strings.Contains(message, "\x1b") || !utf8.ValidString(message) {
			t.Errorf("%.20q gives %q", text, message)
		}
	}
}

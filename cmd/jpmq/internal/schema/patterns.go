package schema

// The patterns keep to what ECMA-262, RE2 and PCRE read alike.
const (
	commonDay = `[0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`
	leapDay   = `([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29`
	hour      = `([01][0-9]|2[0-3])`
	fraction  = `([.,][0-9]+)?`
	clock     = hour + `:[0-5][0-9](:[0-5][0-9]` + fraction + `)?`
	hoursOff  = `[+-]` + hour + `(:?[0-5][0-9])?`
	offset    = `([Zz]|` + hoursOff + `)`
	zone      = `(\[[!-Z\\^-~]+\])?`
	// A leap second ends a day in UTC. A pattern cannot add an offset to see whether it does.
	leapSecond = `23:59:60` + fraction + `([Zz]` + zone + `)?|` + hour + `:[0-5][0-9]:60` + fraction + hoursOff + zone
	date       = `^(` + commonDay + `|` + leapDay + `)([Tt ](` + clock + `(` + offset + zone + `)?|` + leapSecond + `))?$`

	decimalText = `^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?$`
	// tooManyDigits finds a digit other than 0 after the first 34 that count.
	tooManyDigits = `^[+-]?[0.]*[1-9](\.?[0-9]){33}[0.]*[1-9]`

	// Java's matcher recurses for each repeat of a group whose length varies, and so
	// overflows its stack on long texts. A pattern that avoids such a group cannot count
	// digits across the line breaks that MIME encoders write.
	digit   = `[A-Za-z0-9+/]`
	breaks  = `[\r\n]*`
	pad     = `=` + breaks
	ending  = `(?:` + digit + `{2}` + breaks + `(?:` + pad + pad + `)?|` + digit + `{3}` + breaks + `(?:` + pad + `)?|` + breaks + `)`
	oneLine = `(?:` + digit + digit + digit + digit + `)*` + ending
	wrapped = digit + `*[\r\n]+` + digit + `[A-Za-z0-9+/\r\n]*(?:` + pad + `){0,2}`
	base64  = `^(?:` + oneLine + `|` + wrapped + `)$`
)

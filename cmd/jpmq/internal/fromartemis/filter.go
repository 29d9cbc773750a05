package fromartemis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// headers has the names that a filter reads from outside the application properties.
var headers = map[string]string{
	"AMQPriority": "LEAST(@header_priority, 9)", "JMSPriority": "LEAST(@header_priority, 9)",
	"AMQGroupID": "@group_id", "JMSXGroupID": "@group_id", "_AMQ_GROUP_ID": "@group_id",
	"JMSCorrelationID": "@correlation_id", "JMSType": "@subject", "AMQAddress": "@topic",
}

var unreadable = []string{
	"AMQDurable", "AMQTimestamp", "AMQExpiration", "AMQSize", "AMQUserID",
	"JMSDeliveryMode", "JMSTimestamp", "JMSExpiration", "JMSMessageID", "JMSXGroupSeq", "JMSXUserID", "JMSXDeliveryCount",
}

var keywords = []string{"AND", "OR", "NOT", "BETWEEN", "IN", "LIKE", "ESCAPE", "IS", "NULL", "TRUE", "FALSE"}

// token matches a string, a quoted name, a number or a word in the canonical text of a selector.
var token = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|\d[\d.]*(?:e[-+]?\d+)?|[^\s'"()=<>,+*/%-]+`)

// translate returns the SP for a filter, or none for a blank one. The two languages differ mainly in their names.
// Unlike JMS, both keep the fraction when they divide integers.
func translate(filter string) ([]string, error) {
	if strings.TrimSpace(filter) == "" {
		return nil, nil
	}
	selector, err := oql.ParseSelector(source.New("", filter), oql.Limits{})
	if err != nil {
		return nil, topology.Plain(err)
	}
	var flaw error
	sp := token.ReplaceAllStringFunc(selector.String(), func(text string) string {
		translated, err := translateToken(text)
		if flaw == nil {
			flaw = err
		}
		return translated
	})
	if flaw != nil {
		return nil, flaw
	}
	if sp, err = topology.Canonical(sp); err != nil {
		return nil, err
	}
	return []string{sp}, nil
}

func translateToken(text string) (string, error) {
	name := text
	switch first := text[0]; {
	case first == '\'', first >= '0' && first <= '9', slices.Contains(keywords, text):
		return text, nil
	case first == '"':
		name = strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	if header := headers[name]; header != "" {
		return header, nil
	}
	if slices.Contains(unreadable, name) || strings.HasPrefix(name, "_AMQ_ORIG") || strings.HasPrefix(name, "m.") {
		return "", fmt.Errorf("an SP cannot read %s", source.Quote(name))
	}
	return topology.Property(name), nil
}

package api

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/typesys/source"
)

type questionJSON struct {
	Queue      string          `json:"queue"`
	Type       string          `json:"type"`
	Expression string          `json:"expression"`
	SP         string          `json:"sp"`
	OF         string          `json:"of"`
	Params     json.RawMessage `json:"params"`
	Sample     *sendJSON       `json:"sample"`
}

type explanationJSON struct {
	Type   string         `json:"type,omitempty"`
	Terms  []termJSON     `json:"terms"`
	Sample *appraisalJSON `json:"sample,omitempty"`
	Plan   *planJSON      `json:"plan,omitempty"`
}

type termJSON struct {
	Role  string `json:"role"`
	Text  string `json:"text"`
	Type  string `json:"type"`
	Many  bool   `json:"many"`
	Value *any   `json:"value,omitempty"` // NULL is a value, and no sample is none
}

type appraisalJSON struct {
	Priority *float64 `json:"priority"`
	Selected bool     `json:"selected"`
}

type planJSON struct {
	Strategy admin.Strategy `json:"strategy"`
	Reasons  []string       `json:"reasons"`
	View     string         `json:"view,omitempty"`
	Index    string         `json:"index,omitempty"`
	Messages int            `json:"messages"`
	Building bool           `json:"building"`
}

func (a *api) explain(r *request) (any, error) {
	var in questionJSON
	if err := r.decode(a.MessageSize, "--max-message-size", &in); err != nil {
		return nil, err
	}
	question, err := in.question()
	if err != nil {
		return nil, err
	}
	if question.Params = r.params(in.Params); r.err != nil {
		return nil, r.err
	}
	if err := a.scans.take(r); err != nil { // each term may take --max-steps
		return nil, err
	}
	x, err := admin.Explain(r.Context(), a.Core, r.by, question)
	if err != nil {
		return nil, err
	}
	out := explanationJSON{Type: x.Type, Terms: mapped(x.Terms, func(t admin.Term) termJSON {
		term := termJSON{Role: t.Role, Text: t.Text, Type: t.Type, Many: t.Many}
		if x.Sample != nil {
			term.Value = new(withDatesAsText(t.Value))
		}
		return term
	})}
	if s := x.Sample; s != nil {
		if out.Sample = (&appraisalJSON{Selected: s.Selected}); !math.IsNaN(s.Priority) {
			out.Sample.Priority = &s.Priority
		}
	}
	if p := x.Plan; p != nil {
		s, err := a.Core.Status(r.by, in.Queue)
		if err != nil {
			return nil, err
		}
		hidden := r.hidesQueue(s)
		if hidden {
			p.Messages, p.Consumers = 0, 0
		}
		out.Plan = &planJSON{p.Strategy, reasons(p, hidden), p.View, p.Index, p.Messages, p.Building}
		if x.Warning != "" {
			out.Plan.Reasons = slices.Insert(out.Plan.Reasons, 0, "Warning: "+x.Warning)
		}
	}
	return out, nil
}

func (in *questionJSON) question() (qn admin.Question, err error) {
	qn = admin.Question{Name: in.Queue, Type: in.Type, SP: in.SP, OF: in.OF, Expression: in.Expression}
	switch {
	case in.Queue == "":
		err = errorf(invalid, `the request has no "queue"`)
	case in.Sample == nil:
	case in.Sample.Type != "":
		err = errorf(invalid, `give "type" beside the sample, not in it`)
	default:
		qn.Sample, err = in.Sample.encode()
	}
	return qn, err
}

// withDatesAsText is needed because encoding/json refuses a year of five digits.
func withDatesAsText(v any) any {
	switch v := v.(type) {
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case []any:
		return mapped(v, withDatesAsText)
	}
	return v
}

// reasons puts a plan in plain words, a sentence at a time.
func reasons(p *admin.Plan, countsHidden bool) (sentences []string) {
	say := func(when bool, format string, args ...any) {
		if when {
			sentences = append(sentences, fmt.Sprintf(format, args...))
		}
	}
	consumer := consumerOf(p)
	switch p.Strategy {
	case admin.ByPriority:
		say(true, "No scan: %s reads the queue's own priority order, which is always ready.", consumer)
	case admin.BySubscription:
		say(true, "No scan: %s gets a new subscription, which starts empty. Each message is selected and ranked as it arrives.", consumer)
	case admin.NoRoom:
		say(true, "Refused: %s needs a new view, and all that the broker allows are in use (--max-views).", consumer)
	case admin.ByView:
		say(p.Index == "", "No new scan: %s shares an existing view.", consumer)
		say(p.Index != "", "No new scan: %s searches an existing index.", consumer)
		say(len(p.Defined) > 0, "The definition of %s keeps that view built.", strings.Join(mapped(p.Defined, source.Quote), " and of "))
		say(p.Consumers > 0, "Consumers that use it now: %d.", p.Consumers)
		say(p.Idle, "Nobody uses it now, so it may be dropped before then.")
		say(p.Building, "It is still being built, and the consumer would wait for that.")
	case admin.ByScan:
		say(p.Index == "", "Scan: %s needs a new view, since none has the same type, SP and OF.", consumer)
		say(p.Index != "", "Scan: %s needs a new index, since none has the same type and values.", consumer)
		say(countsHidden, "The broker would evaluate the queue's messages once, and only this consumer would wait.")
		say(p.Messages == 0 && !countsHidden, "There is no message to evaluate now, so it would be ready at once.")
		say(p.Messages > 0 && p.ReadsStore, "The broker would read and evaluate %d stored %s once, and only this consumer would wait.", p.Messages, messageNoun(p.Messages))
		say(p.Messages > 0 && !p.ReadsStore, "The broker would rank %d %s once without reading any, and only this consumer would wait.", p.Messages, messageNoun(p.Messages))
		say(p.View == "" && !p.SP && !p.Fair, "Only the type sets it apart from the queue's own order.")
	}
	say(p.Partitioned && p.Strategy != admin.NoRoom, "One view serves every constant in place of a ?: %s", p.View)
	say(p.Index != "", "Consumers that differ only in their constants share %s.", p.Index)
	say(p.NoIndex != "", "It is served by a sorted view, because %s.", p.NoIndex)
	say(p.Fair, "Its deliveries rotate among the keys of the queue's fair_by, which the view also sorts by.")
	return sentences
}

func consumerOf(p *admin.Plan) string {
	switch {
	case p.SP && p.OF:
		return "a consumer with this SP and OF"
	case p.SP:
		return "a consumer with this SP"
	case p.OF:
		return "a consumer with this OF"
	}
	return "a consumer with no SP or OF of its own"
}

func messageNoun(n int) string {
	if n == 1 {
		return "message"
	}
	return "messages"
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/split"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/table"
)

type explainCmd struct {
	Queue      nonBlank `arg:"" help:"The queue, view or topic."`
	Expression nonBlank `arg:"" optional:"" help:"Any expression. Alone, it is also taken as the SP if it is a condition, and otherwise as the OF."`
	Type       nonBlank `placeholder:"TYPE" help:"The type of the messages, if the queue accepts several."`
	SP         nonBlank `name:"sp" placeholder:"EXPR" help:"A consumer's selection predicate."`
	OF         nonBlank `name:"of" placeholder:"EXPR" help:"A consumer's ordering function."`
	Sample     nonBlank `placeholder:"FILE|JSON" help:"A message to evaluate on: the first in a file, - for standard input, or JSON that starts with {."`
	paramFlag
	jsonFlag
	apiFlags
}

func (*explainCmd) Help() string {
	return `Says whether a consumer would have to scan the queue, or would share a view or an index that exists. It builds no view, and changes nothing.

Examples:

  jpmq explain orders 'lines.amout * lines.price' --sample examples/orders.jsonl
  jpmq explain orders --sp 'id = 1002' --of 'date ASC'`
}

func (c *explainCmd) Run() error {
	api, err := c.client()
	if err != nil {
		return err
	}
	question := admin.Question{
		Queue: string(c.Queue), Type: string(c.Type),
		Expression: string(c.Expression), SP: string(c.SP), OF: string(c.OF),
	}
	if c.Sample != "" {
		if question.Sample, err = readSample(string(c.Sample)); err != nil {
			return fmt.Errorf("--sample: %w", err)
		}
	}
	var explanation answer[admin.Explanation]
	if err := api.JSON(context.Background(), http.MethodPost, "/explain", c.inQuery(parameters()), question, &explanation); err != nil {
		return err
	}
	return explanation.print(c.jsonFlag, describeExplanation)
}

func readSample(fileOrJSON string) (*admin.Sample, error) {
	name, r := "JSON", io.NopCloser(strings.NewReader(fileOrJSON))
	if file := input(fileOrJSON); !strings.HasPrefix(strings.TrimSpace(fileOrJSON), "{") {
		err := file.check()
		if err == nil {
			name = file.String()
			r, err = file.open()
		}
		if err != nil {
			return nil, err
		}
	}
	defer r.Close()
	var sample *admin.Sample
	for piece := range split.Pieces(r, int(broker.DefaultLimits().MessageSize)) {
		if piece.Err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, piece.Line, piece.Err)
		}
		if sample != nil {
			notef("%s holds several messages; the sample is the first", name)
			break
		}
		sample = &admin.Sample{Body: append(json.RawMessage(nil), piece.Text...)}
	}
	if sample == nil {
		return nil, errors.New(name + " holds no message")
	}
	return sample, nil
}

// plainJSON undoes the escapes that only a web page needs.
var plainJSON = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func describeExplanation(x admin.Explanation) string {
	type row = admin.Term
	var parts []string
	if len(x.Terms) > 0 {
		parts = append(parts, table.Format(x.Terms, []table.Column[row]{
			{Title: "ROLE", Cell: func(t row) string { return choose(t.Role == "expression", t.Role, strings.ToUpper(t.Role)) }},
			{Title: "TEXT", Cell: func(t row) string { return t.Text }},
			{Title: "TYPE", Cell: func(t row) string { return choose(t.Many, "many ", "") + t.Type }},
			{Title: "VALUE", Optional: true, Cell: func(t row) string { return plainJSON.Replace(string(t.Value)) }},
		}...))
	}
	if s := x.Sample; s != nil {
		text := fmt.Sprintf("The sample is %s, with priority %s.",
			choose(x.Type == "", "untyped", "a valid "+x.Type), cmp.Or(s.Priority.String(), "NULL"))
		if x.Plan != nil {
			text += choose(s.Selected, " The consumer would get it.", " The consumer would not get it.")
		}
		parts = append(parts, text+"\n")
	}
	if x.Plan == nil {
		parts = append(parts, "It has many values. An SP must compare them, and an OF must reduce them with an aggregate such as SUM.\n")
	} else {
		parts = append(parts, strings.Join(x.Plan.Reasons, "\n")+"\n")
	}
	return strings.Join(parts, "\n")
}

package infer

import (
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// probeType returns a type whose only field is v, so declared.
func probeType(declaration string) *typesys.Type {
	return mustParse("DEFINE MESSAGETYPE T; NODE n; v: " + declaration + "; END; ROOT n; END;")
}

func mustParse(definition string) *typesys.Type {
	t, err := typesys.Parse(source.New("", definition))
	if err != nil {
		panic(err)
	}
	return t
}

// A prober puts questions to the validator.
type prober struct {
	body, payload []byte
	message       message.Message
	doc           typesys.Doc
}

// load makes a scalar the field v of the message in question.
func (p *prober) load(v codec.Value, isJSON bool) {
	if isJSON {
		p.body = append(append(append(p.body[:0], `{"v":`...), v.Bytes()...), '}')
		p.build(&message.Builder{Data: p.body})
	} else {
		p.build(&message.Builder{Value: codec.Map{{Key: "v", Value: v}}})
	}
}

func (p *prober) accepts(t *typesys.Type) bool { return p.doc.Read(t, &p.message, 0) == nil }

// validate judges a whole sample.
func (p *prober) validate(sample Sample, t *typesys.Type, maxDepth int) error {
	if sample.isJSON() {
		p.build(&message.Builder{Data: sample.json})
	} else {
		p.build(&message.Builder{Value: sample.body})
	}
	return p.doc.Read(t, &p.message, maxDepth)
}

func (p *prober) build(builder *message.Builder) {
	// After a failure the message is empty, which no type accepts.
	p.payload, _ = builder.Append(p.payload[:0])
	_ = p.message.Parse(p.payload)
}

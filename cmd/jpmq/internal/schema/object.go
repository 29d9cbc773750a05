package schema

import (
	"bytes"
	"encoding/json"
	"io"
)

// An object is a JSON object that keeps its order, so that fields read as they were defined.
type object []member

type member struct {
	key   string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	out := bytes.NewBufferString("{")
	encoder := newEncoder(out)
	for i, m := range o {
		if i > 0 {
			out.WriteByte(',')
		}
		_ = encoder.Encode(m.key) // a string cannot fail
		out.WriteByte(':')
		if err := encoder.Encode(m.value); err != nil {
			return nil, err
		}
	}
	out.WriteByte('}')
	return out.Bytes(), nil
}

// newEncoder leaves < and > as they are, so that a check can be read.
func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

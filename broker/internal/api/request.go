package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/typesys/source"
)

// A request is one that has passed the guards. Its readers of the query return zero
// values for bad input and keep the first fault in err, so a handler checks once.
type request struct {
	*http.Request
	api     *api
	control *http.ResponseController
	reply   http.Header // of the answer
	by      *access.Client
	query   url.Values
	err     error
	turns   []turns
}

func (a *api) admit(w http.ResponseWriter, r *http.Request, params []string) (req *request, err error) {
	if err := checkOrigin(r); err != nil {
		return nil, err
	}
	req = &request{Request: r, api: a, control: http.NewResponseController(w), reply: w.Header()}
	if req.by, err = a.logIn(r); err != nil {
		return nil, err
	}
	if r.Method != http.MethodPost && r.Method != http.MethodPut && hasBody(r) { // or a drop with {"dry_run": true} would be for real
		return nil, errorf(invalid, "a %s takes no body; give its parameters in the query", r.Method)
	}
	if req.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return nil, errorf(invalid, "the query is malformed: %w", err)
	}
	for name, values := range req.query {
		switch {
		case !slices.Contains(params, name) && (!strings.HasPrefix(name, "$") || !slices.Contains(params, anyParam)):
			return nil, errorf(invalid, "unknown query parameter %s%s", source.Quote(name), source.Suggest(name, params))
		case len(values) > 1:
			return nil, errorf(invalid, "the query gives %s twice", name)
		case r.Method != http.MethodGet && values[0] == "": // an unset variable must not widen a change
			return nil, errorf(invalid, "the query parameter %s has no value", name)
		}
	}
	return req, nil
}

// hasBody reads a byte, since a body that comes in chunks may yet be empty.
func hasBody(r *http.Request) bool {
	_, err := io.ReadFull(r.Body, make([]byte, 1))
	return !errors.Is(err, io.EOF)
}

// serve runs a handler. It gives back the turns that it took before the answer is
// written, so that a slow reader keeps nobody waiting.
func (r *request) serve(handle handler) (any, error) {
	defer func() {
		for _, t := range r.turns {
			<-t
		}
	}()
	return handle(r)
}

func (r *request) name() string { return r.PathValue("name") }

func (r *request) faultf(format string, args ...any) {
	if r.err == nil {
		r.err = errorf(invalid, format, args...)
	}
}

func (r *request) flag(name string) bool {
	text := r.query.Get(name)
	if text != "" && text != "true" && text != "false" {
		r.faultf("%s must be true or false, got %s", name, source.Quote(text))
	}
	return text == "true"
}

// id reads an id, such as that of a message.
func (r *request) id(what, text string) uint64 {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil || id == 0 {
		r.faultf("%s is not the id of a %s", source.Quote(text), what)
	}
	return id
}

// optionalID reads the id in the query parameter that is named for its kind, or returns 0.
func (r *request) optionalID(what string) uint64 {
	if text := r.query.Get(what); text != "" {
		return r.id(what, text)
	}
	return 0
}

func (r *request) subscription() uint64 { return r.optionalID("subscription") }

// smallBody is the limit of a body that holds no message or definition. A larger one waits its turn.
const smallBody = 1 << 20

// body reads at most limit bytes. flag names what sets the limit, if anything does.
func (r *request) body(limit int64, flag string) ([]byte, error) {
	if flag != "" {
		flag = " (" + flag + ")"
	}
	errTooLarge := errorf(tooLarge, "the request's body has more than %d bytes%s", limit, flag)
	if r.ContentLength > limit {
		return nil, errTooLarge
	}
	if r.ContentLength < 0 || r.ContentLength > smallBody {
		if err := r.api.uploads.take(r); err != nil {
			return nil, err
		}
		// The time that it waited is not held against the client.
		_ = r.control.SetReadDeadline(time.Now().Add(r.api.Timeout)) // fails only on a closed connection
	}
	data, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case err != nil:
		return nil, errorf(invalid, "cannot read the request's body: %w", err)
	case int64(len(data)) > limit:
		return nil, errTooLarge
	}
	return data, nil
}

// decode reads a body that is one JSON object, with no fields but those of into.
func (r *request) decode(limit int64, flag string, into any) error {
	data, err := r.body(limit, flag)
	if err != nil {
		return err
	}
	data = bytes.TrimLeft(data, "\ufeff \t\r\n")
	if !utf8.Valid(data) || !bytes.HasPrefix(data, []byte("{")) {
		return errorf(invalid, "the request's body must be a JSON object in UTF-8")
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	d.UseNumber()
	err = d.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errorf(invalid, "%s cannot be the JSON %.40s", source.Quote(mismatch.Field), mismatch.Value)
	}
	if err != nil {
		return errorf(invalid, "the request's body: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return errorf(invalid, "the request's body goes on after its JSON object")
	}
	return checkNoRepeats(data)
}

// checkNoRepeats refuses an object that gives a field twice, in any case of its letters:
// encoding/json would keep the last in silence. The object must have decoded into a
// struct, so that it has few distinct fields.
func checkNoRepeats(object []byte) error {
	d := json.NewDecoder(bytes.NewReader(object))
	_, err := d.Token()
	for seen := []string{}; err == nil && d.More(); {
		token, _ := d.Token() // an error comes again from Decode
		name, _ := token.(string)
		if slices.ContainsFunc(seen, func(other string) bool { return strings.EqualFold(other, name) }) {
			return errorf(invalid, "the request's body gives %s twice", source.Quote(name))
		}
		seen, err = append(seen, name), d.Decode(new(json.RawMessage))
	}
	return err
}

// audit logs a change, with who made it.
func (r *request) audit(what string, fields ...zap.Field) {
	r.by.Audit(r.api.Log).Info(what, fields...)
}

// ifGiven is a field of an audit that is left out when it is empty.
func ifGiven(key, text string) zap.Field {
	if text == "" {
		return zap.Skip()
	}
	return zap.String(key, text)
}

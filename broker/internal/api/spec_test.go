package api_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/google/go-cmp/cmp"

	"github.com/jpmq/jpmq/broker/internal/api"
)

var (
	spec      *openapi3.T
	succeeded sync.Map // the operations that some test has seen work
)

// TestMain also fails if a whole run leaves an operation of the file untried.
func TestMain(m *testing.M) {
	var err error
	if spec, err = openapi3.NewLoader().LoadFromData(api.OpenAPI); err != nil {
		panic(err)
	}
	code := m.Run()
	for operation := range api.Routes() {
		if _, seen := succeeded.Load(operation); !seen && code == 0 && flag.Lookup("test.run").Value.String() == "" {
			fmt.Println("no test has a successful", operation)
			defer os.Exit(1)
		}
	}
}

func TestTheFileDescribesExactlyTheRoutes(t *testing.T) {
	ok(t, spec.Validate(t.Context()))
	described := map[string][]string{}
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			var names []string
			for _, p := range slices.Concat(item.Parameters, operation.Parameters) {
				if p.Value.In == openapi3.ParameterInQuery {
					names = append(names, p.Value.Name)
				}
			}
			described[method+" "+path] = slices.Sorted(slices.Values(names))
		}
	}
	if diff := cmp.Diff(described, api.Routes()); diff != "" {
		t.Errorf("-file +server:\n%s", diff)
	}
}

// checkAgainstSpec validates an answer, and the request too if it was taken.
func checkAgainstSpec(a answer, sent string) {
	a.t.Helper()
	req := a.Request
	segments := strings.Split(strings.TrimPrefix(req.URL.EscapedPath(), "/api/v1"), "/")
	if len(segments) > 3 && segments[1] == "cluster" {
		segments[3] = "{name}"
	} else if len(segments) > 2 && segments[1] != "definitions" && segments[1] != "cluster" {
		segments[2] = "{name}"
		if segments[1] == "plans" || segments[1] == "connections" {
			segments[2] = "{id}"
		}
	}
	route := &routers.Route{Spec: spec, Path: strings.Join(segments, "/"), Method: req.Method}
	if route.PathItem = spec.Paths.Value(route.Path); route.PathItem == nil || route.PathItem.GetOperation(req.Method) == nil {
		return
	}
	route.Operation = route.PathItem.GetOperation(req.Method)
	in := &openapi3filter.RequestValidationInput{
		Request: req, Route: route, PathParams: map[string]string{"name": "any", "id": "any"},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
	if a.StatusCode < http.StatusMultipleChoices {
		if body := route.Operation.RequestBody; body != nil {
			req.Header.Set("Content-Type", slices.Collect(maps.Keys(body.Value.Content))[0])
			req.Body = io.NopCloser(strings.NewReader(sent))
		}
		ok(a.t, openapi3filter.ValidateRequest(a.t.Context(), in))
		succeeded.Store(req.Method+" "+route.Path, true)
	}
	ok(a.t, openapi3filter.ValidateResponse(a.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: in, Status: a.StatusCode, Header: a.Header, Body: io.NopCloser(bytes.NewReader(a.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}))
	response := route.Operation.Responses.Status(a.StatusCode)
	if response == nil {
		response = route.Operation.Responses.Default()
	}
	if media := response.Value.Content.Get("application/json"); media != nil {
		var v any
		ok(a.t, json.Unmarshal(a.body, &v))
		checkDescribed(a, v, media.Schema.Value)
	}
}

// checkDescribed fails for a field that the file lacks. The file itself must allow them, for later versions.
func checkDescribed(a answer, v any, schema *openapi3.Schema) {
	a.t.Helper()
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			if schema.Items != nil {
				checkDescribed(a, item, schema.Items.Value)
			}
		}
	case map[string]any:
		fields := openapi3.Schemas{}
		maps.Copy(fields, schema.Properties)
		for _, part := range schema.AllOf {
			maps.Copy(fields, part.Value.Properties)
		}
		for name, value := range v {
			if field := fields[name]; field != nil {
				checkDescribed(a, value, field.Value)
			} else if len(fields) > 0 {
				a.t.Errorf("%s: the file does not describe the field %s", a.line, name)
			}
		}
	}
}

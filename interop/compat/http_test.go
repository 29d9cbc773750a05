package compat

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const api = "/api/v1"

// call makes a request such as "GET /metrics", which must get this status.
func (p *probe) call(status int, line, body string) []byte {
	p.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(p.ctx, method, strings.TrimSuffix(p.httpURL, "/")+path, strings.NewReader(body))
	check(p.t, err)
	request.SetBasicAuth(user, password)
	response, err := http.DefaultClient.Do(request)
	check(p.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(p.t, err)
	if response.StatusCode != status {
		p.t.Errorf("%s should give %d: %s\n%.300s", line, status, response.Status, answer)
	}
	return answer
}

// readOpenAPI notes the routes, and what each takes. The API's own tests hold the
// server to the file's routes and parameters.
func (p *probe) readOpenAPI() {
	spec, err := openapi3.NewLoader().LoadFromData(p.call(http.StatusOK, "GET "+api+"/openapi.yaml", ""))
	check(p.t, err)
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			route := method + " " + api + path
			p.found.add("route", route)
			for _, parameter := range slices.Concat(item.Parameters, operation.Parameters) {
				p.found.add("parameter", route, parameter.Value.Name)
			}
			if body := operation.RequestBody; body != nil {
				for _, field := range fieldsOf(body.Value.Content) {
					p.found.add("request", route, field)
				}
			}
			if success := operation.Responses.Status(http.StatusOK); success != nil {
				for _, field := range fieldsOf(success.Value.Content) {
					p.described.add("json", route, field)
				}
			}
		}
	}
}

func fieldsOf(content openapi3.Content) []string {
	media := content.Get("application/json")
	if media == nil {
		return nil
	}
	return fieldsUnder("$", media.Schema.Value)
}

func fieldsUnder(path string, schema *openapi3.Schema) (fields []string) {
	for _, part := range schema.AllOf {
		fields = append(fields, fieldsUnder(path, part.Value)...)
	}
	if schema.Items != nil {
		fields = append(fields, fieldsUnder(path+"[]", schema.Items.Value)...)
	}
	for name, field := range schema.Properties {
		fields = append(fields, path+"."+name)
		fields = append(fields, fieldsUnder(path+"."+name, field.Value)...)
	}
	return fields
}

// nameInPath finds the part of a path that the OpenAPI file writes as {name}.
var nameInPath = regexp.MustCompile(`(/queues|/types)/[^/]+`)

// callRoutes sends every field that a request may have, and notes the fields of the answers.
func (p *probe) callRoutes() {
	const (
		selection = `{"type": "Job", "sp": "n > 0", "of": "n", "ids": ["1"], "limit": 1, "dry_run": true}`
		message   = `"body": {"n": 2}, "priority": 1, "subject": "s", "message_id": "m", "application_properties": {"a": 1}`
	)
	p.call(http.StatusNoContent, "POST "+api+"/queues/jobs/messages", `{"type": "Job", `+message+`}`)
	for _, request := range []struct{ line, body string }{
		{"GET /overview", ""},
		{"GET /definitions", ""},
		{"POST /definitions?dry_run=true", "DEFINE QUEUE more; END;"},
		{"GET /types", ""},
		{"DELETE /types/Unused?dry_run=true", ""},
		{"GET /queues", ""},
		{"GET /queues/jobs", ""},
		{"GET /queues/jobs.dead", ""},
		{"GET /queues/big", ""},
		{"GET /queues/events", ""},
		{"DELETE /queues/spare?dry_run=true", ""},
		{"GET /queues/jobs/messages", ""},
		{"GET /queues/jobs/messages?limit=1", ""},
		{"GET /queues/jobs.dead/messages", ""},
		{"GET /queues/plain/messages", ""},
		{"POST /queues/jobs/purge", selection},
		{"POST /queues/jobs/move?to=plain", selection},
		{"POST /queues/plain/move?to=jobs", `{"dry_run": true}`},
		{"POST /explain", `{"queue": "jobs", "type": "Job", "sp": "n > 1", "of": "n", "expression": "n", "sample": {` + message + `}}`},
		{"GET /connections", ""},
		{"GET /consumers", ""},
		{"GET /rejections", ""},
	} {
		line := strings.Replace(request.line, " ", " "+api, 1)
		route, _, _ := strings.Cut(line, "?")
		p.addJSON(nameInPath.ReplaceAllString(route, "$1/{name}"), p.call(http.StatusOK, line, request.body))
	}
	p.addJSON("HTTP error", p.call(http.StatusBadRequest, "GET "+api+"/queues/jobs/messages?sp=(", ""))
	for _, path := range []string{"/", "/healthz", "/readyz", "/metrics", api + "/definitions/export", api + "/backup"} {
		p.call(http.StatusOK, "GET "+path, "")
		p.found.add("route", "GET", path)
	}
}

// requireEveryFieldSeen keeps a new baseline complete: a field that no answer had
// could be removed unnoticed.
func (p *probe) requireEveryFieldSeen() {
	seen := surface{}
	for item := range p.found {
		seen.add(item[:strings.LastIndex(item, " ")]) // without the kind of value
	}
	// A purge shares its answer with a move, but has no target to refuse a message.
	neverFilled := "json POST " + api + "/queues/{name}/purge $.refusals[]"
	for field := range p.described {
		if !seen[field] && !strings.HasPrefix(field, neverFilled) {
			p.t.Errorf("extend fillQueues or callRoutes until an answer has this: %s", field)
		}
	}
	if p.t.Failed() {
		p.t.FailNow()
	}
}

// runtimeMetric matches the metrics that vary with the platform and the version of Go.
var runtimeMetric = regexp.MustCompile(`^jpmq_(go|process)_`)

// readMetrics notes each metric with its type and its labels.
func (p *probe) readMetrics() {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(p.call(http.StatusOK, "GET /metrics", "")))
	check(p.t, err)
	for name, family := range families {
		if prefix := runtimeMetric.FindString(name); prefix != "" {
			p.found.add("metric", prefix+"*")
			continue
		}
		p.found.add("metric", name, strings.ToLower(family.GetType().String()))
		for _, label := range family.GetMetric()[0].GetLabel() {
			p.found.add("metric", fmt.Sprintf("%s{%s}", name, label.GetName()))
		}
	}
}

package main

import (
	"strings"
	"testing"
)

func TestImportJSONSchema(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	schema := s.file("events.json", `{"definitions": {"refund": {
		"type": "object", "required": ["total"],
		"properties": {"total": {"type": "number", "minimum": 0}, "by": {"$ref": "https://example.com/user.json"}}}}}`)

	r := s.run("", "import", "jsonschema", schema, "--name", "Refund", "--pointer", "#/definitions/refund")
	definition := r.exits(0, "Not fetched", "comments list 1 rule").stdout
	if !strings.Contains(definition, "CHECK total >= 0;") {
		t.Errorf("no check in:\n%s", definition)
	}
	s.run(definition+"DEFINE QUEUE refunds; ACCEPT Refund PRIORITY total; END;", "define", "-").exits(0)
	s.run(`{"total": 9.5, "by": 7, "note": "x"}`, "send", "refunds").exits(0)
	s.run(`{"total": "9.5"}`, "send", "refunds").exits(1, "total: expected REAL")

	s.run("", "import", "jsonschema", schema, "--name", "T").exits(0, "--pointer '#/definitions/refund'")
	s.run("", "import", "jsonschema", schema, "--name", "T", "--pointer", "#/definitions/refnd").exits(1, `did you mean "refund"`)
	s.run("{\n\"type\": 7}", "import", "jsonschema", "-", "--name", "T").exits(1, "stdin:2:9")
	s.run("", "import", "jsonschema", schema).exits(2, "--name")
	s.run("", "import").exits(2, "jsonschema")
}

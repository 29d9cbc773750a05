package packaging_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

// A published schema is a file of a Go module. The module is only fetched, so that go.mod
// stays free of it and nothing of it is compiled.
type published struct{ module, sum, file string }

var (
	composeSchema = published{
		"github.com/compose-spec/compose-go/v2@v2.9.0", "h1:UHSv/QHlo6QJtrT4igF1rdORgIUhDo1gWuyJUoiNNIM=",
		"schema/compose-spec.json",
	}
	kubernetesSchema = published{
		"k8s.io/cli-runtime@v0.34.1", "h1:btlgAgTrYd4sk8vJTRG6zVtqBKt9ZMDeQZo2PIzbL7M=",
		"artifacts/openapi/swagger-with-shared-parameters.json",
	}
)

func (p published) read(t *testing.T) (schema map[string]any) {
	t.Helper()
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", p.module)
	download.Dir = t.TempDir()
	out, err := download.Output()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("cannot fetch the schema: %v\n%s", err, out)
	}
	var module struct{ Dir, Sum string }
	if err != nil || json.Unmarshal(out, &module) != nil || module.Sum != p.sum {
		t.Fatalf("want the sum %s, got %s (%v)", p.sum, out, err)
	}
	text, err := os.ReadFile(filepath.Join(module.Dir, p.file))
	if err := errors.Join(err, json.Unmarshal(text, &schema)); err != nil {
		t.Fatal(err)
	}
	return schema
}

func documents(t *testing.T, file string) (all []map[string]any) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document map[string]any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) && len(all) > 0 {
			return all
		} else if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		all = append(all, document)
	}
}

func compilerOf(t *testing.T, schema map[string]any) *jsonschema.Compiler {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	if err := compiler.AddResource("schema.json", schema); err != nil {
		t.Fatal(err)
	}
	return compiler
}

// checkStrictly wants a document to fit, and to fit no more once inner, a part of it, has a stray field.
func checkStrictly(t *testing.T, schema *jsonschema.Schema, document map[string]any, inner any) {
	t.Helper()
	if err := schema.Validate(document); err != nil {
		t.Error(err)
	}
	inner.(map[string]any)["stray"] = true
	if schema.Validate(document) == nil {
		t.Errorf("%s lets a stray field pass", schema.Location)
	}
}

func TestTheComposeFileFitsItsSchema(t *testing.T) {
	t.Parallel()
	schema := compilerOf(t, composeSchema.read(t)).MustCompile("schema.json")
	file := documents(t, "compose.yaml")[0]
	checkStrictly(t, schema, file, file["services"].(map[string]any)["a"])
}

func TestTheKubernetesFilesFitTheirSchemas(t *testing.T) {
	t.Parallel()
	definitions := kubernetesSchema.read(t)["definitions"].(map[string]any)
	for _, d := range definitions {
		// These two rules are Kubernetes' own, and OpenAPI 2 does not state them.
		definition := d.(map[string]any)
		if definition["properties"] != nil {
			definition["additionalProperties"] = false
		}
		if definition["format"] == "int-or-string" {
			definition["type"] = []any{"integer", "string"}
		}
	}
	compiler := compilerOf(t, map[string]any{"definitions": definitions})
	for _, file := range []string{"kubernetes/cluster.yaml", "kubernetes/first-user.yaml"} {
		for _, object := range documents(t, file) {
			group, version, found := strings.Cut(object["apiVersion"].(string), "/")
			if !found {
				group, version = "core", group
			}
			name := strings.Join([]string{"io.k8s.api", group, version, object["kind"].(string)}, ".")
			checkStrictly(t, compiler.MustCompile("schema.json#/definitions/"+name), object, object["spec"])
		}
	}
}

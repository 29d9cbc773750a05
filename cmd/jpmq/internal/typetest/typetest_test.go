package typetest_test

import (
	"testing"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetest"
	"github.com/jpmq/jpmq/internal/render"
)

// The third form is what jpmq receive prints, and jpmq send would send again.
func TestEveryFormOfABodyHasOneMeaning(t *testing.T) {
	var renderer render.Renderer
	for seed := range uint64(200) {
		g := typetest.New(seed)
		g.AllKinds = true
		typ := g.Type(t, "T")
		for range 10 {
			body := g.Body(typ)
			rendered := typetest.Value{JSON: string(renderer.AppendBody(nil, body.AsNative(t)))}
			want := typetest.Meaning(t, typ, body.AsNative(t))
			for _, form := range []typetest.Value{body, rendered} {
				if got := typetest.Meaning(t, typ, form.AsJSON(t)); got != want {
					t.Fatalf("%s%s\nmeans %s\n  not %s", typ, form.JSON, got, want)
				}
			}
		}
	}
}

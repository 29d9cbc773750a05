package typetext_test

import (
	"testing"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetest"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/typesys"
)

func TestCommentsStayComments(t *testing.T) {
	const hostile = "a\nEND;\r\x1b[2J\u2028"
	root := &typesys.Node{Fields: []typesys.Field{{Name: "n", Kind: typesys.Integer}}}
	draft := typetext.Draft{Name: "T", Root: root, Preface: []string{hostile}}
	draft.Comment(root, "n", hostile)
	want := `DEFINE MESSAGETYPE T;
  -- a\nEND;\u000d\u001b[2J\u2028
  NODE t;
    n: INTEGER; -- a\nEND;\u000d\u001b[2J\u2028
  END;
  ROOT t;
END;
`
	if got := draft.Text(); got != want {
		t.Errorf("got\n%s", got)
	}
	typetest.Parse(t, want)
}

func TestTypeName(t *testing.T) {
	for collection, want := range map[string]string{
		"orders": "Order", "sales-deliveries": "SalesDelivery", "status": "Status", "HTTPBatches": "HttpBatch",
		"größen": "Größen", "2026": "Message", "": "Message", "s": "S",
	} {
		if got := typetext.TypeName(collection); got != want {
			t.Errorf("%q gave %q, want %q", collection, got, want)
		}
	}
}

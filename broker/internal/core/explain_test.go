package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

func (r *rig) explain(qn admin.Question) admin.Explanation {
	r.t.Helper()
	x, err := admin.Explain(r.t.Context(), r.Core, r.client, qn)
	r.must(err)
	return x
}

func (r *rig) plans(qn admin.Question, want admin.Plan) {
	r.t.Helper()
	if diff := cmp.Diff(&want, r.explain(qn).Plan); diff != "" {
		r.t.Errorf("the plan of %+v (-want +got):\n%s", qn, diff)
	}
}

// Each question is explained and then asked for real, so the plan is held to what Attach does.
func TestExplainForeseesAttach(t *testing.T) {
	r := newRig(t, jobQueue("")+`DEFINE VIEW big; FROM q; SP n > 1; END; DEFINE TOPIC news; ACCEPT Job; END;`,
		func(r *rig) { r.limits.Views = 6 })
	r.send("q", keyed(1, "a"), keyed(2, "b"))
	for _, c := range []struct {
		req  link
		want admin.Strategy
	}{
		{at("q"), admin.ByPriority},
		{at("q.dead"), admin.ByPriority},
		{at("big"), admin.ByView},
		{at("q").where("(n>1)"), admin.ByView},
		{at("q").where("key = 'a'"), admin.ByScan},
		{at("q").where("'b' = key"), admin.ByView},
		{at("q").where("key = 'a'").by("n"), admin.ByScan},
		{at("big").by("n ASC"), admin.ByScan},
		{at("q").typed("Job"), admin.ByScan},
		{at("news").by("n"), admin.BySubscription},
		{at("news").where("@subject = 'x'"), admin.BySubscription},
		{at("news").by("n"), admin.NoRoom},
		{at("q").where("n * n > 2"), admin.NoRoom},
		{at("q").where("n > 2"), admin.ByView}, // in the index of the link to big
		{at("q").where("key = 'c'"), admin.ByView},
	} {
		r.must(r.Sync()) // the last Attach may have made a queue
		views, lastID := r.viewCount(), r.disk.LastID()
		got := r.explain(admin.Question{Name: c.req.Name, Type: c.req.Type, SP: c.req.SP, OF: c.req.OF}).Plan.Strategy
		if got != c.want || r.viewCount() != views || r.disk.LastID() != lastID {
			t.Errorf("%+v: strategy %s, want %s; views %d → %d; records %d → %d", c.req, got, c.want, views, r.viewCount(), lastID, r.disk.LastID())
		}
		_, err := r.tryAttach(c.req)
		built := r.viewCount() > views
		if (err != nil) != (got == admin.NoRoom) || got != admin.BySubscription && built != (got == admin.ByScan) {
			t.Errorf("%+v: the strategy was %s, but Attach gave %v, and built a view: %t", c.req, got, err, built)
		}
	}
}

func TestExplainDescribesTheView(t *testing.T) {
	r := newRig(t, jobQueue("")+`DEFINE VIEW as; FROM q; SP key = 'a'; END;`)
	r.send("q", keyed(1, "a"), keyed(2, "b"))
	r.attach(at("q").where("key = 'b'"))
	r.plans(admin.Question{Name: "q", Expression: "key='c'"},
		admin.Plan{Strategy: admin.ByView, SP: true, View: "SP (key) = ?", Partitioned: true, Consumers: 1, Defined: []string{"as"}})
	r.plans(admin.Question{Name: "q", Expression: "@enqueued"}, admin.Plan{Strategy: admin.ByScan, OF: true, View: "OF @enqueued", Messages: 2})

	byN := admin.Question{Name: "q", OF: "n"}
	r.plans(byN, admin.Plan{Strategy: admin.ByScan, OF: true, View: "OF n", ReadsStore: true, Messages: 2})
	reading := r.disk.reads.shut()
	k := r.attach(at("q").by("n").browsing())
	await(t, reading, "the scan")
	r.plans(byN, admin.Plan{Strategy: admin.ByView, OF: true, View: "OF n", Consumers: 1, Building: true})
	r.disk.reads.open()
	k.takeAll(2, 1)
	k.close()
	r.plans(byN, admin.Plan{Strategy: admin.ByView, OF: true, View: "OF n", Idle: true})
}

func TestExplainEvaluatesASample(t *testing.T) {
	r := newRig(t, `
		DEFINE MESSAGETYPE A; NODE a; n: INTEGER; xs: OPTIONAL LIST OF REAL; END; ROOT a; END;
		DEFINE MESSAGETYPE B; NODE b; s: STRING; END; ROOT b; END;
		DEFINE QUEUE q; ACCEPT A PRIORITY n * 2; END;
		DEFINE QUEUE both; ACCEPT A; ACCEPT B; END;
		DEFINE VIEW small; FROM q; SP n < 3; END;`)
	sample := r.encode(text(1, `{"n":3,"xs":[1.5,2]}`))
	for _, c := range []struct {
		admin.Question
		want string
	}{
		{admin.Question{Name: "q"}, "A 6 true planned"},
		{admin.Question{Name: "small"}, "A 6 false planned"},
		{admin.Question{Name: "q", Expression: "xs * n"}, "A 6 true; expression xs * n REAL [4.5 6]"},
		{admin.Question{Name: "q", Expression: "n = 4"}, "A 6 false planned; expression n = 4 BOOLEAN false"},
		{admin.Question{Name: "q", Expression: "n", SP: "xs = 2"}, "A 6 true planned; expression n INTEGER 3; sp xs = 2 BOOLEAN true"},
		{admin.Question{Name: "both", Type: "A", OF: "@type, @priority asc"}, "A 4 true planned; of @type STRING A; of @priority ASC REAL 4"},
	} {
		c.Sample = sample
		x := r.explain(c.Question)
		got := []string{fmt.Sprint(x.Type, " ", x.Sample.Priority, " ", x.Sample.Selected)}
		if x.Plan != nil {
			got[0] += " planned"
		}
		for _, term := range x.Terms {
			got = append(got, fmt.Sprint(term.Role, " ", term.Text, " ", term.Type, " ", term.Value))
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}

	refuses := func(qn admin.Question, code fault.Code, part string) {
		t.Helper()
		_, err := admin.Explain(r.t.Context(), r.Core, r.client, qn)
		r.refused(err, code, part)
	}
	refuses(admin.Question{Name: "smal"}, fault.NotFound, `did you mean "small"`)
	refuses(admin.Question{Name: "q", Expression: "m + 1"}, fault.Invalid, "expression:1:1:")
	refuses(admin.Question{Name: "q", SP: "n"}, fault.Invalid, "expected a condition")
	refuses(admin.Question{Name: "q", OF: "xs"}, fault.Invalid, "many values")
	refuses(admin.Question{Name: "both", Expression: "n"}, fault.Invalid, "A, B")
	refuses(admin.Question{Name: "both", Sample: sample}, fault.Invalid, "name its type")
	refuses(admin.Question{Name: "both", Type: "B", Sample: sample}, fault.Invalid, "the sample: B: ")
}

func TestExplainBoundsWhatItKeeps(t *testing.T) {
	r := newRig(t, jobQueue(""), func(r *rig) { r.limits.Steps = 1000 })
	sample := r.encode(keyed(1, strings.Repeat("x", 400)))
	r.explain(admin.Question{Name: "q", OF: "key, key", Sample: sample})
	_, err := admin.Explain(t.Context(), r.Core, r.client, admin.Question{Name: "q", OF: "key, key, key", Sample: sample})
	r.refused(err, fault.Invalid, "more than 1000 bytes together")
}

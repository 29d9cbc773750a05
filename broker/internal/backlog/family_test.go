package backlog_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/boxtree"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var jobType = must(typesys.Parse(source.New("", "DEFINE MESSAGETYPE Job; NODE job; n: INTEGER; city: INTEGER; END; ROOT job; END;")))

const cities = 5

// inCity asks for the jobs of a city, lowest n first.
func inCity(city int) (*oql.Family, *oql.Member) {
	sp := must(oql.Parse(source.New("", fmt.Sprint("n > 0 AND city = ", city)), oql.Limits{}))
	of := must(oql.ParseOrder(source.New("", "n ASC"), oql.Limits{}))
	family, member, err := oql.CompileFamily([]*oql.Expr{sp}, of, jobType)
	return family, must(member, err)
}

// addJob adds job n, which is also its arrival, and gives its row to file.
func addJob(b *backlog.Backlog, family *oql.Family, n int, file func(partition []byte, row *boxtree.Row)) {
	row := boxtree.Row{Seq: uint64(n)}
	row.Slot = b.Load(&record.Entry{Seq: row.Seq}, row.Seq, nil)
	b.Activate(row.Slot, 0)

	body := message.Builder{Value: codec.Map{{Key: "n", Value: int64(n)}, {Key: "city", Value: int64(n % cities)}}}
	env := &oql.Env{Message: new(message.Message), Doc: new(typesys.Doc)}
	must(0, env.Message.Parse(must(body.Append(nil))))
	must(0, env.Doc.Read(jobType, env.Message, 0))
	must(0, family.Rows(env, &row.Columns, func(partition []byte) { file(partition, &row) }))
}

// wantJobs checks that a consumer's next jobs are those of one city from first to last. With last below first it must get none.
func wantJobs(t *testing.T, b *backlog.Backlog, k *backlog.Consumer, first, last int) {
	t.Helper()
	var got, want []int
	for n := first; n <= last; n += cities {
		want = append(want, n)
	}
	k.SetWaiting(true)
	defer k.SetWaiting(false)
	for b.NeedsDispatch() && len(got) < max(len(want), 1) {
		if step := b.Dispatch(0); step.Action == backlog.Deliver {
			got = append(got, int(b.Entry(step.Slot).Seq))
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the jobs %v, want %v", got, want)
	}
}

func TestAFamilyServesOnePartitionWhileTheRestIsBuilt(t *testing.T) {
	for _, browsing := range []bool{false, true} {
		b := new(backlog.Backlog)
		family, early := inCity(1)
		_, late := inCity(2)
		scanned := boxtree.NewBuilder(family.Width())
		for n := 1; n <= 3000; n++ {
			addJob(b, family, n, func(partition []byte, row *boxtree.Row) { scanned.Add(partition, row) })
		}
		v := b.NewView(new(int64), "")
		v.HoldRows(family.Width())
		arrive := func(n int) {
			addJob(b, family, n, func(partition []byte, row *boxtree.Row) { v.InsertRow(row.Slot, partition, &row.Columns) })
		}
		install := func(rows *boxtree.Builder) {
			v.InstallRows(must(rows.Build(func() error { return nil })), rows == scanned)
			for done := false; !done; {
				done = v.AbsorbArrivals()
			}
		}
		first, second := v.Member(early, browsing).Join(nil, "", browsing), v.Member(late, browsing).Join(nil, "", browsing)

		arrive(3001)
		v.EndScan()
		part, _ := scanned.Split(early.Partition(), 600)
		install(part)
		v.ServeFirst(early.Partition())
		arrive(3002)
		wantJobs(t, b, first, 1, 1001)
		wantJobs(t, b, second, 2, 0)

		install(scanned)
		arrive(3006)
		wantJobs(t, b, first, 1006, 0)
		v.EndSort()
		wantJobs(t, b, first, 1006, 3006)
		wantJobs(t, b, second, 2, 3002)
		wantJobs(t, b, first, 3011, 0)
		if err := b.Check(); err != nil {
			t.Fatal(err)
		}
	}
}

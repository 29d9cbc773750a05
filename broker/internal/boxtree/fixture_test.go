package boxtree

import (
	"strings"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/rank"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var jobType = must(typesys.Parse(source.New("", `DEFINE MESSAGETYPE Job;
  NODE job; x: OPTIONAL REAL; y: REAL; pay: REAL; due: INTEGER; city: OPTIONAL STRING; END;
  ROOT job;
END;`)))

type job struct {
	x, y, pay float64
	due       int64
	city      string
	noX       bool
}

// load makes env hold the job.
func (j job) load(env *oql.Env) *oql.Env {
	body := codec.Map{{Key: "y", Value: j.y}, {Key: "pay", Value: j.pay}, {Key: "due", Value: j.due}, {Key: "city", Value: j.city}, {Key: "x", Value: j.x}}
	if j.noX {
		body = body[:len(body)-1]
	}
	if env.Message == nil {
		env.Message, env.Doc = new(message.Message), new(typesys.Doc)
	}
	b := message.Builder{Value: body}
	env = must(env, env.Message.Parse(must(b.Append(nil))))
	return must(env, env.Doc.Read(jobType, env.Message, 0))
}

// parse reads "SP; OF", of which either may be empty.
func parse(text string) (preds []*oql.Expr, order *oql.Order) {
	sp, of, _ := strings.Cut(text, ";")
	if sp != "" {
		preds = append(preds, must(oql.Parse(source.New("", sp), oql.Limits{})))
	}
	if of != "" {
		order = must(oql.ParseOrder(source.New("", of), oql.Limits{}))
	}
	return preds, order
}

func compile(text string) (*oql.Family, *oql.Member) {
	preds, order := parse(text)
	f, m, err := oql.CompileFamily(preds, order, jobType)
	return f, must(m, err)
}

// rowsOf gives add the message in env in each of its partitions.
func rowsOf(f *oql.Family, env *oql.Env, row Row, add func(partition []byte, row *Row)) {
	must(0, f.Rows(env, &row.Columns, func(partition []byte) { add(partition, &row) }))
}

func build(b *Builder) *Tree { return must(b.Build(func() error { return nil })) }

// A finder puts what a search gives it in order.
type finder struct {
	*Search
	keep  func(*Row) bool // nil keeps all
	given rank.Set

	horizon   rank.Item
	exhausted bool
}

func newFinder(t *Tree, partition string, q Query) *finder {
	f := new(finder)
	f.Search = t.NewSearch(partition, q, f)
	return f
}

func (f *finder) Keep(row *Row) bool { return f.keep == nil || f.keep(row) }
func (f *finder) Give(it rank.Item)  { f.given.Insert(it) }

// take removes the first of all items, and returns its Seq, or 0.
func (f *finder) take() uint64 {
	for {
		first, ok := f.given.After(rank.Item{})
		if f.exhausted || ok && first.Compare(f.horizon) <= 0 {
			f.given.Delete(first)
			return first.Seq
		}
		switch outcome, _ := f.Advance(10_000); outcome {
		case Advanced:
			f.horizon = f.Horizon()
		case Exhausted:
			f.exhausted = true
		}
	}
}

func (n *node) depth() int {
	if n.isLeaf() {
		return 0
	}
	return 1 + max(n.left.depth(), n.right.depth())
}

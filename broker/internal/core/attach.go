package core

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Request describes the consumer that a link wants.
type Request struct {
	Address
	SP, Selector, OF string
	Params           *oql.Params // may be nil
	Copy             bool        // browse a queue or view; means nothing on a topic
	NoLocal          bool
	Subscription     Subscription // used if the address is a topic
	// Wake is called when a Pull would have news.
	Wake func()
}

// An attachment is one try at starting a consumer. It looks up the address with the
// lock, compiles without it, and then joins unless the definitions have changed meanwhile.
type attachment struct {
	*Consumer
	asked  rules.Query
	whyNot string // a node is not to be created for it

	node     *node
	def      *defs.Queue
	rules    *rules.Rules
	viaDef   *defs.View
	viaQuery rules.Query
	held     []uint16

	sub *subscription // what it asks of a topic
}

var errRedefined = errors.New("the definitions changed meanwhile")

// Attach starts a consumer. It gets nothing until it pulls.
func (conn *Connection) Attach(req Request) (*Consumer, error) {
	c := conn.core
	if err := conn.client.CheckUse(auth.Receive, req.Name); err != nil {
		return nil, err
	}
	asked, err := rules.ParseQuery(req.Type, req.SP, req.Selector, req.OF, c.cfg.Limits.Expression())
	if err != nil {
		return nil, err
	}
	whyNot, err := checkEarly(asked, req.Params)
	if err != nil {
		return nil, err
	}
	for {
		a := &attachment{Consumer: &Consumer{conn: conn, request: req}, asked: asked, whyNot: whyNot}
		switch err := a.try(); {
		case err == nil:
			return a.Consumer, nil
		case !errors.Is(err, errRedefined):
			return nil, c.Disclose(conn.client, err)
		}
	}
}

// checkEarly finds a link's mistakes before a node is created for it. If it cannot tell
// without the node, it says why none is to be created. It does not need the lock.
func checkEarly(asked rules.Query, params *oql.Params) (whyNot string, err error) {
	if asked.ReadsBody() {
		return "a link that reads the body creates nothing", nil
	}
	bound, err := asked.Bind(params)
	if err != nil { // the parameters may be those of a defined view
		return "a link whose parameters do not fit its SP and OF creates nothing", nil
	}
	_, err = bound.Compile(rules.Untyped)
	return "", err
}

// try takes the lock.
func (a *attachment) try() error {
	space := &a.conn.core.space
	if err := space.withRoom(a.lookUp); err != nil {
		return err
	}
	compile := a.compileForQueue
	if a.node.queue == nil {
		compile = a.compileForTopic
	}
	if err := compile(); err != nil {
		return err
	}
	return space.withRoom(a.finish)
}

func (a *attachment) lookUp() (err error) {
	c, req := a.conn.core, &a.request
	a.via = c.directory.definedViews[req.Name]
	switch {
	case a.via != nil && req.Kind == TopicKind:
		return fault.Errorf(fault.Invalid, "the link asks for a topic, but %s is a view", source.Quote(req.Name))
	case a.via != nil:
		a.node, a.viaDef, a.viaQuery = a.via.view.queue.node, a.via.def, a.via.query
	case c.directory.isPattern(req.Name):
		a.node, err = c.directory.findPattern(a.conn.client, req.Address)
	default:
		a.node, err = c.directory.findOrCreate(a.conn.client, req.Address, a.whyNot)
	}
	if err != nil {
		return err
	}
	n := a.node
	if n.owner != nil && n.owner != a.conn {
		return fault.Errorf(fault.Locked, "temporary %s belongs to another connection", n)
	}
	a.def, a.rules, a.isPattern = n.def, c.rules, n.origin == record.Pattern
	if n.queue != nil {
		a.held = n.queue.heldTypes()
	} else if a.asked.Type == "" && a.asked.ReadsBody() {
		a.asked.Type = a.typeOfExisting()
	}
	return nil
}

// typeOfExisting returns the type of the subscription that a link resumes, or "". If the link
// left its type to the topic, a new default_type must not count as a change of its terms.
func (a *attachment) typeOfExisting() string {
	s := a.conn.core.directory.subscriptions[a.request.Subscription.key(a.conn.client)]
	if s == nil || s.queue.node != a.node || !samePreds(s.query.Preds, a.asked.Preds) {
		return ""
	}
	return s.spec.Type
}

// compileForQueue does not need the lock.
func (a *attachment) compileForQueue() (err error) {
	if a.request.NoLocal {
		return fault.Errorf(fault.Invalid, "the no-local filter works only on topics, and this is %s", a.node)
	}
	query, err := a.rules.Within(a.viaQuery, a.asked)
	if err != nil {
		return err
	}
	if query, err = query.Bind(a.request.Params); err != nil {
		return err
	}
	a.browsing = a.request.Copy
	if a.browsing { // its place must be one in a fixed order
		if query, err = query.At(a.conn.core.Now()); err != nil {
			return err
		}
	}
	a.query, a.program, err = a.rules.CompileFor(query, a.def, a.held)
	return err
}

func (a *attachment) finish() error {
	c, n := a.conn.core, a.node
	via := c.directory.definedViews[a.request.Name]
	if n.deleted || n.def != a.def || !c.rules.Current(a.program.Type) || via != a.via || via != nil && via.def != a.viaDef {
		return errRedefined
	}
	if known := c.directory.nodes[n.name]; known != n && (known != nil || c.rules != a.rules) { // n is a new pattern
		return errRedefined
	}
	if a.sub != nil {
		return a.subscribe()
	}
	program := a.choose(n.queue)
	switch err := c.views.admit(a.conn.client, n.queue.findView(program)); {
	case err != nil && program.Fair != nil:
		return fmt.Errorf("%w; the order of fair_by counts as one", err)
	case err != nil:
		return err
	}
	a.join(n.queue)
	asksNoMore := a.asked.Type == "" && len(a.asked.Preds) == 0 && a.asked.Order == nil
	if a.viaQuery.HasParams() && asksNoMore && !a.browsing {
		via.pinViewOf(a.Consumer)
	}
	return nil
}

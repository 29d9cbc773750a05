package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// Terminus capabilities.
const (
	capQueue          codec.Symbol = "queue"
	capTopic          codec.Symbol = "topic"
	capTemporaryQueue codec.Symbol = "temporary-queue"
	capTemporaryTopic codec.Symbol = "temporary-topic"
	capShared         codec.Symbol = "shared"
	capGlobal         codec.Symbol = "global"
)

// warningProperty tells, in our attach, of a likely mistake that is no reason to refuse the link.
const warningProperty codec.Symbol = "jpmq:warning"

// deleteOnClose is the one lifetime that temporary nodes have.
var deleteOnClose = codec.Map{{Key: codec.Symbol("lifetime-policy"), Value: codec.Described{Descriptor: uint64(0x2b), Value: []any{}}}}

func kindOf(capabilities []codec.Symbol) core.Kind {
	topic := slices.Contains(capabilities, capTopic) || slices.Contains(capabilities, capTemporaryTopic)
	plain := slices.Contains(capabilities, capQueue) || slices.Contains(capabilities, capTemporaryQueue)
	switch {
	case topic == plain:
		return core.AnyKind
	case topic:
		return core.TopicKind
	}
	return core.QueueKind
}

// supported returns the capabilities that mean something here.
func supported(capabilities []codec.Symbol) []codec.Symbol {
	known := []codec.Symbol{capQueue, capTopic, capTemporaryQueue, capTemporaryTopic, capShared, capGlobal}
	return slices.DeleteFunc(slices.Clone(capabilities), func(c codec.Symbol) bool { return !slices.Contains(known, c) })
}

// An opener is an endpoint that is not yet attached. After open, end is always called.
type opener interface {
	endpoint
	// open binds the link to its node, and completes our reply.
	open(o options, reply *amqp.Attach) error
	attached()
}

func (c *conn) attach(link *amqp.Link) {
	remote := link.Remote()
	reply := amqp.Attach{
		SenderSettleMode: remote.SenderSettleMode, ReceiverSettleMode: remote.ReceiverSettleMode,
		Source: remote.Source, Target: remote.Target,
	}
	var l opener = &inLink{conn: c, link: link}
	if link.Role() == amqp.Sender {
		l = &outLink{conn: c, link: link}
	}
	o, echo, err := linkOptions(remote.Properties)
	err = cmp.Or(c.countLink(), err)
	if reply.Properties = echo; err == nil {
		err = l.open(o, &reply)
	}
	refusal := c.wireError(err)
	if refusal == nil {
		refusal = link.Accept(reply)
	}
	if refusal != nil {
		c.log.Info("refused a link", zap.String("link", clip(link.Name())), zap.String("reason", clip(refusal.Error())))
		noteRefusedLink(l, err, refusal)
		link.Refuse(refusal)
		c.uncountLink()
		_ = l.end(&amqp.Event{Orderly: true}) // only an unsubscribe can fail
		return
	}
	link.Context = l
	l.attached()
}

func (l *inLink) open(o options, reply *amqp.Attach) error {
	c := l.conn
	if l.link.Remote().Coordinator != nil {
		if len(o) > 0 {
			return errors.New("a coordinator link takes no jpmq: properties")
		}
		l.coordinator = true
		reply.Coordinator = &amqp.Coordinator{
			Capabilities: []codec.Symbol{amqp.LocalTransactions, amqp.MultiTxnsPerSession, amqp.MultiSessionsPerTxn},
		}
		return nil
	}
	l.reportsUnstored = slices.Contains(l.link.Remote().DesiredCapabilities, reportUnstored)
	l.relay.reportsUnrouted = l.reportsUnstored
	if l.reportsUnstored {
		reply.OfferedCapabilities = append(reply.OfferedCapabilities, reportUnstored)
	}
	l.reportsDefinitions = slices.Contains(l.link.Remote().DesiredCapabilities, reportDefinitions)
	if l.reportsDefinitions {
		reply.OfferedCapabilities = append(reply.OfferedCapabilities, reportDefinitions)
	}
	var target amqp.Target
	if reply.Target != nil {
		target = *reply.Target
	}
	reply.Target, target.Capabilities = &target, supported(target.Capabilities)
	kind := kindOf(target.Capabilities)
	if target.Dynamic {
		l.temporary = c.inCore.CreateTemporary(kind)
		target.Address, target.DynamicNodeProperties = l.temporary, deleteOnClose
	}
	var err error
	if l.to, err = c.resolve(target.Address, kind, o, amqp.Sender); err != nil {
		return err
	}
	if err := l.to.forSender(); err != nil || l.to.Name == "" || isOwnAddress(l.to.Name) {
		return err
	}
	l.to.ReportsUnrouted = l.reportsUnstored
	l.producer, err = c.inCore.OpenProducer(l.to.Address, func() {
		c.post(func() {
			if l.producer != nil {
				// Sends that are under way get their outcomes first.
				cause := l.producer.Err()
				c.afterSync(func() { c.detach(l.link, cause) })
			}
		})
	})
	if err == nil {
		describeNode(l.link.Remote(), reply, l.producer.Node)
	}
	return err
}

func (l *outLink) open(o options, reply *amqp.Attach) (err error) {
	c, remote := l.conn, l.link.Remote()
	if remote.Coordinator != nil {
		return errors.New("a coordinator takes only senders")
	}
	var req core.Request
	var source amqp.Source
	if remote.Source == nil {
		req, source, err = l.recall(o)
	} else {
		source = *remote.Source
		req, err = l.request(o, &source)
	}
	if err != nil {
		return err
	}
	req.Wake, l.addressed = l.wake, req.Subscription.Addressed
	c.withoutEngine(func() { err = l.consume(req) })
	if err != nil {
		return err
	}

	source.DistributionMode = amqp.DistributeMove
	if l.browsing || l.consumer.Subscribed() && !l.addressed {
		source.DistributionMode = amqp.DistributeCopy
	}
	if l.consumer.Subscribed() && !req.Subscription.Durable {
		source.Durable = amqp.DurableNone
	}
	if kind := source.DefaultOutcome.Kind; kind == amqp.StateReleased || kind == amqp.StateModified {
		l.defaultOutcome = source.DefaultOutcome
	}
	source.DefaultOutcome, source.Capabilities = l.defaultOutcome, supported(source.Capabilities)
	if slices.Contains(remote.DesiredCapabilities, sharedSubscriptions) {
		reply.OfferedCapabilities = []codec.Symbol{sharedSubscriptions}
	}
	describeNode(remote, reply, l.consumer.Node)
	if warning := l.consumer.Warning(); warning != "" {
		c.log.Warn("a receiver's SP may be mistaken", zap.String("link", clip(l.link.Name())), zap.String("reason", warning))
		reply.Properties = append(reply.Properties, codec.Pair{Key: warningProperty, Value: warning})
	}
	reply.Source = &source
	return nil
}

func (l *outLink) consume(req core.Request) error {
	c := l.conn
	consumer, err := c.inCore.Attach(req)
	if err != nil {
		return err
	}
	l.consumer, l.browsing = consumer, consumer.Browsing()
	if consumer.Subscribed() && req.Subscription.Durable {
		return c.core.Sync() // the client may count on the subscription from our reply on
	}
	return nil
}

// request reads what a source asks for.
func (l *outLink) request(o options, source *amqp.Source) (req core.Request, err error) {
	kind := kindOf(source.Capabilities)
	if source.Dynamic {
		l.temporary = l.conn.inCore.CreateTemporary(kind)
		source.Address, source.DynamicNodeProperties = l.temporary, deleteOnClose
	}
	from, err := l.conn.resolve(source.Address, kind, o, amqp.Receiver)
	if err != nil {
		return req, err
	}
	switch mode := source.DistributionMode; {
	case from.Name == "":
		return req, errors.New("a receiver needs an address")
	case isOwnAddress(from.Name):
		return req, fmt.Errorf("%s takes only senders", from.Name)
	case mode != "" && mode != amqp.DistributeMove && mode != amqp.DistributeCopy:
		return req, fmt.Errorf("unknown distribution-mode %s; the modes are move and copy", quote(string(mode)))
	}
	req = core.Request{
		Address: from.Address, SP: from.options["sp"], OF: from.options["of"], Copy: source.DistributionMode == amqp.DistributeCopy,
		Subscription: core.Subscription{
			Name:    l.link.Name(),
			Durable: source.ExpiryPolicy == amqp.ExpireNever || source.Durable != amqp.DurableNone && !access.IsTemporary(from.Name),
			Shared:  slices.Contains(source.Capabilities, capShared),
			Global:  slices.Contains(source.Capabilities, capGlobal),
		},
	}
	if req.Subscription.Shared { // each link to it has a suffix of its own
		req.Subscription.Name, _, _ = strings.Cut(l.link.Name(), "|")
	}
	if from.qualified && kind == core.TopicKind {
		req.Copy = false // which is how JMS reads any topic, and does not mean browsing
	}
	if req.Params, err = from.options.params(); err != nil {
		return req, err
	}
	source.Filter, err = readFilters(source.Filter, &req)
	if err == nil && from.subscription != "" {
		err = l.conn.addressSubscription(&req, from.subscription)
	}
	return req, err
}

// recall finds the durable subscription of a link without a source, which is how
// clients resume one or unsubscribe.
func (l *outLink) recall(o options) (req core.Request, source amqp.Source, err error) {
	c := l.conn
	if req, err = c.inCore.FindDurable(l.link.Name(), false); err != nil {
		name, suffix, _ := strings.Cut(l.link.Name(), "|")
		global := strings.HasPrefix(suffix, string(capGlobal)) || slices.Contains(l.link.Remote().DesiredCapabilities, capGlobal)
		if req, err = c.inCore.FindDurable(name, global); err != nil {
			return req, source, err
		}
	}
	if sp, typ := o["sp"], o["type"]; sp != "" && sp != req.SP || typ != "" && typ != req.Type {
		return req, source, errors.New("a link without a source resumes a subscription as it is, and cannot change its type or SP")
	}
	req.OF = o["of"]
	if req.Params, err = o.params(); err != nil {
		return req, source, err
	}
	source = amqp.Source{
		Address: req.Name, Durable: amqp.DurableUnsettledState, ExpiryPolicy: amqp.ExpireNever,
		Filter: describeFilters(req), Capabilities: []codec.Symbol{capTopic},
	}
	if req.Subscription.Shared {
		source.Capabilities = append(source.Capabilities, capShared)
	}
	if req.Subscription.Global {
		source.Capabilities = append(source.Capabilities, capGlobal)
	}
	return req, source, nil
}

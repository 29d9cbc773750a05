package server

import (
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/token"
)

const (
	soleConnection      codec.Symbol = "sole-connection-for-container"
	sharedSubscriptions codec.Symbol = "SHARED-SUBS"
)

var connectionCapabilities = []codec.Symbol{"ANONYMOUS-RELAY", "DELAYED_DELIVERY", sharedSubscriptions, soleConnection}

// authenticate takes one step of SASL.
func (c *conn) authenticate(ev *amqp.Event) {
	if ev.Kind == amqp.EventSASLInit {
		c.exchange = c.server.cfg.Users.Start(c.server.closing, c.peer, string(ev.SASL.Mechanism))
	}
	var (
		challenge []byte
		done      bool
		err       error
	)
	c.withoutEngine(func() { challenge, done, err = c.exchange.Step(ev.SASL.Data) })
	switch {
	case errors.Is(err, auth.ErrBusy), errors.Is(err, token.ErrUnavailable):
		c.engine.SASLOutcome(amqp.SASLSysTemp, nil)
	case err != nil:
		c.engine.SASLOutcome(amqp.SASLAuth, nil)
	case done:
		c.user, c.exchange = c.exchange.Principal(), nil
		c.engine.SASLOutcome(amqp.SASLOK, challenge)
	default:
		c.engine.SASLChallenge(challenge)
	}
}

func (c *conn) open() {
	if refusal := c.admit(c.engine.Remote()); refusal != nil {
		c.engine.Close(refusal)
		return
	}
	open := amqp.Open{ContainerID: c.server.container, OfferedCapabilities: connectionCapabilities, Properties: c.server.properties()}
	if len(c.failover) > 0 && c.engine.Remote().MaxFrameSize >= roomForFailoverList {
		open.Properties = append(open.Properties, failoverList(c.failover))
	}
	err := c.engine.Open(open)
	if err != nil {
		c.engine.Close(amqp.Errorf(amqp.FrameSizeTooSmall, "%v", err))
		return
	}
	if vhost, asked := strings.CutPrefix(c.engine.Remote().Hostname, "vhost:"); asked {
		c.log.Warn("a client asks for a virtual host; there are none, so it shares one set of names with all others", zap.String("vhost", clip(vhost)))
	}
	c.log.Debug("connection opened", zap.String("user", c.user.Name()), zap.String("container", clip(c.client.Container)))
}

// properties say what we are. A program that embeds the broker may have given no version.
func (s *Server) properties() codec.Map {
	properties := codec.Map{{Key: codec.Symbol("product"), Value: "JPMQ"}}
	if s.cfg.Version != "" {
		properties = append(properties, codec.Pair{Key: codec.Symbol("version"), Value: s.cfg.Version})
	}
	return properties
}

func (c *conn) admit(remote *amqp.Open) *amqp.Error {
	cfg := &c.server.cfg
	if !c.admitted {
		return amqp.Errorf(amqp.ResourceLimitExceeded, "the broker is at its limit of %d connections (--max-connections)", cfg.Connections)
	}
	if c.user == nil {
		var err error
		c.withoutEngine(func() { c.user, err = cfg.Users.Login(c.server.closing, c.peer) })
		if err != nil {
			return amqp.Errorf(amqp.UnauthorizedAccess, "%v", err)
		}
	}
	if refusal := c.server.countConnection(c); refusal != nil {
		return refusal
	}
	c.client = access.Client{ID: c.server.lastID.Add(1), Remote: c.peer.Address, Container: remote.ContainerID, Rights: c.user}
	c.inCore = c.core.Connect(&c.client)
	if !c.server.claim(c, remote.ContainerID, slices.Contains(remote.DesiredCapabilities, soleConnection)) {
		refusal := amqp.Errorf(amqp.InvalidField, "the container id %s is in use by another connection", quote(remote.ContainerID))
		refusal.Info = codec.Map{{Key: codec.Symbol("invalid-field"), Value: codec.Symbol("container-id")}}
		return refusal
	}
	if c.user.Removed() { // since it logged in, when followUsers could not see it yet
		return c.errUserRemoved()
	}
	return c.server.followToken(c)
}
